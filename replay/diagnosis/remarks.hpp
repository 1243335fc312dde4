// What a Diagnosis says beside its cause. tools/report/wording/remarks.cpp has the sentences.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "replay/diagnosis/causes.hpp"
#include "sim/mpi/waits.hpp"
#include "sim/program/growth/allocations.hpp"

namespace mpirewind {

// Why the evidence is what it is, where that is not plain from the cause.

enum class Grounds : std::uint8_t {
  of_the_cause,
  same_calls,     // the program makes the same calls after seeing another order
  model,          // no call can complete under it
  allowed_match,  // and everything that a rank saw before is as recorded
  allowed_wait,   // the recorded library did not wait here
  lock_order,
  thread_order,
  forced_run,
  still_running,      // so a pause may yet end
  unknown_loop,       // a loop that rereads a window may be counted, and wait for nothing
  unseen_thread,      // may yet complete a generalised request
  written_in_place,   // by the program, or for MPI by a peer
  no_signal,          // a value in a window may order two accesses, though none looks like a flag
  no_time_to_signal,  // likewise, though the recorded times leave no room for that
};

// The recorded run got past because this send was buffered, or this collective let a member go.
struct GotPast {
  EventRef call;
  bool is_collective = false;
  Bytes size;
  std::optional<std::string> library;  // that would not buffer it; nothing if MPI merely allows that
};

struct CyclesGoOn {
  std::uint64_t recorded = 0;
  LoopSource loop;
};

// What keeps a hang from being proven.
struct WayOn {
  enum class By : std::uint8_t { gap, death, computing, polling, being_outside, other_thread, call };

  By by = By::gap;
  ProcessId process = ProcessId::none;
  EventRef call;
};

using Basis = std::variant<Grounds, Caveat, GotPast, CyclesGoOn, WayOn>;

// Further facts about one diagnosis.

struct LockHeld {
  EventRef lock;
};

struct CancelInTheWay {
  EventRef cancel;
  EventRef send;
  bool of_receive = false;  // it took back the receive that fits; otherwise it failed to take back the send
};

// The failure needs the other outcome of a cancel, about which the program does not ask.
struct CancelRace {
  EventRef cancel;
};

// The failure needs another order of threads.
struct ThreadsRace {};

// In MPI_Intercomm_create.
struct LeaderLooksFor {
  EventRef call;
  ProcessId other = ProcessId::none;
};

struct TakenByWildcard {
  EventRef wildcard;
  ProcessId sender = ProcessId::none;
};

// A message that misses a receive by one field of its envelope.
struct NearMiss {
  EventRef send;
  ProcessId receiver = ProcessId::none;
  std::variant<std::pair<Tag, Tag>, std::pair<CommunicatorName, CommunicatorName>, ProcessId> sent_and_wanted;
};

struct OnCommunicator {
  EventRef call;
  CommunicatorName comm;
};

struct WhereRanksParted {};
struct CarriesNoData {};
struct StartallOrder {};

struct HelperThread {
  ProcessId process = ProcessId::none;
};

// A replay in SMPI under this ends in the calls that the recording hung in.
struct MatchingFault {
  std::string spec;
};

struct MatchingEagerLimit {
  std::string library;
  std::string transport;
  std::string setting;
  Bytes size;
};

struct MatchingModel {
  std::string library;               // the recorded one
  std::optional<Bytes> eager_limit;  // with which it matches instead
  bool portable = false;             // likewise
};

struct WithoutFaults {
  bool happens = false;
};

// The real program was struck on its way here. It may have been in another recording, so all is given by name.
struct AfterFault {
  std::string fault;
  std::string process;
  std::string failed;  // the place_key() of the call, if the fault made one fail
};

struct KnownDefectMet {
  std::string library;
  KnownDefect defect;
  bool surely = true;
};

struct BalancedCycles {
  std::optional<std::uint64_t> before_crash;
};

// What was sampled in a process beside the model's figures, for one cycle.
struct MeasuredGrowth {
  struct Rates {
    double descriptors = 0;
    double resident_bytes = 0;
  };

  std::string process;  // as Trace::name_of() gives it
  std::uint64_t from_cycle = 0;
  std::uint64_t to_cycle = 0;
  Rates measured;
  std::string library;
  Rates modelled;
};

// The cycles between which a forecast from uneven growth lies.
struct FailsWithin {
  std::uint64_t earliest = 0;
  std::optional<std::uint64_t> latest;  // nothing if the growth may stop
};

// The faulty call is made by a library between the program and MPI.
struct InDependency {
  EventRef call;
  bool may_follow_arguments = false;  // that the program passed, which no trace holds
};

struct MayBeBounded {
  Bound by = Bound::cache;
};

// The loop whose cycles a diagnosis counts.
struct CountedIn {
  LoopSource loop;
};

// A cycle need not be one of the program's steps.
struct UnseenPasses {
  PassCount passes;
  std::size_t recorded_cycles = 0;
};

// Why the real program has neither confirmed nor refuted something.
struct Unsettled {
  enum class Reason : std::uint8_t {
    no_rerun_left,
    failed_otherwise,
    cannot_force,
    left_witness,
    cut_off,
    was_ended,
    tolerated,
    never_struck,
    exited
  };

  Reason reason = Reason::no_rerun_left;
  int status = 0;
};

using Remark = std::variant<LockHeld, CancelInTheWay, CancelRace, ThreadsRace, LeaderLooksFor, TakenByWildcard,
                            NearMiss, OnCommunicator, WhereRanksParted, CarriesNoData, StartallOrder, ThreadsTakeTurns,
                            HelperThread, MatchingFault, MatchingEagerLimit, MatchingModel, WithoutFaults, AfterFault,
                            KnownDefectMet, BalancedCycles, MeasuredGrowth, FailsWithin, MayBeBounded, InDependency,
                            CountedIn, UnseenPasses, Unsettled>;

}  // namespace mpirewind
