// All that the analyses have to say about one trace, without words. tools/report/wording/ makes a Report of it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "replay/diagnosis/diagnosis.hpp"
#include "replay/diagnosis/time_profile.hpp"

namespace mpirewind {

// Why the absence of an error proves nothing. Any one bars a pass.
struct Doubt {
  enum class Why : std::uint8_t {
    // What the trace lacks
    gaps,
    record_ends_early,  // processes
    unmodelled_calls,
    fault_never_struck,  // count, its number among the trace's injections
    unknown_object,      // call
    unmatched_call,      // call
    changed_in_place,    // call
    // Why the recorded run ended
    still_progressing,
    still_computing,       // processes
    waits_for_unrecorded,  // call
    ended_too_soon,        // quiet
    exit_status,           // processes
    launcher_status,
    not_all_replayed,
    abort_not_seen,
    // Where another run leaves what the trace shows
    guessed_continuation,
    recording_ends,  // processes
    unknown_continuation,
    message_never_arrives,  // call
    seldom_acquired,        // call
    branch_not_run,         // count, its line in the main loop's file
    descriptor_not_closed,  // likewise
    descriptors_rose,       // processes
    tags_collide,           // call; count, the cycle
    tag_falls,              // likewise
    // What was not tried
    unexplained_failures,  // count
    search_incomplete,
    baseline_unfinished,
    threads_kept_their_order,
    replay_interrupted,
    reruns_interrupted,
    fault_sites_untried,  // count
    faults_left_out,      // count
  };

  Program program;
  Why why = Why::gaps;  // its comment names the fields that it uses
  std::vector<ProcessId> processes;
  EventRef call;
  Duration quiet{};
  std::size_t count = 0;
  bool under_faults = false;
};

// A rerun that ended badly and shows no cause. It bars a pass too.
struct FailedRerun {
  std::string recording;
  std::optional<int> status;  // if it ended by itself
  Story story;
};

// Facts that belong to no diagnosis.

struct LastSeen {
  EventRef call;
  bool inside = false;
  std::vector<ProcessId> processes;
};

struct LibraryNote {
  std::string text;  // from its model
};

// It would not return under this library, but did when recorded.
struct ForcedToReturn {
  std::string library;
  EventRef call;
};

struct HangsIfLarger {
  Diagnosis hang;
};

struct NoFaultDrawn {};

struct FaultFate {
  enum class Silence : std::uint8_t {
    before_cycle,
    before_time,
    few_calls,
    few_calls_of_rank,
    few_messages,
    no_work,
    no_crossing
  };

  std::string spec;
  std::optional<Duration> fired;
  std::optional<std::uint64_t> count;  // the messages that it struck, or else what there were too few of
  Silence silence = Silence::no_work;  // unless it fired
};

struct FaultFates {
  std::vector<FaultFate> all;
};

struct Lateness {
  Duration late_by{};
  Duration without_faults{};
};

struct FaultSample {
  std::string library;
  std::map<Course, std::uint64_t> runs;
  std::optional<Lateness> latest;
  std::vector<std::string> never_fired;
};

// The runs of the real program with faults that were taken from its first run.
struct FaultTrials {
  enum class End : std::uint8_t { finishes, aborts, fails, unknown };

  struct Trial {
    std::vector<std::string> faults;
    std::string place;  // that was aimed at, as place_key() gives it
    End end = End::unknown;
  };

  std::vector<Trial> all;
};

struct OnlySimulated {
  std::string fault;
  std::string why;
};

struct NoCycles {};

// What the recorded cycles come to if they go on.
struct CycleOutlook {
  struct Failure {
    std::string library;
    std::uint64_t cycle = 0;
    Limit limit;
    std::optional<std::string> workaround;  // if a known defect is the cause
  };

  Program program;
  std::uint64_t cycles = 0;
  LoopSource loop;
  EventRef start;
  std::size_t period = 1;
  std::optional<Holdings> added;  // in each period; nothing if they are balanced
  std::vector<Failure> failures;
};

struct LeadsLeft {
  std::size_t count = 0;
  std::optional<Duration> allowed;  // if time ran out, and not the number of reruns
};

// Where a buffer conflict would not have been found.
struct UncheckedBuffers {
  enum class Why : std::uint8_t { not_asked, unreadable, irregular, sampled, unplaced, signalled, other_orders };

  Program program;
  Why why = Why::not_asked;
  EventRef call;
  EventRef other;
};

// The first argument that would overflow if messages grew further.
struct FirstIntOverflow {
  EventRef call;
  IntOverflow overflow;
};

// Of a steady loop, by a replay.
struct SkippedCycles {
  std::uint64_t count = 0;
};

using Note = std::variant<LastSeen, LibraryNote, ForcedToReturn, HangsIfLarger, NoFaultDrawn, FaultFates, Lateness,
                          FaultSample, FaultTrials, OnlySimulated, NoCycles, CycleOutlook, MeasuredGrowth,
                          ThreadsTakeTurns, LeadsLeft, UncheckedBuffers, FirstIntOverflow, SkippedCycles>;

// What was and was not searched.
struct Coverage {
  // What the trace as a whole does not show.
  enum class Unknown : std::uint8_t { branches, hidden_choices, unmodelled_calls, after_the_end };

  struct Shortfall {
    enum class Bound : std::uint8_t { budget, time_limit, interruption };

    std::size_t searched = 0;
    std::size_t stretches = 0;
    Bound bound = Bound::budget;
  };

  // Runs under random priorities, after a shortfall.
  struct Sample {
    std::uint64_t runs = 0;
    std::vector<double> miss_chances;  // at most, for a failure of depth 1, 2 and so on
  };

  std::uint64_t schedules = 0;
  std::uint64_t steps = 0;
  std::uint64_t baseline_steps = 0;  // of those; they are not counted against the budget
  std::uint64_t reruns = 0;          // of the real program
  std::uint64_t refuted = 0;         // diagnoses that the real program refuted
  bool searched = false;             // false if the recorded run is not whole
  std::optional<Shortfall> shortfall;
  std::optional<Sample> sample;
  std::set<std::string> places;      // the call sites with a freedom, as place_key() gives them
  std::set<std::string> unsearched;  // those that the shortfall left open
  std::set<BranchName> leads;        // branches whose continuation no trace holds
  std::vector<Unknown> unknowns;
  bool assumes_same_calls = false;  // the real program might react to some answer that does no harm here
  bool samples_faults = false;

  bool has_every_order() const { return searched && !shortfall && leads.empty() && unknowns.empty(); }
  bool is_complete() const { return has_every_order() && !samples_faults; }
};

struct Assessment {
  Program program;  // that was run
  std::vector<Diagnosis> diagnoses;
  std::vector<Doubt> doubts;
  std::vector<FailedRerun> failed_reruns;
  std::vector<Note> notes;
  std::optional<ReplaySummary> replay;
  std::optional<Coverage> search;
  std::optional<TimeProfile> simulated_time;  // of a replay that finished

  void add(Diagnosis diagnosis) { diagnoses.push_back(std::move(diagnosis)); }
  Doubt& doubt(Doubt::Why why, std::vector<ProcessId> processes = {}, EventRef call = {}) {
    return doubts.emplace_back(Doubt{program, why, std::move(processes), call});
  }
};

inline Verdict verdict_of(const Assessment& assessment) {
  return verdict_of(assessment.diagnoses, !assessment.doubts.empty() || !assessment.failed_reruns.empty());
}

}  // namespace mpirewind
