// The second pass over a text trace, which runs each statement for each of its processes.
#include <fmt/format.h>

#include <algorithm>

#include "traces/formats/text.hpp"
#include "traces/formats/text/draft.hpp"
#include "traces/formats/text/endings.hpp"
#include "traces/formats/text/outline.hpp"
#include "traces/formats/text/values.hpp"
#include "traces/formats/text/who.hpp"
#include "traces/limits.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace text_format {
namespace {

struct Progress {
  bool started = false;  // it has its MPI_Init, or is to have none
  bool finalized = false;
  bool has_world_model = false;
  std::optional<Ending> stated;
  std::optional<Ending> implied;  // by a call that never returned
};

struct OpenRepeat {
  Lexer body;
  std::vector<ThreadId> threads;
  std::int64_t times = 0;
};

class Interpreter {
 public:
  Interpreter(Trace& trace, std::vector<JobOutline> jobs, Lexer& lexer)
      : trace_(&trace), jobs_(std::move(jobs)), lexer_(&lexer), scope_(trace), progress_(trace.processes.size()) {}

  void run(bool cut_short) {
    const Lexer start = *lexer_;
    // A process's implied MPI_Init depends on whether it has threads, so they are made first.
    for (Statement statement; lexer_->next(statement);) {
      if (statement.who.find('.') != std::string_view::npos) choose(statement.who);
    }
    *lexer_ = start;
    threads_.clear();
    for (Statement statement; lexer_->next(statement);) {
      if (!statement.who.empty()) choose(statement.who);
      if (!statement.words.empty()) execute(statement.words);
    }
    for (std::size_t process = 0; process < progress_.size(); ++process) finish(as<ProcessId>(process), cut_short);
  }

 private:
  void choose(std::string_view text) {
    const Who who = parse_who(text);
    threads_.clear();
    for (const ProcessId process : processes_of(who, *trace_)) {
      const std::vector<ThreadId>& own = (*trace_)[process].threads;
      if (who.thread >= own.size()) trace_limits::threads.check(trace_->threads.size() + who.thread + 1 - own.size());
      while (who.thread >= own.size()) trace_->add_thread(process);
      threads_.push_back(own[who.thread]);
    }
  }

  void execute(const std::vector<Word>& words) {
    const Word& first = words.front();
    if (first.is("repeat")) return open_repeat(parse_repeat(words));
    if (first.is("end")) return close_repeat(words);
    if (first.is("ranks") || first.is("job") || first.is(first_word) || first.is(last_word)) return;
    if (read_declaration(words, scope_)) return;
    if (!first.is_bare()) throw InputError("a statement must start with a name, as in 'Send to=1'");
    if (threads_.empty()) {
      throw InputError(in_quotes(first.value) +
                       " comes before any rank; a call is written like '0: Send to=1 bytes=64'");
    }
    for (const ThreadId thread : threads_) {
      scope_.enter(thread);
      execute_for(thread, words);
    }
  }

  void open_repeat(const Repeat& repeat) {
    if (repeat.times == 0) return skip_repeat();
    repeats_.push_back({*lexer_, threads_, repeat.times});
    scope_.variables().counters.emplace_back(repeat.counter, 0);
  }

  void skip_repeat() {
    Statement statement;
    for (int depth = 1; depth > 0 && lexer_->next(statement);) {
      if (statement.words.empty()) continue;
      depth += static_cast<int>(statement.words[0].is("repeat")) - static_cast<int>(statement.words[0].is("end"));
    }
  }

  void close_repeat(const std::vector<Word>& words) {
    if (words.size() > 1) refuse_word(words[1], "'end'", "");
    auto& counters = scope_.variables().counters;
    if (++counters.back().second < repeats_.back().times) {
      *lexer_ = repeats_.back().body;
      threads_ = repeats_.back().threads;
    } else {
      repeats_.pop_back();
      counters.pop_back();
    }
  }

  void execute_for(ThreadId thread, const std::vector<Word>& words) {
    const ProcessId process = (*trace_)[thread].process;
    Progress& progress = progress_[index(process)];
    if (words[0].is("process")) return describe_process(process, words);
    if (progress.stated) throw InputError(fmt::format("process {} has already ended", trace_->name_of(process)));
    if (words[0].is("compute")) return compute(thread, words);
    if ((progress.stated = read_ending(words, scope_))) return;

    const Function function = function_named(words[0].value);
    if (starts_mpi(semantics(function))) progress.started = true;
    start(thread);
    add(thread, fill_in(read_draft(function, std::span(words).subspan(1), scope_), scope_));
  }

  void describe_process(ProcessId process, const std::vector<Word>& words) {
    for (const Word& word : std::span(words).subspan(1)) {
      if (word.key == "host") {
        (*trace_)[process].host = trace_->texts.intern(word.value);
      } else if (word.key == "pid") {
        (*trace_)[process].pid = evaluate(word.value, scope_.variables());
      } else if (word.is("no-init")) {
        progress_[index(process)].started = true;
      } else {
        refuse_word(word, "a process line", "host, pid, no-init");
      }
    }
  }

