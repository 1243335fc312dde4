// What a Diagnosis can say went wrong, as facts without words. Each family of causes has its sentences in one file of
// tools/report/wording/. The structs are plain aggregates, so that a replay can hand them to its parent process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "models/defects.hpp"
#include "models/faults/fault.hpp"
#include "models/resources.hpp"
#include "models/transport.hpp"
#include "replay/diagnosis/buffer_causes.hpp"
#include "replay/diagnosis/rule.hpp"
#include "sim/mpi/machine.hpp"
#include "sim/mpi/waits.hpp"
#include "sim/program/growth/allocations.hpp"

namespace mpirewind {

// Hangs and crashes

struct ThreadInCall {
  ProcessId process = ProcessId::none;
  Function function = Function::Other;
};

enum class Remedy : std::uint8_t {
  receive_first,
  send_first,
  match_envelopes,
  order_collectives,
  finish_message_first,
  post_first,
  complete_first,
  order_locks,
  release_lock,
  match_leaders,
  compare_with_finalized,
  mark_partitions,
  complete_generalised,
};

// The threads wait for each other, or for culprits that have reached MPI_Finalize.
struct Deadlock {
  enum class Need : std::uint8_t { other, receive, send, finalized };

  std::vector<ThreadInCall> waiting;
  Need need = Need::other;
  Duration quiet{};  // for how long none of them had finished a call
  Remedy remedy = Remedy::send_first;
  std::vector<ProcessId> lock_holders;
};

struct IdleOutsideMpi {
  std::vector<ThreadInCall> waiting;  // for the culprits
  Duration quiet{};
};

// Something that a stuck call may wait for, and that the model does not have in full.
struct HiddenNeed {
  enum class What : std::uint8_t {
    own_reduction,
    window,
    polled_value,
    given_up_poll,
    file_system,
    launcher,
    callbacks,
    no_call,
    cancelled_send,
    missing_calls,
    unmodelled_calls,
    threads,
    cancelled_receive,
    failed_call,
  };

