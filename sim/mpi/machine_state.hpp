// The state of threads and processes inside the Machine, and what it reports about them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "sim/mpi/collective_rules.hpp"
#include "sim/mpi/match_queue.hpp"
#include "sim/mpi/pool.hpp"

namespace mpirewind {

enum class Phase : std::uint8_t {
  unborn,   // its job has not been spawned
  ready,    // run() will step it
  held,     // by the driver, before its next call
  gated,    // before its next call, until the other threads of its process have come as far as they had when recorded
  blocked,  // inside a call
  ended,    // past its last recorded call
  astray,   // it saw a result after which the trace does not say what it does
  dead,     // killed by the driver
};

// How far a run still is the recorded program's. It only gets worse.
enum class Fidelity : std::uint8_t {
  exact,    // every result that a process has seen is as recorded
  changed,  // some result or the order of threads differs, and we assume that the calls stay the same
  guessed,  // there is reason to think that the real program would have made other calls
};

// A send and a receive, or two members of a collective, that matched and do not fit.
struct Violation {
  enum class Kind : std::uint8_t { truncation, wrong_type, loose_type };

  Kind kind = Kind::truncation;
  Fidelity fidelity = Fidelity::exact;
  bool as_recorded = true;  // no match so far, this one included, differs from the recording's
  EventRef send;
  EventRef receive;
  Bytes sent;
  Bytes room;
  TypeId sent_type = TypeId::none;
  TypeId expected_type = TypeId::none;
  std::uint64_t sites = 0;  // a hash of both call sites; only the first violation of a kind there is kept
};

// Why a collective is broken.
struct Mismatch {
  CollectiveId collective = CollectiveId::none;
  Disagreement about = Disagreement::operation;
  std::uint32_t member = 0;  // two members that disagree, the sender first if it is about size
  std::uint32_t other = 0;
  Bytes sent;
  Bytes expected;
};

// A collective that went on although its members differ in an argument.
struct DifferingArgument {
  Disagreement about = Disagreement::in_place;
  CollectiveInstance collective;
};

// Why the real program might stop waiting where the machine's thread does not. A later one outweighs an earlier one.
enum class Caveat : std::uint8_t {
  none,
  poll,        // a poll succeeded when recorded, and it is only presumed to wait for the same if that fails
  cancel,      // its cancel could succeed instead, which it does not look at
  wildcard,    // the format does not show whether it would take another message or request
  blind_call,  // it comes after a call whose effect the model does not know
  unknown,     // there is reason to think that it does stop, or the model cannot tell what it waits for
};

// What a thread waits for: any one of several sets of operations, each of which must complete whole.
struct Wait {
  std::vector<std::vector<Operation>> alternatives;
  Caveat caveat = Caveat::none;

  void add(Caveat more) { caveat = std::max(caveat, more); }
  // Whether it lacks nothing, so that its call could return now.
  bool could_end() const {
    return alternatives.empty() || std::ranges::any_of(alternatives, &std::vector<Operation>::empty);
  }
};

// What a process has started or made and not yet finished with, counted.
struct OpenObjects {
  std::size_t messages = 0;  // that wait for it to receive them
  std::size_t requests = 0;
  std::size_t locks = 0;
  std::size_t epochs = 0;  // of post or start
  std::size_t windows = 0;
  std::size_t files = 0;
};

// What could reach an open wildcard before it is settled, however the rest of the run is ordered and buffered.
struct Outlook {
  bool known = false;  // false if that depends on how the program reacts, or lies too far ahead
  std::size_t messages = 0;
  std::vector<ProcessId> senders;
  std::uint64_t steps = 0;  // spent on finding out
};

// A result that differs from the recording, kept while later arguments follow it.
struct ChangedResult {
  Position result = 0;
  Position last_use = 0;
  Status actual;
};

struct ThreadState {
  Position position = 0;
  Duration horizon{};  // the recorded time up to which it has come: the start of its next call, or the end of this one
  ProcessId process = ProcessId::none;
  Phase phase = Phase::unborn;
  Fidelity fidelity = Fidelity::exact;
  bool inside = false;       // the call at `position` has been entered
  bool picking = false;      // it waits for an answer to a request question, and not for all of `awaited`
  bool blind = false;        // the model cannot tell what its latest call waits for
  bool was_blind = false;    // in any call that it has left
  bool failed_poll = false;  // it went on from a poll that had succeeded when recorded
  bool jumps_gate = false;
  bool touched = false;
  std::uint32_t missing = 0;  // of `awaited`
  std::optional<std::uint32_t> picked;
  std::vector<OperationId> awaited;
  std::vector<ChangedResult> changed_results;
  std::vector<std::pair<Position, OperationId>> left_open;  // by such polls, each with the wait that finishes it
  std::vector<Rivals> unstarted;                            // of the MPI_Startall that it is in

  std::uint32_t unstarted_count() const {
    std::uint32_t count = 0;
    for (const Rivals& rivals : unstarted) count += static_cast<std::uint32_t>(rivals.size());
    return count;
  }
};

struct Membership {
  CommId comm = CommId::none;
  std::uint32_t member = 0;
  std::uint64_t collectives = 0;  // entered so far
};

// A send or a receive with its handles resolved.
struct Transfer {
  Role role = Role::send;
  SendMode mode = SendMode::standard;
  bool internal = false;
  bool claims = false;  // a matched probe
  std::uint16_t turn = 0;
  Membership membership;
  Rank peer = Rank::none;
  Tag tag = Tag::none;
  TypeId type = TypeId::none;
  SiteId site = SiteId::none;
  Bytes recorded_size;
};

// What a request or message handle names. Both are none while a persistent request is inactive.
struct RequestSlot {
  OperationId operation = OperationId::none;
  OperationId second = OperationId::none;  // the receive of an MPI_Isendrecv
  bool persistent = false;
};

struct ProcessState {
  MatchQueue posted;
  MatchQueue unexpected;
  std::uint32_t undecided = 0;  // posted receives whose match is the driver's to choose
  bool threaded = false;
  bool unsure_cancel = false;
  Membership world;
  HandleTable<RequestSlot> requests;
  HandleTable<Membership> comms;  // all but the world
  HandleTable<Transfer> persistent;
  std::vector<OperationId> probes;
  std::set<std::pair<Duration, ThreadId>> horizons;  // if threaded: of those that have yet to go on
  std::set<CommId> comms_with_buffer;
  std::vector<std::pair<OperationId, CommId>> in_attached_buffer;  // each with its Machine::buffer_for()
};

}  // namespace mpirewind
