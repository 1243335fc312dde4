// Finds the rounds of a recounted loop after which a timed run is in the same state again, and leaves out as many as it
// can before the loop's end, the next fault, or a counting tag's meeting with another. Each thread jumps as it comes to
// the agreed round, so nothing that is under way has to move. The clock does not jump: the time that was left out is
// added to what the run reports.
#pragma once

#include <optional>
#include <vector>

#include "sim/run/run.hpp"
#include "sim/run/timed/event_queue.hpp"

namespace mpirewind {

class SteadyState : public Observer {
 public:
  // Stays idle unless `clock` allows skipping and the program has a loop for it.
  SteadyState(Machine& machine, EventQueue& events, Injector& injector, const ClockSpec& clock);

  bool is_possible() const { return !rounds_.empty(); }
  // Before a thread sets out for its next call, which this may change. True if times of faults have changed.
  bool pass(ThreadId thread) {
    return is_possible() && machine_->cursor(thread).position == rounds_[index(thread)].next && pass_boundary(thread);
  }
  std::uint64_t skipped_rounds() const { return skipped_rounds_; }
  std::uint64_t skipped_calls() const { return skipped_calls_; }
  // Since the start or the latest jump.
  std::uint64_t rounds_in_vain() const { return round_ - settled_from_; }
  // The time that a moment of this run has in the whole one.
  Duration whole_time(Duration time) const;

  void entered(const Machine& machine, EventRef event, const Call& call) override;
  void matched(const Machine& machine, OperationId send, OperationId receive) override;
  void probed(const Machine& machine, OperationId send, OperationId probe) override { matched(machine, send, probe); }

 private:
  struct Rounds {
    Position first = 0;
    Position length = 0;  // of each; 0 if the thread takes no part
    Position next = UINT64_MAX;
    std::uint64_t jumps_from = UINT64_MAX;
  };

  struct Snapshot {
    std::uint64_t round = 0;
    std::uint64_t steps = 0;
    double seconds = 0;
    std::uint64_t state = 0;
    EventQueue::UnderWay under_way;
  };

  bool pass_boundary(ThreadId thread);
  std::uint64_t round_of(EventRef event) const;
  std::uint64_t key_of(EventRef event) const;
  Snapshot take_snapshot();
  static bool are_alike(const Snapshot& one, const Snapshot& other);
  void compare_states();
  void begin_trial(const Snapshot& now);
  std::uint64_t repeats_before_tags_meet(std::uint64_t rounds, std::uint64_t margin) const;
  bool end_trial(const Snapshot& now);

  Machine* machine_;
  EventQueue* events_;
  Injector* injector_;
  const ClockSpec* clock_;
  std::vector<Rounds> rounds_;  // by thread
  ThreadId leader_ = ThreadId::none;
  Repetition repetition_;
  std::uint64_t round_ = 0;  // the leader's
  std::uint64_t settled_from_ = 0;
  std::uint64_t calls_ = 0;  // a hash of those since the last snapshot
  std::int64_t objects_ = 0;
  // Rounds from one snapshot to the next, enough for it to cost little beside them.
  std::uint64_t stride_ = 1;
  std::uint64_t looked_at_ = 0;  // in steps

  // Brent's search for a period: each state is compared with one that is renewed at distances that double.
  std::optional<Snapshot> saved_;
  std::uint64_t distance_ = 1;
  // A period that was found is then tried for this many rounds, and what they add is measured.
  std::uint64_t trial_rounds_ = 0;
  double trial_seconds_ = 0;
  bool crosses_rounds_ = false;  // something that a jump would tear apart
  std::vector<FaultState> faults_before_;
  mpi::CollectiveCounts collectives_before_;
  bool faults_have_moved_ = false;

  std::uint64_t jump_ = 0;  // in rounds
  std::uint64_t skipped_rounds_ = 0;
  std::uint64_t skipped_calls_ = 0;
  std::vector<std::pair<Duration, Duration>> gaps_;  // when, and how long
};

}  // namespace mpirewind
