// A Program is what we believe each thread would do, and is all that the Machine sees. It is the recorded sequence,
// read in place through a cursor that is just an EventRef, plus beliefs about the calls that can react to a result.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "sim/program/belief.hpp"
#include "sim/program/open_orders.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

struct Cycles;
class RelativeTags;

class Program {
 public:
  Program() = default;
  // `scale` multiplies the size of every message and receive buffer. The trace must outlive the program.
  explicit Program(const Trace& trace, double scale = 1);

  explicit Program(std::shared_ptr<const Trace> trace);
  // The same program with this many cycles. Throws InputError if nothing repeats, or if the cycles cannot be carried
  // on.
  Program with_cycles(std::uint64_t count) const;
  // The same program with messages of another size.
  Program with_scale(double scale) const;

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
  Bytes recorded_size(const Side& side, std::size_t member = 0) const {
    if (side.counts != ListId::none || side.types != ListId::none) return listed_size(side, member);
    return side.count > 0 ? trace_->types[side.type].size * static_cast<std::uint64_t>(side.count) : Bytes{};
  }
  TypeId type(const Side& side, std::size_t member = 0) const;
  Bytes scaled(Bytes recorded) const { return scale_ == 1 ? recorded : rescale(recorded); }

  // Whether any call can react to a result. If not, the questions below all have the empty answer.
  bool reacts() const { return !beliefs_.empty(); }

  // What the recording shows of the receive or request that this part of a call started.
  Resolution resolution(EventRef event, std::uint32_t part) const;
  std::span<const Binding> bindings(EventRef event) const;
  const Result* result(EventRef event) const;

  // Whether the trace shows what the thread does when this call returns `actual`.
  bool knows_sequel(EventRef event, const Status& actual) const;

  // Whether another sender at this wildcard, or another index, could change whom the thread talks to.
  bool steers(EventRef event) const;

  // Whether this result picks the worker that is served next. How long each worker then goes on is in the payload.
  bool deals_work(EventRef event) const;

  // Whether one of the next few calls sends to `rank`, and so may be the answer to a status that named it.
  bool answers(EventRef event, Rank rank) const;

  // For a successful poll that is really a wait, the position of the first failed poll of its loop.
  std::optional<Position> loop_start(EventRef event) const;
  // For any other successful poll, the same if nothing in the trace speaks against its being such a wait.
  std::optional<Position> presumed_loop_start(EventRef event) const;
  // Whether the loop around this poll receives messages with this tag between two attempts.
  bool serves_while_polling(EventRef poll, Tag tag) const;
  // The later wait in which the program would finish the requests of this poll, had it failed.
  std::optional<Position> fallback(EventRef event) const;
  bool drains(EventRef event) const {
    return reacts() && beliefs_[index(event.thread)].drains.contains(event.position);
  }

  // The repeating part of the run, or null if there is none.
  const Cycles* cycles() const;
  // Counted from 1. Nothing for a call before or after the cycles.
  std::optional<std::uint64_t> cycle_of(EventRef event) const;
  // Whether the real program came this far, which under with_cycles() it may not have.
  bool was_recorded(EventRef event) const;
  // By how much the higher of this call's tags grows with each period of Cycles::steady.
  std::int64_t tag_step(EventRef event) const;
  const RelativeTags& relative_tags() const;

  const OpenOrders& orders() const { return inferred_->orders; }

 private:
  struct Inferred {
    explicit Inferred(const Trace& trace);

    std::vector<ThreadBeliefs> beliefs;
    std::map<std::uint64_t, PollHabit> polls;  // of all threads together
    OpenOrders orders;
  };

  Bytes listed_size(const Side& side, std::size_t member) const;
  Bytes rescale(Bytes recorded) const;

  struct Repetition;

  std::shared_ptr<const Trace> owned_;
  std::shared_ptr<Repetition> repetition_;
  const Trace* trace_ = nullptr;
  double scale_ = 1;
  std::shared_ptr<const Inferred> inferred_;
  std::span<const ThreadBeliefs> beliefs_;
};

}  // namespace mpirewind
