// The recorded run of a program in which no call reacts to a result, without the rounds of a loop that leave the
// machine as it was. Such a program ends alike in whichever order its threads move. So if its state comes again, and
// each thread's calls go on as they did in between, those steps can be taken again and again without being made.
#pragma once

#include "sim/run/strategies/as_recorded.hpp"

namespace mpirewind {

class SkippingAsRecorded : public AsRecorded {
 public:
  // Nobody may watch the run either.
  static bool suits(const Program& program);

  explicit SkippingAsRecorded(const Program& program);

  bool admit(Machine& machine, EventRef event) override {
    if (event.thread == leader_) look_for_repetition(machine);
    return true;
  }

  std::uint64_t skipped_calls() const { return skipped_calls_; }

 private:
  struct Snapshot {
    Call call;  // the leader's next
    std::uint64_t state = 0;
    std::vector<Position> positions;
    mpi::CollectiveCounts collectives;
    std::size_t handles = 0;  // of communicators, which it takes to count those
  };

  void look_for_repetition(Machine& machine);
  std::uint64_t state_of(const Machine& machine);
  std::uint64_t count_repeats(const Machine& machine) const;
  void save(const Machine& machine, const Call& call);

  ThreadId leader_;
  // Brent's search for a period: the saved state is renewed at distances that double.
  Snapshot saved_;
  Position distance_ = 8;
  std::uint64_t looked_at_ = 0;  // the machine's steps
  std::uint64_t skipped_calls_ = 0;
};

}  // namespace mpirewind
