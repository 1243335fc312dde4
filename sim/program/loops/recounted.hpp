// The recorded run with another count in its main loop. No call of it is stored: each is computed when it is read,
// from the recorded call that it repeats and from the loop's counter, to which tags, handles and spawned jobs are
// bound. Calls after the loop that deal with each cycle's objects are repeated along with their cycle.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "sim/program/bindings/counting_tags.hpp"
#include "sim/program/bindings/cycle_objects.hpp"
#include "sim/program/loops/cycles.hpp"

namespace mpirewind {

class Recounted : private EventSource {
 public:
  // It keeps what it needs of its arguments.
  Recounted(const Trace& recording, const Cycles& cycles, const Repetition& repetition);

  // Reading it may add lists, so a copy of it is of no use.
  const Trace& trace() const { return trace_; }
  const Cycles& cycles() const { return cycles_; }
  const Repetition& repetition() const { return repetition_; }
  std::uint64_t longest_life() const;  // see CycleObjects

  // `sample` is the same but for fewer whole rounds. Gives the event of it that stands for one of ours: the first and
  // last rounds stand for themselves, and its middle round for all others.
  EventRef in_sample(const Recounted& sample, EventRef event) const;
  // The way back, for another event of the same process that the sample relates to the one that stands for `event`.
  EventRef from_sample(const Recounted& sample, EventRef event, EventRef related) const;

  // Where the first round has this call, and how long a round is.
  std::pair<Position, Position> rounds_before(EventRef event) const;

 private:
  // Recorded calls of one thread that run round after round. The last round may stop short.
  struct Stretch {
    Position first = 0;  // in the recording
    Position period = 0;
    Position start = 0;  // in the new thread
    Position length = 0;
    Duration delay{};             // from the recorded clock to the new one, in round 0
    Duration lap{};               // what each round adds to that
    std::vector<Timing> timings;  // if it repeats, since a Sequence is slow to go back
    std::optional<Call> added;    // the stretch's one call, if that is not a recorded one
  };

  // What becomes of one recorded thread.
  struct Layout {
    Sequence events;
    CountingTags::Caller caller;
    std::optional<std::size_t> job_cycle;
    const CycleObjects* objects = nullptr;  // if its process has a loop that takes part
    std::vector<Stretch> stretches;
    Position length = 0;
    Duration clock{};         // at the end of the last stretch
    std::uint64_t calls = 0;  // as the Census counts them
    std::vector<ThreadId> by_round;
  };

  // A new thread is a recorded one, in some round of the cycle that its job belongs to.
  struct Origin {
    ThreadId thread = ThreadId::none;
    std::uint64_t round = 0;
  };

  void compute_calls(EventRef first, std::size_t count, ChunkCalls& calls) override;
  Timing compute_timing(EventRef event) override;
  Position next_unlike(EventRef event) const override;
  bool rebind(EventRef recorded, std::uint64_t round, Call& call);

  void read_thread(const Trace& recording, const Cycles& cycles, ThreadId thread);
  void lay_out(ThreadId thread, std::span<const Loop* const> loops, std::map<const Loop*, Position>& begins);
  void add_stretch(Layout& layout, Position first, Position end, Position length,
                   std::optional<Position> like_those_from = {});
  void add_jobs(const Trace& recording, const Cycles& cycles);
  void add_threads(const Trace& recording, JobId recorded, std::uint64_t round);

  std::optional<std::size_t> cycle_of(EventRef recorded) const;
  const Layout& layout_of(ThreadId thread) const { return layouts_[index(origins_[index(thread)].thread)]; }
  std::size_t stretch_at(EventRef event) const;

  Repetition repetition_;
  Trace trace_;
  Cycles cycles_;
  CountingTags tags_;
  std::map<ProcessId, CycleObjects> objects_;
  std::vector<Layout> layouts_;           // by recorded thread
  std::vector<Origin> origins_;           // by new thread
  std::vector<std::vector<JobId>> jobs_;  // by recorded job and round
  std::int64_t link_max_ = 0;
};

}  // namespace mpirewind
