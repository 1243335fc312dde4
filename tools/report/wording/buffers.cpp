#include <fmt/format.h>

#include <variant>

#include "tools/report/wording/sentences.hpp"

namespace mpirewind {
namespace {

class BufferSentences : public Sentences {
 public:
  using Sentences::Sentences;

  void operator()(const LocalConflict& conflict) const {
    if (conflict.kind >= LoggedConflict::Kind::changed) {
      word_change(conflict);
    } else if (conflict.first == conflict.second) {
      summary("{} {} overlapping buffers to {}", culprits(), by_number("passes", "pass"), at(conflict.second));
      basis("the buffers of one call must be disjoint (MPI 4.1, 2.3)");
      advise("{}", advice_for_halves(trace.call(conflict.second)));
    } else {
      word_overlap(conflict);
    }
    if (conflict.reprieve == Reprieve::delivered) {
      note("it does no harm here at any size: other messages show that the data had been received by then");
    } else if (conflict.reprieve == Reprieve::perhaps_delivered) {
      note("it may do no harm here: other messages show that the data was received between those calls");
    } else if (conflict.reprieve == Reprieve::short_message) {
      note("it does no harm yet: the message was too short to reach those bytes");
    } else if (diagnosis.threshold) {
      note("the library copies a smaller message at once while it has room, which hides this");
    } else {
      note("it can give wrong data at any size, by the timing of the run");
    }
  }

  void operator()(const WindowConflict& conflict) const {
    using enum WindowConflict::Sort;
    const bool is_one_origin = trace[conflict.first.thread].process == trace[conflict.second.thread].process;
    summary("{} of {} and {}{} reach the same bytes in the window of {}, in no order", at(conflict.first),
            who(conflict.first), at(conflict.second), is_one_origin ? "" : " of " + who(conflict.second),
            who(conflict.target));
    basis("no synchronisation completes one of them before the other starts (MPI 4.1, 12.7)");
    note("they meet within bytes {} to {}; the result depends on timing, at any size",
         format_count(static_cast<std::uint64_t>(conflict.low)),
         format_count(static_cast<std::uint64_t>(conflict.high - 1)));
    if (conflict.through_two_windows) {
      note(
          "they reach the same memory through two windows or targets, and what orders accesses in one does not in the "
          "other");
      return advise(
          "use one window for both, or complete the first and synchronise the ranks before the second starts");
    }
    switch (conflict.sort) {
      case polled:
        note("the read is a loop that waits for the value, which libraries mostly let work");
        return advise("write with MPI_Accumulate and MPI_REPLACE, and read with MPI_Fetch_and_op and MPI_NO_OP");
      case types: return advise("accumulates are atomic only if they use the same predefined type");
      case operators:
        return advise(
            "use one operator: by default a library may assume that accumulates which meet do, or use MPI_NO_OP");
      case writes:
      case read_and_write: break;
    }
    if (!conflict.is_passive) return advise("put a fence or a new epoch between them, or use MPI_Accumulate for both");
    advise("{}", is_one_origin
                     ? "call MPI_Win_flush between them"
                     : "take an exclusive lock, use atomic calls for both, or flush or unlock and then tell the "
                       "other rank");
  }

 private:
  std::string at_or_earlier(EventRef event) const { return exists(event) ? at(event) : "an earlier call"; }

  static std::string_view advice_for_halves(const Call& call) {
    const Action action = semantics(call.function).action;
    if (action == Action::send_receive) return "use two buffers, or MPI_Sendrecv_replace";
    return action == Action::collective ? "use two buffers, or pass MPI_IN_PLACE" : "use two buffers";
  }

  std::string_view completion_of(EventRef event) const {
    const Call call = exists(event) ? trace.call(event) : Call{};
    if (call.request != Handle::none || !exists(event)) return "complete its request";
    if (semantics(call.function).action == Action::window_access) return "flush, unlock or fence";
    return call.function == Function::Buffer_attach ? "detach it" : "let that call end";
  }

  void word_change(const LocalConflict& conflict) const {
    const bool is_gone = conflict.kind == LoggedConflict::Kind::unmapped;
    summary("{} {} the buffer of {} before that is complete", culprits(),
            is_gone ? by_number("frees", "free") : by_number("changes", "change"), at_or_earlier(conflict.first));
    basis("{}, and MPI may read it until then (MPI 4.1, 3.7.2 and 12.3)",
          is_gone ? "its memory is no longer mapped" : "its checksum differs");
    if (exists(conflict.second) && conflict.second != conflict.found_in)
      note("that happened between {} and {}", at(conflict.second),
           at(conflict.found_in) == at(conflict.second) ? "a later call from that line" : at(conflict.found_in));
    advise("{} before the buffer is written, freed or goes out of scope, or give each operation a buffer of its own",
           completion_of(conflict.first));
  }

  void word_overlap(const LocalConflict& conflict) const {
    using enum LoggedConflict::Kind;
    summary("{} of {} {} memory that {} may still {}",
            at(exists(conflict.second) ? conflict.second : conflict.found_in), culprits(),
            conflict.kind == read_after_write ? "reads" : "writes", at_or_earlier(conflict.first),
            conflict.kind == write_after_read ? "read" : "write");
    basis("their buffers overlap, and the earlier operation is not complete (MPI 4.1, 3.7.2 and 12.3)");
    advise("{} first, or give each operation a buffer of its own", completion_of(conflict.first));
  }
};

}  // namespace

void word(const BufferCause& cause, const Diagnosis& diagnosis, Finding& finding) {
  std::visit(BufferSentences(diagnosis, finding), cause);
}

std::string describe(const UncheckedBuffers& unchecked) {
  const Trace& trace = unchecked.program.trace();
  using enum UncheckedBuffers::Why;
  switch (unchecked.why) {
    case not_asked:
      return "buffers were not checked for overlap or early reuse; record --check-buffers and check -- do that";
    case unreadable:
      return fmt::format("the buffer of {} could not be read, as on a device, so a change is not seen",
                         call_at(trace, unchecked.call));
    case irregular:
      return fmt::format("the buffer of {} was not checked, as its datatype is unknown or too irregular",
                         call_at(trace, unchecked.call));
    case sampled:
      return fmt::format("the buffer of {} is too large to be compared between all the calls of a loop",
                         call_at(trace, unchecked.call));
    case unplaced:
      if (!exists(unchecked.call))
        return "one-sided accesses were not compared, as the trace lacks their displacements";
      return fmt::format("{} was not compared with other accesses, as the trace does not show which bytes it reaches",
                         call_at(trace, unchecked.call));
    case signalled:
      return fmt::format(
          "accesses that only a value in a window could order were taken to be in order, such as {} of {} and {} of {}",
          call_at(trace, unchecked.call), who(trace, unchecked.call), call_at(trace, unchecked.other),
          who(trace, unchecked.other));
    case other_orders: break;
  }
  return "one-sided accesses were not compared in every order of messages; --budget allows more";
}

}  // namespace mpirewind
