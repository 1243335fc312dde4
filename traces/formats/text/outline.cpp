#include "traces/formats/text/outline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "traces/formats/text/values.hpp"
#include "traces/formats/text/who.hpp"
#include "traces/limits.hpp"
#include "traces/quantity.hpp"

namespace mpirewind::text_format {
namespace {

double count_of(const std::vector<Span>& spans) {
  return std::accumulate(spans.begin(), spans.end(), 0.0,
                         [](double sum, const Span& span) { return sum + static_cast<double>(span.size()); });
}

class Outliner {
 public:
  std::vector<JobOutline> run(Lexer& lexer) {
    std::vector<Lexer> open;
    for (Statement statement; lexer.next(statement);) {
      if (!statement.who.empty()) note(parse_who(statement.who));
      const std::vector<Word>& words = statement.words;
      (for_all_ ? steps_per_rank_ : steps_) += turns_.back() * width_;
      check_steps();
      if (words.empty()) continue;
      if (words[0].is("repeat")) {
        turns_.push_back(turns_.back() * static_cast<double>(parse_repeat(words).times));
        open.push_back(lexer);
        trace_limits::nesting.check(open.size());
      } else if (words[0].is("end")) {
        if (open.empty()) throw InputError("there is no repeat to end here");
        turns_.pop_back();
        open.pop_back();
      } else if (words[0].is("ranks") || words[0].is("job")) {
        declare(words);
      }
    }
    if (!open.empty()) {
      lexer = open.back();
      throw InputError("this repeat is never closed");
    }
    return finish();
  }

 private:
  void check_steps() const {
    trace_limits::text_steps.check(static_cast<std::uint64_t>(std::min(steps_ + steps_per_rank_ * widest_, 1e18)));
  }

  void resize(JobOutline& job, std::uint32_t size) {
    trace_limits::processes.check(processes_ = processes_ - job.size + size);
    job.size = size;
    widest_ = std::max(widest_, size);
  }

  JobOutline& job_at(std::int64_t number) {
    if (number >= std::ssize(jobs_)) jobs_.resize(static_cast<std::size_t>(number) + 1);
    return jobs_[static_cast<std::size_t>(number)];
  }

  void note(const Who& who) {
    for_all_ = who.ranks.empty();
    width_ = count_of(who.jobs) * (for_all_ ? 1 : count_of(who.ranks));
    std::uint32_t size = 0;
    for (const Span& ranks : who.ranks) size = std::max(size, static_cast<std::uint32_t>(ranks.last) + 1);
    for (const Span& jobs : who.jobs) {
      for (std::uint64_t at = 0; at < jobs.size(); ++at) {
        JobOutline& job = job_at(jobs[at]);
        if (!job.declared && size > job.size) resize(job, size);
      }
    }
  }

  // "ranks 4", or "job 1 ranks=4 spawned".
  void declare(const std::vector<Word>& words) {
    const auto size_from = [](const Word& word) {
      const std::int64_t size = read_integer(word.value, {}, 1, INT64_MAX);
      trace_limits::processes.check(static_cast<std::uint64_t>(size));
      return static_cast<std::uint32_t>(size);
    };
    const bool short_form = words[0].is("ranks");
    if (words.size() < 2 || !words[1].key.empty() || (short_form && words.size() > 2)) {
      throw InputError("expected 'ranks N' or 'job J ranks=N'");
    }
    JobOutline& job = job_at(short_form ? 0 : read_integer(words[1].value, {}, 0, trace_limits::processes.most - 1));
    if (job.declared) throw InputError("the size of this job was already given");
    for (const Word& word : std::span(words).subspan(short_form ? 1 : 2)) {
      if (short_form || word.key == "ranks" || word.key == "size") {
        resize(job, size_from(word));
        job.declared = true;
      } else if (word.is("spawned") || word.is("launched")) {
        job.spawned = word.is("spawned");
      } else {
        refuse_word(word, "a job line", "ranks, spawned, launched");
      }
    }
  }

  std::vector<JobOutline> finish() {
    if (jobs_.empty()) throw InputError("the trace has no process; a call is written like '0: Send to=1 bytes=64'");
    const auto empty = std::ranges::find(jobs_, 0U, &JobOutline::size);
    if (empty == jobs_.begin()) throw InputError("the number of ranks is not known; add a line such as 'ranks 4'");
    if (empty != jobs_.end()) {
      throw InputError(
          fmt::format("the size of job {0} is not known; add a line such as 'job {0} ranks=4'", empty - jobs_.begin()));
    }
    check_steps();
    return std::move(jobs_);
  }

  std::vector<JobOutline> jobs_;
  std::uint64_t processes_ = 0;
  std::uint32_t widest_ = 1;
  std::vector<double> turns_{1};  // how often a statement runs, at each depth
  double width_ = 1;
  bool for_all_ = false;
  double steps_ = 0;
  double steps_per_rank_ = 0;
};

}  // namespace

std::vector<JobOutline> outline_jobs(Lexer& lexer) { return Outliner().run(lexer); }

Repeat parse_repeat(const std::vector<Word>& words) {
  const bool counted = words.size() == 4 && words[2].is("as") && words[3].is_bare();
  if ((words.size() != 2 && !counted) || !words[1].is_bare())
    throw InputError("expected 'repeat N {' or 'repeat N as i {'");
  if (!parse_integer(words[1].value))
    throw InputError("a repeat needs a plain number, not " + in_quotes(words[1].value));
  return {read_integer(words[1].value, {}, 0, INT64_MAX), counted ? lower_case(words[3].value) : ""};
}

}  // namespace mpirewind::text_format
