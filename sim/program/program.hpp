// A Program is what each thread would do, and is all that the Machine sees. It is the recorded sequence, read in place
// through a cursor that is just an EventRef, plus what can be inferred from it: objects, loops, selects and bindings.
// Nothing else infers anything about the program.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "sim/program/bindings/relative_tags.hpp"
#include "sim/program/loops/cycles.hpp"
#include "sim/program/loops/main_loop.hpp"
#include "sim/program/open_orders.hpp"
#include "sim/program/selects/event_loop.hpp"
#include "sim/program/selects/select.hpp"
#include "traces/sizes.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

// Copies share what has been inferred.
class Program {
 public:
  Program() = default;
  // `scale` multiplies the size of every message and receive buffer. The trace must outlive the program.
  explicit Program(const Trace& trace, double scale = 1);
  explicit Program(const std::shared_ptr<const Trace>& trace);

  // The recorded program with this count in its main loop. Throws InputError if nothing repeats, or if the cycles
  // cannot be carried on.
  Program with_cycles(std::uint64_t count) const;
  // The recorded program, whose cycles begin at this FILE:LINE. Throws InputError if no loop passes it.
  Program with_cycle_at(std::string_view place) const;
  // The same program with messages of another size.
  Program with_scale(double scale) const;
  // The same program for another thread of ours, which reads its calls from this copy of the trace. All that is found
  // on demand must have been asked for.
  Program reading(const Trace& copy) const;

  const Trace& trace() const { return *trace_; }
  double scale() const { return scale_; }
  Position length(ThreadId thread) const { return (*trace_)[thread].events.size(); }
  const Call& call(EventRef event) const { return (*trace_)[event.thread].events.call(event.position); }
  Timing timing(EventRef event) const { return (*trace_)[event.thread].events.timing(event.position); }
  ProcessId process_of(ThreadId thread) const { return (*trace_)[thread].process; }

  // The time that the thread spent outside MPI before this call.
  Duration compute_before(EventRef event) const;

  // The size of one half of a call; `member` picks from the lists of a v or w collective.
  Bytes size(const Side& side, std::size_t member = 0) const { return scaled(recorded_size(side, member)); }
  Bytes recorded_size(const Side& side, std::size_t member = 0) const { return size_of(*trace_, side, member); }
  TypeId type(const Side& side, std::size_t member = 0) const { return type_of(*trace_, side, member); }
  Bytes scaled(Bytes recorded) const { return scale_ == 1 ? recorded : rescale(recorded); }

  // Selects and bindings.

  // Whether any call can react to a result. If not, the questions about selects all have the empty answer.
  bool reacts() const { return reacts_; }
  Select select(EventRef event) const;
  std::vector<Binding> bindings(EventRef event) const;
  // Of the receive or request that this part of a call started.
  RequestOutcome outcome(EventRef event, std::uint32_t part) const;
  // How well the recorded calls that follow this select fit its returning `actual`.
  HandlerFit handler_fit(EventRef select, const Status& actual) const;
  // For a call that returns several statuses, which have no handlers: whether it may be followed by a reply to `rank`.
  bool may_reply_to(EventRef event, Rank rank, Position before = UINT64_MAX) const;
  // For a poll without Select::first_poll, the same if nothing in the trace speaks against its being a wait.
  std::optional<Position> presumed_first_poll(EventRef poll) const;
  // Whether it was seen in a loop that polls other things too.
  bool polls_with_others(EventRef poll) const;
  // Whether the loop around this poll receives messages with this tag between two attempts.
  bool receives_while_polling(EventRef poll, Tag tag) const;
  const RelativeTags& relative_tags() const;

  // These are found when they are first asked for.
  const EventLoops& event_loops() const;
  // The one that holds this call, or null.
  const EventLoop* event_loop_at(EventRef event) const;
  const std::map<EventRef, ThreadTurn>& thread_turns() const;

  const OpenOrders& orders() const;
  // The requests of this MPI_Startall whose order matters.
  std::span<const Rivals> rivals(EventRef start) const;

  // Loops, which are found when they are first asked for.

  const ThreadLoops& loops(ThreadId thread) const;
  // Those of a loop's cycle, counted from 0, that lie in no other of that cycle.
  ThreadLoops loops_inside(const Loop& loop, std::size_t cycle) const;
  // The repeating part of the run, or null if there is none.
  const Cycles* cycles() const;
  // Of a program from with_cycles().
  std::optional<Repetition> repetition() const;
  // There, the earliest round's like of this call for which `holds` does. Once it has, it must in all later rounds.
  EventRef first_like(EventRef event, const std::function<bool(const Call&)>& holds) const;
  // Counted from 1. Nothing for a call before or after the cycles.
  std::optional<std::uint64_t> cycle_of(EventRef event) const;
  // Whether the real program came this far, which under with_cycles() it may not have.
  bool was_recorded(EventRef event) const;
  // By how much this call's tags grow with each period of Cycles::steady.
  struct TagSteps {
    std::int64_t send = 0;
    std::int64_t receive = 0;
  };
  TagSteps tag_steps(EventRef event) const;

 private:
  struct Inferred;

  explicit Program(std::shared_ptr<Inferred> inferred);
  const std::vector<Cycles>& readings() const;

  Bytes rescale(Bytes recorded) const;

  const Trace* trace_ = nullptr;
  double scale_ = 1;
  bool reacts_ = false;
  std::shared_ptr<Inferred> inferred_;
};

}  // namespace mpirewind
