// Locks on windows (MPI 4.1, section 12.5.3). The machine takes a lock in the call that asks for it. A library may
// instead put that off until an access, a flush or the unlock, so a recording can end in any of those.
//
// It owns Freedom::lock. Where the program cannot tell the order, locks go to those who asked first.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "sim/mpi/rules.hpp"

namespace mpirewind::mpi {

class Locks final : public Rules {
 public:
  void lock(const Step& step, const Membership& window, State& state, Environment& environment);
  void unlock(const Step& step, CommId window, State& state, Environment& environment);
  // Has a waiting lock count as held, whoever else holds it.
  void force(OperationId request, const State& state);

  // The locks that others hold against its call, each with the holder as its peer and the holder's call as its origin.
  std::vector<Operation> in_the_way_of(ThreadId thread, const State& state) const;
  // Those that it holds or has asked for.
  std::size_t count_open(ProcessId process) const;

  bool asks(Freedom freedom) const override { return freedom == Freedom::lock; }
  bool may_ask(const Program& program) const override { return program.orders().locks; }
  void list_questions(std::vector<OpenQuestion>& open, const State& state) const override;
  bool take(const Choice& choice, State& state, Environment& environment) override;
  std::vector<ProcessId> later_sources(const OpenQuestion& question, const State& state) const override;

 private:
  struct Lock {
    ProcessId owner = ProcessId::none;
    Rank target = Rank::none;  // any for MPI_Win_lock_all
    bool exclusive = false;
    bool grantable = true;  // false if the recording ends in the call, and so does not show that it was granted
    EventRef origin;
    OperationId request = OperationId::none;
  };

  struct Window {
    std::vector<Lock> waiting;  // oldest first
    std::multimap<ProcessId, Lock> held;
    // Of `held`, so that a request costs the same however many hold a lock.
    std::multiset<Rank> targets;
    std::multiset<Rank> exclusive_targets;
    std::int64_t granted = 0;

    bool conflicts_with(const Lock& wanted) const;
    bool may_grant(const Lock& wanted) const { return wanted.grantable && !conflicts_with(wanted); }
    void hold(std::vector<Lock>::iterator wanted);
    void grant(std::vector<Lock>::iterator wanted, State& state);
    void grant_all(State& state, Environment& environment);
  };

  std::map<CommId, Window> windows_;
};

}  // namespace mpirewind::mpi
