// The synchronisation of windows. A post and a complete are empty messages on the window, which a start and a wait
// receive, as in the standard's own sketch of an implementation (MPI 3.1, section 11.5.2).
//
// A lock is taken in the call that asks for it, or by a lazy library in the first access, flush or unlock that needs
// it, unless it is on the process's own window (MPI 4.1, section 12.5.3). A recording can end in any of those.
//
// It owns Freedom::lock and Freedom::lazy_lock. Where the program cannot tell, locks are taken in their calls, and go
// to those who asked first.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "sim/mpi/matching.hpp"

namespace mpirewind::mpi {

class Windows final : public Rules {
 public:
  explicit Windows(const State& state);

  // A post, start, complete, wait, lock or unlock. False if its handle names no window.
  bool enter(const Step& step, Matching& matching, State& state);
  // Has any call on a window wait for the locks that have been put off until it.
  void take_lazy_locks(const Step& step, State& state) {
    if (lazy_ == true) await_needed(step, state);
  }
  // Has a waiting lock count as held, whoever else holds it.
  void force_lock(OperationId request, const State& state);

  // The locks that others hold against its call, each with the holder as its peer and the holder's call as its origin.
  std::vector<Operation> in_the_way_of(ThreadId thread, const State& state) const;
  // Those that it holds or has asked for.
  std::size_t count_locks(ProcessId process) const;
  std::size_t count_epochs(ProcessId process) const;
  // The receives for the completes that this process's MPI_Win_wait needs.
  std::span<const OperationId> exposure(ProcessId process, CommId window) const;
  // The receives for the posts that the call in which the thread's record ends may still be waiting for.
  std::vector<Operation> missing_posts(ThreadId thread, const Matching& matching, const State& state) const;

  bool asks(Freedom freedom) const override { return freedom == Freedom::lock || freedom == Freedom::lazy_lock; }
  bool may_ask(const Program& program) const override { return program.orders().locks; }
  void list_questions(std::vector<Question>& open, const State& state) const override;
  bool take(const Choice& choice, State& state) override;
  std::vector<ProcessId> later_sources(const Question& question, const State& state) const override;
  std::optional<std::int64_t> recorded_answer(const Choice& choice, const State& state) const override;
  std::uint64_t fingerprint(const State& /*state*/) const override { return lazy_ ? 1 + *lazy_ : 0; }

 private:
  struct Lock {
    ProcessId owner = ProcessId::none;
    Rank target = Rank::none;  // any for MPI_Win_lock_all
    bool exclusive = false;
    bool grantable = true;  // false if the recording ends in the call, and so does not show that it was granted
    bool is_remote = false;
    bool is_unlocked = false;  // by the call that waits for it, so it is free again as soon as it is granted
    EventRef origin;
    EventRef awaited_in;
    std::uint32_t part = 0;  // among the locks that that call waits for
    OperationId request = OperationId::none;
  };

  // Of one window.
  struct Locks {
    std::vector<Lock> waiting;  // oldest first
    std::multimap<ProcessId, Lock> held;
    std::vector<Lock> put_off;
    // Of `held`, so that a request costs the same however many hold a lock.
    std::multiset<Rank> targets;
    std::multiset<Rank> exclusive_targets;
    std::int64_t granted = 0;

    bool conflicts_with(const Lock& wanted) const;
    bool may_grant(const Lock& wanted) const { return wanted.grantable && !conflicts_with(wanted); }
    Question question_of(const Lock& wanted) const {
      return {Freedom::lock, wanted.awaited_in, wanted.part, {{granted, wanted.request}}};
    }
    void hold(std::vector<Lock>::iterator wanted);
    void grant(std::vector<Lock>::iterator wanted, State& state);
    void grant_all(State& state);
  };

  struct Epoch {
    ListId access = ListId::none;  // the group of its start
    std::vector<OperationId> exposure;
  };

  void synchronise(const Step& step, const Membership& window, Matching& matching, State& state);
  void lock(const Step& step, const Membership& window, State& state);
  void unlock(const Step& step, CommId window, State& state);

  void await(Lock wanted, const Step& step, const Membership& window, State& state);
  void await_needed(const Step& step, State& state);
  void decide_laziness(bool lazy, State& state);

  std::optional<bool> lazy_;  // no lock is granted before this is known
  std::map<CommId, Locks> locks_;
  std::map<std::pair<ProcessId, CommId>, Epoch> epochs_;
};

}  // namespace mpirewind::mpi
