// A Diagnosis in words. It stands without its trace, so that reports can be merged and rendered anywhere.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "replay/diagnosis/kinds.hpp"
#include "replay/diagnosis/measures.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

// One process's part in a finding.
struct Site {
  std::string process;  // as Trace::name_of() gives it
  std::string call;     // such as "MPI_Send"; empty if the process made none
  std::string text;     // the call with its arguments, or what the process does instead, such as "after MPI_Recv"
  Stack stack;
  EventRef event;
  bool victim = false;                 // it merely waits for the culprits
  std::vector<std::string> waits_for;  // processes; for a wide collective, only the first few that are missing
  bool waits_for_any = false;          // one of them would do
};

// How a resource grows with the cycles of the run's main loop.
struct Growth {
  std::string resource;
  std::vector<std::uint64_t> by_cycle;  // the amount held at the end of each recorded cycle
  std::optional<std::uint64_t> ceiling;
  bool in_bytes = false;
};

// Where one library gives out if the run's cycles go on.
struct FailingCycle {
  std::string library;  // its title
  std::uint64_t cycle = 0;
  std::string cause;  // such as "it has 2,046 communicator ids"
};

// Where `rerun` stops a finding's culprit before the decisive call.
struct StopPoint {
  std::string call;  // as format_call_number() gives it
  bool needs_witness = false;
  std::string trace;  // as the user would type it; empty until the report is published
};

struct Finding {
  Kind kind = Kind::deadlock;
  Severity severity = Severity::error;
  Evidence evidence = Evidence::observed;
  Blame blame = Blame::application;
  std::string summary;  // one line that makes sense alone
  std::string basis;    // why the evidence is what it is
  std::vector<std::string> culprits;
  std::vector<Site> sites;          // culprits first
  std::vector<std::string> notes;   // facts, a line each
  std::vector<std::string> advice;  // what to try next, a line each
  std::vector<Threshold> thresholds;
  std::vector<Island> islands;
  std::optional<Bytes> threshold;  // under the named library, or else the recorded one
  std::optional<Growth> growth;
  std::vector<FailingCycle> failing_cycles;
  std::optional<std::uint64_t> first_failing_cycle;
  std::string fault;                  // the injected one that is to blame
  std::vector<std::string> story;     // how the failing run differs from the recorded one, a step a line
  std::string witness_text;           // the content of the witness file; empty if there is none
  std::string witness;                // its path, once written
  std::string recording;              // of the rerun that its sites and witness belong to; empty for the checked trace
  std::string dependency;             // the library that makes the faulty call, unless the application is to blame
  bool may_follow_arguments = false;  // that the program passed to that library
  std::vector<std::uint64_t> route_rank;  // if a search has found it: of two with one cause, the lower is told
  std::optional<StopPoint> stop;          // if a recording holds that call
  std::optional<std::uint64_t> first_failing_ranks;  // these two are for an extrapolated trace
  std::optional<std::uint64_t> first_failing_size;
};

// Such as "MPI_Send@halo.c:41", for each site that is no victim's.
std::set<std::string> places_at_fault(const Finding& finding);

// The same for all findings of one cause, whichever ranks and schedules show it: the kind and the culprits' call sites.
std::string cause_of(const Finding& finding);

}  // namespace mpirewind