  void compute(ThreadId thread, const std::vector<Word>& words) {
    if (words.size() != 2 || !words[1].is_bare() || words[1].value.starts_with('-'))
      throw InputError("expected 'compute TIME'");
    start(thread);
    if ((scope_.process().clock += read_time(words[1].value)) > trace_limits::time)
      throw InputError("the clock passes 73 years");
  }

  void add(ThreadId thread, const Reading& reading) {
    const Call& call = reading.event.call;
    const Action action = semantics(call.function).action;
    Progress& progress = progress_[index((*trace_)[thread].process)];
    progress.finalized |= ends_mpi(call) && (action == Action::finalize || !progress.has_world_model);
    progress.has_world_model |= action == Action::init;
    if (action == Action::abort) progress.implied = Ending{.code = static_cast<int>(call.value)};
    if (call.outcome == Outcome::unfinished && !progress.implied) progress.implied = usual_ending(Fate::stopped);
    if (action == Action::spawn && call.value > 0 && call.value < std::ssize(jobs_)) {
      const auto job = static_cast<std::size_t>(call.value);
      trace_->jobs[job].spawned = jobs_[job].spawned.value_or(true);
    }
    scope_.commit(reading);
    trace_->append(thread, reading.event);
  }

  void add_implied(ProcessId process, Function function) {
    const ThreadId first = (*trace_)[process].threads.front();
    scope_.enter(first);
    add(first, fill_in(read_draft(function, {}, scope_), scope_));
  }

  void start(ThreadId thread) {
    const ProcessId process = (*trace_)[thread].process;
    if (std::exchange(progress_[index(process)].started, true)) return;
    add_implied(process, (*trace_)[process].threads.size() > 1 ? Function::Init_thread : Function::Init);
    scope_.enter(thread);
  }

  void finish(ProcessId process, bool cut_short) {
    Progress& progress = progress_[index(process)];
    if (cut_short && !progress.stated && !progress.finalized) progress.stated = usual_ending(Fate::unknown);
    if (!progress.stated || progress.stated->fate != Fate::unknown) start((*trace_)[process].threads.front());
    if (!progress.stated && !progress.implied && !progress.finalized) add_implied(process, Function::Finalize);
    (*trace_)[process].ending = progress.stated.value_or(progress.implied.value_or(Ending{}));
  }

  Trace* trace_;
  std::vector<JobOutline> jobs_;
  Lexer* lexer_;
  Scope scope_;
  std::vector<Progress> progress_;
  std::vector<ThreadId> threads_;  // those that the current statement is about
  std::vector<OpenRepeat> repeats_;
};

// Whether the first line promises a last one.
bool read_first_line(Lexer& lexer) {
  Statement statement;
  if (!lexer.next(statement) || statement.words.empty() || !statement.words[0].is(first_word)) return false;
  const std::vector<Word>& words = statement.words;
  const auto written = words.size() > 1 ? parse_integer(words[1].value) : std::nullopt;
  if (written > version) {
    throw InputError(
        fmt::format("this text trace has format version {}, and this mpirewind reads up to {}; use a newer mpirewind",
                    *written, version));
  }
  const bool promises = words.size() == 4 && words[2].is("until") && words[3].is(last_word);
  if (written < 1 || (words.size() != 2 && !promises))
    throw InputError(fmt::format("expected '{} {}'", first_word, version));
  return promises;
}

// Cuts off the last line, which may be a part of one, if the promised end is missing.
bool cut_to_whole_lines(std::string_view& text) {
  const std::vector<std::string_view> lines =
      split(text.substr(text.size() - std::min<std::size_t>(text.size(), 1 << 16)), '\n');
  const auto is_last = [](std::string_view line) { return lower_case(line).starts_with(last_word); };
  if (std::ranges::any_of(lines, is_last)) return false;
  text.remove_suffix(1);
  text = text.substr(0, text.rfind('\n') + 1);
  return true;
}

}  // namespace
}  // namespace text_format

Trace parse_text_trace(std::string_view text, std::string_view name) {
  using namespace text_format;
  std::string clean;
  if (!text.ends_with('\n') ||
      std::ranges::any_of(text, [](unsigned char letter) { return letter == '\r' || letter >= 0x80; })) {
    text = clean = normalise_text(std::string(text));
  }
  Lexer lexer(text);
  try {
    const bool cut_short = read_first_line(lexer) && cut_to_whole_lines(text);
    lexer = Lexer(text);
    std::vector<JobOutline> jobs = outline_jobs(lexer);
    Trace trace;
    for (const JobOutline& job : jobs) trace.add_job(job.size, job.spawned.value_or(false));
    lexer = Lexer(text);
    Interpreter(trace, std::move(jobs), lexer).run(cut_short);
    if (cut_short)
      trace.gaps.push_back({.cause = fmt::format("the text is cut short: its line '{}' is missing", last_word)});
    trace.seal();
    return trace;
  } catch (const InputError& error) {
    const auto lines = static_cast<std::size_t>(std::max<std::ptrdiff_t>(std::ranges::count(text, '\n'), 1));
    throw InputError(fmt::format("{}:{}: {}", printable(name), std::min(lexer.line(), lines), error.what()));
  }
}

}  // namespace mpirewind