  What what = What::launcher;
  EventRef call;
  ProcessId process = ProcessId::none;
};

// No call is missing, and still these do not return.
struct StuckCalls {
  std::vector<ThreadInCall> waiting;
  Duration quiet{};
  std::optional<HiddenNeed> hidden;  // without one, the library is at fault
  std::optional<Bytes> finished;     // the largest send on the same path, if the stuck one is larger
  Bytes stuck;
};

enum class Death : std::uint8_t { abort_call, signal, vanishing, rejection, exit_inside, exit_outside };

struct Crash {
  Death death = Death::signal;
  std::optional<OpenObjects> open;  // if all calls are known, and were in order
  bool may_be_secondary = false;    // once one process is dead, libraries end the others in this way
};

using HangCause = std::variant<Deadlock, IdleOutsideMpi, StuckCalls, Crash>;

// Calls that do not fit each other

// The first two of the diagnosis's calls.
struct Truncation {
  Bytes sent;
  Bytes room;
};

struct TypeMismatch {
  TypeId sent = TypeId::none;
  TypeId expected = TypeId::none;
  bool is_loose = false;  // see TypeFit
};

struct Unreceived {
  std::uint64_t messages = 0;
  std::vector<ProcessId> receivers;
};

struct CommunicatorName {
  EventRef maker;  // no thread for a predefined one
  bool is_self = false;
};

// Members of a collective that agree with each other.
struct Faction {
  std::vector<EventRef> calls;
  std::optional<std::int64_t> value;  // the root's rank, or the size in bytes, if that is what differs
};

struct FactionsDiffer {
  Faction odd;
  Faction usual;
};

struct BlocksDiffer {
  Bytes sent;
  Bytes expected;
};

// The first call's group lists the member that makes the last call, which passes another.
struct GroupsDiffer {};

struct EdgeDiffers {
  std::uint32_t source = 0;
  std::uint32_t destination = 0;
};

// On an intercommunicator.
struct RootsDiffer {
  std::vector<ProcessId> roots;  // those that pass MPI_ROOT
  bool all_entered = false;
};

// The absent ones reached MPI_Finalize.
struct MembersAbsent {
  std::vector<ProcessId> present;
  std::vector<ProcessId> absent;
};

struct CollectiveMismatch {
  Disagreement about = Disagreement::operation;
  Function function = Function::Other;
  CommunicatorName comm;
  std::uint64_t ordinal = 0;  // among the collectives on it
  bool stops = true;          // MPI does not say how the members go on
  std::variant<FactionsDiffer, BlocksDiffer, GroupsDiffer, EdgeDiffers, RootsDiffer, MembersAbsent> difference;
};

// Its calls are the send, the probe, and the poll that ends the round.
struct CrossedMessage {
  bool is_early = false;  // see Crossing
};

using MisfitCause = std::variant<Truncation, TypeMismatch, Unreceived, CollectiveMismatch, CrossedMessage>;

// Broken rules

// One rule, at one line.
struct BrokenAtSite {
  std::vector<BrokenRule> cases;
  bool may_yet_be_kept = false;  // by the callbacks of an MPI_Finalize that has yet to return
};

struct EarlyReadySend {
  EventRef receive;
  bool surely = false;
};

// Two threads of a process made collective calls on one communicator, window or file, one after the other. Whether the
// program keeps them in that order is not in the trace.
struct ThreadsTakeTurns {
  EventRef earlier;
  EventRef later;
};

using RuleCause = std::variant<BrokenAtSite, EarlyReadySend, ThreadsTakeTurns>;

// Arguments

// The ranks that a call may name: in an intercommunicator, those of the other group.
struct PeerGroup {
  std::uint32_t size = 0;
  bool remote = false;
};

// The comments say what InvalidArgument's `value` is.
enum class Flaw : std::uint8_t {
  null_handle,   // the Object
  stale_handle,  // likewise
  predefined_communicator,
  rank,  // the rank, as for the next two
  root,
  edge,
  negative_tag,  // the tag, as for the next
  high_tag,
  negative_count,  // the count
  stale_type,      // the TypeId
  uncommitted_type,
  in_place_across,
  in_place_beside_root,
  null_operator,
  own_operator,
  one_sided_operator,
  fetching_operator,
  negative_size,
  null_memory,
  assertion,  // the bits of those that do not fit
  foreign_member,
  large_grid,  // its dimensions
  null_buffer,
  large_write,
  large_read,
  wrapped_displacement,  // the displacement, as for the next two
  negative_displacement,
  negative_offset,
  overlapping_blocks,  // the member whose block overlaps that at `position`
  refused,             // the library says so, and the trace does not show why
};

struct InvalidArgument {
  Flaw flaw = Flaw::refused;
  ErrorClass error = ErrorClass::argument;  // by which libraries report it
  std::int64_t value = 0;
  std::optional<std::size_t> position;  // in an array
  std::optional<PeerGroup> peers;
  std::int64_t tag_bound = 0;
};

// A tag that the recorded library took and another would not.
struct HighTag {
  std::int64_t tag = 0;
  std::int64_t bound = 0;
  std::optional<std::string> library;  // its title; nothing for the least bound that MPI allows
  bool bound_was_asked_for = false;
};

struct BadSpawnCounts {
  std::vector<std::size_t> entries;
  std::uint64_t error_codes = 0;
};

struct ErrorCodesOverrun {
  std::uint64_t error_codes = 0;
};

struct OutsideWindow {
  ProcessId target = ProcessId::none;
  std::int64_t low = 0;  // the bytes that the access reaches
  std::int64_t high = 0;
  std::int64_t size = 0;
};

// A count or a displacement of a call that takes ints.
struct IntOverflow {
  bool is_displacement = false;
  double value = 0;
  Bytes from;  // the size of the call's largest message at which it no longer fits
};

using ArgumentCause =
    std::variant<InvalidArgument, HighTag, BadSpawnCounts, ErrorCodesOverrun, OutsideWindow, IntOverflow>;

// Resources and known defects

// One library's ceiling for one resource.
struct Limit {
  enum class Source : std::uint8_t { model, this_run, injected_fault };

