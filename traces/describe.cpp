#include "traces/describe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <cstring>

#include "traces/names.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

std::string constant_name(std::string_view prefix, std::string_view word) {
  return std::string(prefix) + boost::to_upper_copy(std::string(word));
}

// The parameters that a call's `agreed` lists.
std::string_view agreed_parameters(Function function) {
  switch (function) {
    case Function::Comm_split_type: return "split_type";
    case Function::Intercomm_merge: return "high";
    case Function::Cart_create: return "ndims, dims and periods";
    case Function::Cart_sub: return "remain_dims";
    case Function::Graph_create: return "nnodes, index and edges";
    case Function::File_open: return "amode";
    case Function::File_set_size:
    case Function::File_preallocate: return "size";
    case Function::File_set_atomicity: return "flag";
    case Function::File_seek_shared: return "offset and whence";
    default: return "arguments";
  }
}

}  // namespace

std::string describe_numbers(const List& numbers) {
  constexpr std::size_t numbers_shown_max = 12;
  const std::span shown(numbers.data(), std::min(numbers.size(), numbers_shown_max));
  return fmt::format("{}{}", fmt::join(shown, ", "), shown.size() < numbers.size() ? ", ..." : "");
}

std::string describe_agreed(const Trace& trace, const Call& call) {
  return fmt::format("{} as {}", describe_numbers(trace.lists[call.agreed]), agreed_parameters(call.function));
}

std::string place_of(const Frame& frame) {
  if (!frame.file.empty())
    return frame.line == 0 ? std::string(file_name(frame.file))
                           : fmt::format("{}:{}", file_name(frame.file), frame.line);
  return frame.module.empty() ? "" : fmt::format("{}+{:#x}", file_name(frame.module), frame.offset);
}

std::string describe(const Frame& frame) {
  std::string place = place_of(frame);
  if (frame.function.empty()) return place;
  const bool has_parameters = frame.function.find('(') != std::string::npos;
  return fmt::format("{}{}{}{}", place, place.empty() ? "" : " in ", frame.function, has_parameters ? "" : "()");
}

std::string describe(const Stack& stack) { return stack.empty() ? "" : describe(*shown_frame(stack)); }

std::string describe(const Trace& trace, const Ending& ending) {
  switch (ending.fate) {
    case Fate::exited: return fmt::format("exited with status {}", ending.code);
    case Fate::signalled: {
      const std::string place = describe(trace.sites[ending.fault]);
      return "died of " + signal_name(ending.code) + (place.empty() ? "" : " at " + place);
    }
    case Fate::vanished: return "vanished while the rest of the job lived";
    case Fate::stopped:
      return fmt::format("was stopped {} after it last finished a call{}", format_duration(ending.quiet),
                         ending.working ? ", while computing" : "");
    case Fate::unknown: break;
  }
  return "has no record of what came next";
}

std::string describe(Rank rank) {
  switch (rank) {
    case Rank::none: return "?";
    case Rank::any: return "MPI_ANY_SOURCE";
    case Rank::null: return "MPI_PROC_NULL";
    case Rank::root: return "MPI_ROOT";
  }
  return std::to_string(raw(rank));
}

std::string describe(Tag tag) {
  if (tag == Tag::none) return "?";
  return tag == Tag::any ? "MPI_ANY_TAG" : std::to_string(raw(tag));
}

std::string describe(Reduction reduction) {
  if (reduction == Reduction::user) return "user-defined operation";
  return reduction == Reduction::null ? "MPI_OP_NULL" : constant_name("MPI_", word_for(reduction));
}

std::string describe(ErrorClass error) {
  return error == ErrorClass::injected ? "an injected error" : constant_name("MPI_ERR_", word_for(error));
}

std::string describe(Assertions assertions) {
  std::string names;
  for (const std::string_view word : words_for(assertions)) {
    names += names.empty() ? "" : "|";
    names += word == word_for(Assertion::other) ? "an unknown assertion" : constant_name("MPI_MODE_", word);
  }
  return names;
}

std::string signal_name(int signal) {
  const char* const name = sigabbrev_np(signal);
  return name == nullptr ? fmt::format("signal {}", signal) : fmt::format("SIG{}", name);
}

std::string describe(const Trace& trace, std::span<const ProcessId> processes, std::size_t runs_max) {
  std::vector<ProcessId> sorted(processes.begin(), processes.end());
  std::ranges::sort(sorted);
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
  std::vector<std::string> runs;
  std::size_t at = 0;
  while (at < sorted.size() && runs.size() < runs_max) {
    std::size_t last = at;
    while (last + 1 < sorted.size() && index(sorted[last + 1]) == index(sorted[last]) + 1 &&
           trace[sorted[last + 1]].job == trace[sorted[at]].job)
      ++last;
    if (last == at + 1) last = at;
    runs.push_back(trace.name_of(sorted[at]) + (last > at ? "-" + describe(trace[sorted[last]].rank) : ""));
    at = last + 1;
  }
  if (at < sorted.size()) runs.push_back(format_count(sorted.size() - at) + " more");
  if (runs.empty()) return "no rank";
  std::string text = (sorted.size() == 1 ? "rank " : "ranks ") + runs.front();
  for (std::size_t run = 1; run < runs.size(); ++run) text += (run + 1 == runs.size() ? " and " : ", ") + runs[run];
  return text;
}

}  // namespace mpirewind
