// Follows the one-sided accesses of a run: which lie outside their windows, and which pairs reach the same bytes with
// no synchronisation between them (MPI 4.1, section 12.7). An access is kept until every member knows it complete.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "replay/analysis/buffers/overlapping_windows.hpp"
#include "replay/analysis/buffers/value_signals.hpp"
#include "replay/diagnosis/buffer_causes.hpp"
#include "traces/displacements.hpp"
#include "traces/overlap.hpp"

namespace mpirewind {

class WindowAccesses : public Observer {
 public:
  struct Stray {
    EventRef event;
    ProcessId target = ProcessId::none;
    std::int64_t low = 0;
    std::int64_t high = 0;
    std::int64_t size = 0;  // of the window there
  };

  // The first of each pair of call sites and origin.
  std::vector<WindowConflict> conflicts;
  std::vector<Stray> strays;
  bool compares_times = false;  // only a run in the order of the recorded times meets the pairs that were near in them
  EventRef unplaced;            // an access whose bytes are not known

  using Sites = std::set<std::pair<ThreadId, std::uint64_t>>;

  // `order` is by process, and comes before this among the observers. Accesses from the sites `unforeseen` count only
  // while all results are as recorded.
  WindowAccesses(const Trace& trace, HappensBefore& order, Sites unforeseen = {});

  // Pairs that only values could order, with or without a flag or a mutex among those that were read.
  std::vector<WindowConflict> left_to_values(bool with_signal) const;

  void entered(const Machine& machine, EventRef event, const Call& call) override;
  void joined(const Machine& machine, CollectiveId collective, std::uint32_t member) override;
  void left(const Machine& machine, EventRef event, const Call& call) override;

 private:
  using Clock = HappensBefore::Clock;
  using Makers = std::vector<EventRef>;
  enum class Epoch : std::uint8_t { fence, group, shared, exclusive };

  // Accesses of one manner do not conflict, unless they are plain writes.
  struct Manner {
    bool updates = false;
    bool fetches = false;
    bool is_atomic = false;
    Reduction reduction = Reduction::none;
    std::string element;  // of an atomic one

    friend auto operator<=>(const Manner&, const Manner&) = default;
  };

  struct Access {
    EventRef event;
    std::uint64_t site = 0;
    Footprint bytes;
    Epoch epoch = Epoch::fence;
    std::uint64_t fences = 0;  // that its origin had passed
    ValueSignals::Place place = 0;
    Clock started;
    std::optional<Clock> completed;
    bool syncs = false;          // see ValueSignals::Party
    bool holds_mutex = false;    // likewise
    bool may_be_signal = false;  // a read whose value would be one, if another process wrote it meanwhile
    bool is_closed = false;      // its origin has ended the epoch, and its target may not have
    // Those that its origin had passed on the other windows over this memory, by the target's call that made each.
    std::vector<std::pair<EventRef, std::uint64_t>> other_fences;
    EventRef window;  // likewise

    std::uint64_t fences_on(EventRef other) const;
  };
  using Accesses = std::vector<std::shared_ptr<Access>>;

  struct Kept {
    std::shared_ptr<Access> access;
    BoundsIndex<const Access*>* index = nullptr;
    BoundsIndex<const Access*>::Place place;
  };

  struct Member {
    ProcessId process = ProcessId::none;
    EventRef maker;
    std::optional<WindowMemory> memory;
    // As an origin.
    std::uint64_t fences = 0;
    bool in_group_epoch = false;
    std::map<Rank, Epoch> locks;
    std::map<Rank, Accesses> fetching;  // are complete once their result has arrived
    std::map<Rank, Accesses> storing;
    // As a target.
    Accesses exposed;  // of group epochs that their origins have ended
    std::map<Manner, BoundsIndex<const Access*>> by_manner;
  };

  struct Window {
    std::vector<Member> members;
    std::unordered_map<std::uint64_t, Kept> kept;  // an access takes the place of an earlier one that is just like it
    std::size_t next_sweep = 0;
    std::size_t freed_by = 0;
  };

  static std::optional<WindowConflict::Sort> sort_of(const Manner& one, const Manner& other);
  Manner manner_of(const Call& call) const;

  void open(Window& window, const Communicator& comm);
  void synchronise(EventRef event, const Call& call, Window& window, const mpi::Membership& own);
  void complete(std::map<Rank, Accesses>& pending, Rank target, ThreadId thread);
  void access(const Machine& machine, EventRef event, const Call& call, Window& window, const mpi::Membership& own);
  void compare_with_those_of(const Machine& machine, const Member& target, const Access& added, const Manner& manner);
  void compare_through_overlaps(const Machine& machine, const Member& target, Access& added, const Manner& manner);
  void compare(const Machine& machine, const Access& earlier, const Access& later, WindowConflict conflict);
  bool may_be_ordered_by_value(const Machine& machine, const Access& earlier, const Access& later,
                               WindowConflict conflict);
  void note_look(Access& read, ProcessId target, const Call& call, const Manner& manner);
  void note_signals_of(const Member& target, const Access& added, const Manner& manner);
  bool is_wait(EventRef read, const Call& call);
  static bool are_synchronised(const Access& earlier, const Access& later);
  void forget_completed(Window& window, const Communicator& comm);

  const Trace& trace_;
  HappensBefore& order_;
  Sites unforeseen_;
  ValueSignals signals_;
  std::map<std::pair<ThreadId, std::uint64_t>, bool> waiting_sites_;
  std::map<std::tuple<std::uint64_t, std::uint64_t, std::size_t, std::size_t>,
           std::pair<WindowConflict, ValueSignals::Places>>
      awaiting_signal_;                         // by sites and origins
  std::vector<std::uint32_t> exclusive_locks_;  // that each process holds
  std::map<CommId, Window> windows_;
  OverlappingWindows overlapping_;
  std::map<EventRef, std::pair<const Window*, std::size_t>> by_maker_;  // with the maker's rank
  std::map<std::pair<ProcessId, Handle>, std::shared_ptr<Access>> by_request_;
  std::set<ProcessId> syncing_;  // have called MPI_Win_sync under their present locks, which is logged only once
  std::map<EventRef, std::shared_ptr<const Makers>> made_;  // by each member's call, until the window is first used
  std::set<std::tuple<std::uint64_t, std::uint64_t, std::size_t, WindowConflict::Sort>> reported_;
  std::set<std::pair<std::uint64_t, ProcessId>> strayed_;
};

}  // namespace mpirewind