  std::string library;  // its title
  Resource resource = Resource::communicators;
  std::uint64_t amount = 0;
  Source source = Source::model;
  std::string model_source;
};

struct Exhaustion {
  Limit limit;
  std::vector<ProcessId> processes;  // whose resource it is, if it is a process's
  std::optional<std::string> node;   // if it is a node's, and there are several
  std::optional<EventRef> call;      // nothing as the job starts
  std::uint64_t needed = 0;
  Holdings costly;
  Holding dearest = Holding::communicator;
  std::optional<EventRef> acquirer;  // of most of those, if the process holds them
  bool retained = false;             // it made requests, which keep communicators that were freed
};

// Of the buffer for MPI_Bsend.
struct BufferUse {
  EventRef send;
  EventRef attach;  // no thread if nothing is attached
  Bytes room;
  Bytes needed;
  std::size_t messages = 0;  // this one included
};

struct BufferOverflow {
  BufferUse first;
  Bytes overhead;
  std::optional<std::string> library;  // that keeps them; nothing if MPI merely allows it
  bool only_if_late = false;
};

struct LeakInCycles {
  LoopSource loop;
  std::size_t cycles = 0;   // of the loop
  std::size_t growing = 0;  // those that added to it
  Holdings kept;
  Teardown teardown = Teardown::none;
  EventRef released;  // by the teardown
  bool run_finished = false;
  bool in_main_loop = false;
};

struct LeakedObjects {
  Holding holding = Holding::communicator;  // that of the calls named
  Holdings total;
  std::optional<Holdings> each;  // if all processes leak as many
  bool retains = false;          // requests keep communicators that were freed
  std::optional<LeakInCycles> growth;
};

// Memory or descriptors that were measured to rise with the cycles, whatever takes them.
struct RisingUsage {
  Resource resource = Resource::memory;
  LoopSource loop;
  double rate = 0;  // in each cycle, in the first of the culprits
  std::uint64_t from_cycle = 0;
  std::uint64_t to_cycle = 0;
  bool is_located = false;  // between the two calls named, or within the line of the only one
  std::optional<Limit> limit;
  std::size_t sharers = 0;  // the processes on the node, if the limit is the node's
};

// The rank counts for which a diagnosis says whether they meet a defect too.
inline constexpr std::uint32_t rank_counts_listed = 16;

// A KnownDefectMet among the remarks says which.
struct DefectTriggered {
  struct AlgorithmChoice {
    std::uint32_t ranks = 0;
    Algorithm algorithm{};
    std::uint32_t spared_ranks = 0;  // 0 if no count is
    Algorithm spared_algorithm{};
    std::vector<std::uint32_t> struck;
  };

  std::string library;
  bool stands_in = false;  // for the recorded library, which has no model
  std::optional<Bytes> overrun;
  std::optional<AlgorithmChoice> choice;
};

using ResourceCause = std::variant<Exhaustion, BufferOverflow, LeakedObjects, RisingUsage, DefectTriggered>;

// Injected faults

struct ProcessStruck {
  FaultKind fault{};
  EventRef call;
  bool inside = false;
  Duration time{};
  std::string node;  // that is lost
};

// The real job was ended after a fault, by its launcher, an error handler or the program, and did not hang.
struct CleanAbort {
  FaultKind fault{};
  Death death = Death::vanishing;
};

struct MessageHeldUp {
  FaultKind fault{};
  ProcessId from = ProcessId::none;
  ProcessId to = ProcessId::none;
  Bytes size;
  EventRef send;
  Transport transport{};
  bool only_shared_memory = false;  // the fault strikes nothing else
};

using FaultCause = std::variant<ProcessStruck, CleanAbort, MessageHeldUp>;

using Cause = std::variant<HangCause, MisfitCause, RuleCause, ArgumentCause, ResourceCause, FaultCause, BufferCause>;

}  // namespace mpirewind
