// Communicators, windows and files (MPI 3.1, chapter 6): who belongs to each, which one each handle names, and how many
// collectives each member has entered on it. A new one is known by the collective that made it and by its first member,
// so each member finds the same one without hearing from the others.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "sim/mpi/operation.hpp"
#include "sim/program/handle_table.hpp"

namespace mpirewind::mpi {

// The call that a thread is in, with any arguments that follow a changed result already replaced.
struct Step {
  EventRef event;
  ProcessId process;
  const Call& call;
  const Semantics& meaning;
};

struct Membership {
  CommId comm = CommId::none;
  std::uint32_t member = 0;
};

// The collective instance that a call belongs to. `comm` is none if the call has nobody to wait for.
struct CollectivePlace {
  CommId comm = CommId::none;
  std::uint32_t member = 0;
  std::uint64_t ordinal = 0;
  std::uint64_t round = 0;  // see CollectiveInstance
  RootedCount rooted;
};

using CollectiveCounts = std::map<CommId, std::uint64_t>;

class Communicators {
 public:
  explicit Communicators(const Trace& trace);

  const Communicator& operator[](CommId comm) const { return *catalogue_->comms[index(comm)]; }
  // Its `comm` is none if the handle names nothing now.
  Membership membership(ProcessId process, Handle handle) const {
    return handle == Handle::world ? processes_[index(process)].world.membership : other_membership(process, handle);
  }
  // `likely` is where to look first.
  std::optional<std::uint32_t> member_of(CommId comm, ProcessId process, std::uint32_t likely = 0) const;
  // The call by which the process got it, or else any call that made it. No thread for a predefined one.
  EventRef maker_for(ProcessId process, CommId comm) const;
  // How many windows, or files, the process has a handle for.
  std::size_t count_open(ProcessId process, Object kind) const;
  // Of what all handles name.
  std::uint64_t fingerprint() const;

  // What the next function has to go through.
  std::size_t handle_count() const;
  // How many collectives the first member of each has entered.
  CollectiveCounts count_collectives() const;
  // Those since `before` are taken to have come so many more times, which only skipped_on() shows.
  void count_skipped(const CollectiveCounts& before, std::uint64_t times);
  std::uint64_t skipped_on(CommId comm) const { return skipped_.contains(comm) ? skipped_.at(comm) : 0; }

  // Gives the job's processes their MPI_COMM_WORLD, and returns it.
  CommId start_job(JobId job);
  // Counts a collective call, and binds the communicator that it makes from its own members. Nothing if the call names
  // a communicator or a root that does not exist.
  std::optional<CollectivePlace> enter_collective(const Step& step);
  // Partitioned requests match in the order in which they were made, and match nothing else (MPI 4.1, section 4.2.1).
  // So the nth for a peer and tag has a context of its own.
  CommId context_of_partitions(CommId comm, std::int64_t nth) const;
  // The intercommunicator with this key, made of all members of the two others.
  CommId join(std::uint64_t key, EventRef origin, CommId first, CommId second);
  // The same for the parents that start this job, whose MPI_Comm_get_parent then finds it.
  CommId join_children(CommId parents, JobId children, EventRef spawn);
  void get_parent(const Step& step);
  // Does nothing unless the process is a member.
  void bind(EventRef maker, ProcessId process, Handle handle, CommId comm, std::uint32_t likely_member);
  void free(const Step& step);

  // What is made from an object of a session belongs to that session (MPI 4.1, section 11.3). With `joins`, other
  // processes come in, which may not use sessions.
  void pass_on_session(ProcessId process, CommId parent, CommId made, bool joins);
  // Stands for the session as the owner of a buffer. None if that is no session.
  CommId scope_of(ProcessId process, Handle session) const;
  CommId session_scope(ProcessId process, CommId comm) const;
  // MPI_Session_finalize may wait for the members of each communicator, window and file of the session that has not
  // been disconnected, freed or closed. It enters all these collectives at once (section 11.3.1).
  std::vector<CollectivePlace> close_session(const Step& step);

  // From now on it changes nothing that it shares with its copies.
  void stop_sharing() { shares_ = false; }

 private:
  // It is the same in every run and only grows, so all copies share one.
  struct Catalogue {
    std::vector<std::shared_ptr<const Communicator>> comms;
    std::unordered_map<std::uint64_t, CommId> by_key;
    std::map<CommId, std::unordered_map<ProcessId, std::uint32_t>> members;  // of large ones, on demand
  };

  struct Entry {
    Membership membership;
    std::uint64_t collectives = 0;  // entered so far
    EventRef maker;
    std::uint32_t last_bcast = 0;  // see RootedCount
    std::uint32_t last_reduce = 0;
  };

  struct InSession {
    Handle session = Handle::none;
    bool awaits_members = false;  // at the session's end
  };

  struct Handles {
    Entry world;
    HandleTable<Entry> others;
    std::map<CommId, InSession> in_sessions;  // MPI_Comm_free leaves one in
  };

  template <typename Describe>
  CommId intern(std::uint64_t key, Describe describe) const;
  CommId whole_job(std::uint64_t key, JobId job) const;
  Membership other_membership(ProcessId process, Handle handle) const;
  CommId context_of(CommId comm, std::uint64_t key) const;
  static RootedCount count_rooted(const Step& step, Entry& entry);
  void derive(const Step& step, const CollectivePlace& parent);
  CollectivePlace enter_group(const Step& step, const Membership& parent);

  const Trace* trace_;
  mutable std::shared_ptr<Catalogue> catalogue_ = std::make_shared<Catalogue>();
  bool shares_ = true;
  bool sessions_are_known_;  // of each communicator, by all its members
  std::vector<Handles> processes_;
  CollectiveCounts skipped_;
  std::map<std::pair<CommId, ProcessId>, std::uint64_t> group_ordinals_;
};

}  // namespace mpirewind::mpi
