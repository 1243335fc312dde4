#include "traces/formats/text/who.hpp"

#include <fmt/format.h>

#include "traces/error.hpp"
#include "traces/formats/text/values.hpp"
#include "traces/limits.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind::text_format {
namespace {

std::vector<Span> spans_in(std::string_view text) {
  std::vector<Span> spans;
  std::uint64_t total = 0;
  for (const std::string_view piece : split(text, ',')) {
    const Span span = evaluate_span(piece, {});
    if (span.first < 0) throw InputError(in_quotes(piece) + " is not a rank");
    trace_limits::processes.check(static_cast<std::uint64_t>(span.last) + 1);
    trace_limits::processes.check(total += span.size());
    spans.push_back(span);
  }
  if (spans.empty()) throw InputError("a rank is missing before ':'");
  return spans;
}

std::vector<std::uint32_t> numbers_in(const std::vector<Span>& spans) {
  std::vector<std::uint32_t> numbers;
  for (const Span& span : spans) {
    for (std::uint64_t at = 0; at < span.size(); ++at) numbers.push_back(static_cast<std::uint32_t>(span[at]));
  }
  return numbers;
}

}  // namespace

Who parse_who(std::string_view text) {
  Who who{.jobs = {Span{}}};
  if (const std::size_t colon = text.find(':'); colon != std::string_view::npos) {
    who.jobs = spans_in(text.substr(0, colon));
    text.remove_prefix(colon + 1);
  }
  if (const std::size_t dot = text.rfind('.'); dot != std::string_view::npos && dot > 0 && text[dot - 1] != '.') {
    who.thread = static_cast<std::size_t>(read_integer(text.substr(dot + 1), {}, 0, INT32_MAX));
    trace_limits::threads.check(who.thread + 1);
    text = text.substr(0, dot);
  }
  text = trim(text);
  if (text != "*" && !equals_ignoring_case(text, "all")) who.ranks = spans_in(text);
  return who;
}

std::vector<ProcessId> processes_of(const Who& who, const Trace& trace) {
  std::vector<ProcessId> processes;
  for (const std::uint32_t number : numbers_in(who.jobs)) {
    if (number >= trace.jobs.size()) throw InputError(fmt::format("there is no job {}", number));
    const Job& job = trace.jobs[number];
    for (const std::uint32_t rank : numbers_in(who.ranks.empty() ? std::vector{Span{0, job.size - 1}} : who.ranks)) {
      if (rank >= job.size) {
        throw InputError(fmt::format("there is no rank {} in a job of {}", rank, format_count(job.size, "rank")));
      }
      processes.push_back(as<ProcessId>(raw(job.first) + rank));
    }
    trace_limits::processes.check(processes.size());
  }
  return processes;
}

}  // namespace mpirewind::text_format
