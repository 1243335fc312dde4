// What an analysis found: the rule that was broken, and the calls that broke it. It holds facts and no sentences.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "replay/diagnosis/measures.hpp"
#include "replay/diagnosis/remarks.hpp"
#include "replay/diagnosis/reproduction.hpp"

namespace mpirewind {

// One process's part in a diagnosis.
struct InvolvedCall {
  enum class Relation : std::uint8_t {
    at,
    before,
    after,
    idle_after,
    awaited,      // it started a request that the call listed before it waits for
    also_polled,  // by the loop of the call listed before it
  };

  // What an MPI_Start started.
  struct Started {
    bool sends = false;
    ProcessId peer = ProcessId::none;
    Tag tag = Tag::none;
  };

  ProcessId process = ProcessId::none;
  EventRef event;       // no thread if the process made no call
  bool victim = false;  // it merely waits for the culprits
  Relation relation = Relation::at;
  std::vector<ProcessId> waits_for;  // for a wide collective, only the first few that are missing
  bool waits_for_any = false;
  std::optional<Started> started;
};

// What was held at the end of each recorded cycle.
struct UsageByCycle {
  std::variant<Resource, Holding> of;
  std::vector<std::uint64_t> amounts;
  std::optional<std::uint64_t> ceiling;
};

struct LimitReached {
  Limit limit;
  std::uint64_t cycle = 0;
};

struct Diagnosis {
  Program program;  // whose calls it names
  Kind kind = Kind::deadlock;
  Severity severity = Severity::error;
  Evidence evidence = Evidence::observed;
  Blame blame = Blame::application;
  Cause cause;
  Basis basis;
  std::vector<ProcessId> culprits;
  std::vector<InvolvedCall> calls;  // the culprits' first
  std::vector<Remark> remarks;
  std::vector<Diagnosis> consequences;  // that it has taken the place of

  std::vector<Threshold> thresholds;
  std::vector<Island> islands;
  std::optional<Bytes> threshold;      // under the named library, or else the recorded one
  std::optional<std::uint64_t> cycle;  // in which it happens
  std::optional<std::uint64_t> first_failing_cycle;
  std::optional<UsageByCycle> usage;
  std::vector<LimitReached> failing_cycles;  // for each library

  std::string fault;  // the injected one that is to blame
  Story story;
  std::optional<Witness> witness;
  ForcedRunPlan plan;
  std::vector<std::uint64_t> route_rank;  // if a search has found it: see rank_of()
  std::string recording;                  // of the rerun that it was found in; empty for the checked trace

  const Trace& trace() const { return program.trace(); }
  InvolvedCall& add_call(EventRef event, bool victim = false);
  // Adds the call, and its process to the culprits.
  void add_culprit(EventRef event);
  void fail_in_cycle(std::optional<std::uint64_t> number) { cycle = first_failing_cycle = number; }
  // A prediction from a run of this fidelity, which is not a guess.
  void grade(Fidelity fidelity);
  void make_possible(Basis why);
};

template <typename Wanted, typename Variant>
inline constexpr bool is_alternative = false;
template <typename Wanted, typename... Alternatives>
inline constexpr bool is_alternative<Wanted, std::variant<Alternatives...>> = (std::is_same_v<Wanted, Alternatives> ||
                                                                               ...);

template <typename... Wanted>
bool is_one_of(const auto& variant) {
  return (std::holds_alternative<Wanted>(variant) || ...);
}

// Null if the cause is of another type.
template <typename Wanted>
const Wanted* cause_as(const Diagnosis& diagnosis) {
  return std::visit(
      []<typename Family>(const Family& family) -> const Wanted* {
        if constexpr (is_alternative<Wanted, Family>) return std::get_if<Wanted>(&family);
        return nullptr;
      },
      diagnosis.cause);
}

template <typename Wanted>
Wanted* cause_as(Diagnosis& diagnosis) {
  // NOLINTNEXTLINE(*-const-cast): it is not const
  return const_cast<Wanted*>(cause_as<Wanted>(std::as_const(diagnosis)));
}

// In ascending order, each once.
std::vector<ProcessId> processes_of(const Trace& trace, const std::vector<ThreadId>& threads);
std::vector<ProcessId> processes_of(const Trace& trace, const std::vector<EventRef>& events);
CommunicatorName name_in(const Machine& machine, ProcessId process, CommId comm);

// The place_key() of each call that is no victim's.
std::set<std::string> places_at_fault(const Diagnosis& diagnosis);
std::string cause_key(const Diagnosis& diagnosis);
// Whether the places of one are all among those of another of its kind.
bool share_cause(const Diagnosis& one, const Diagnosis& other);
// By evidence, and then by severity.
bool is_stronger(const Diagnosis& one, const Diagnosis& other);

}  // namespace mpirewind
