// Diagnoses the one-sided accesses of the recorded run, and of runs in which wildcards take other messages.
#include <algorithm>
#include <map>

#include "replay/analysis/analyses.hpp"
#include "replay/analysis/buffers/window_accesses.hpp"
#include "replay/confirm/forcing.hpp"
#include "sim/run/strategies/along_witness.hpp"
#include "sim/run/strategies/as_recorded.hpp"
#include "traces/census.hpp"
#include "traces/first_calls.hpp"
#include "traces/place.hpp"

namespace mpirewind {
namespace {

constexpr std::uint64_t default_reordering_steps = 5'000'000;

// One process sends only when no other can move, so all who can get by without its messages do. That is the order in
// which least is known of its accesses. The run ends where the program would make other calls.
class LateSender : public AlongWitness {
 public:
  explicit LateSender(ProcessId late) : late_(late) {}

  bool admit(Machine& machine, EventRef event) override {
    if (machine.fidelity() == Fidelity::guessed) return false;
    const Call& call = machine.program().call(event);
    const bool sends = call.send.tag != Tag::none || semantics(call.function).action == Action::start;
    if (!sends || machine.program().process_of(event.thread) != late_ || std::exchange(may_send_, false)) return true;
    held_.push_back(event.thread);
    return false;
  }

  bool unstick(Machine& machine) override {
    if (machine.fidelity() == Fidelity::guessed) return false;
    if (held_.empty()) return AlongWitness::unstick(machine);
    const auto picks_a_message = [](const Question& one) {
      return one.freedom <= Freedom::request && !one.was_cancelled();
    };
    if (answer_open_question(machine, picks_a_message)) return true;
    const ThreadId thread = held_.front();
    held_.erase(held_.begin());
    may_send_ = true;
    machine.resume(thread);
    return true;
  }

 private:
  ProcessId late_;
  std::vector<ThreadId> held_;
  bool may_send_ = false;
};

// One-sided accesses start in the order in which they did when they were recorded.
class AccessesInTime : public AsRecorded {
 public:
  bool admit(Machine& machine, EventRef event) override {
    if (semantics(machine.program().call(event).function).action != Action::window_access ||
        std::exchange(next_, {}) == event.thread)
      return true;
    held_.emplace(machine.program().trace()[event.thread].events.timing(event.position).end(), event.thread);
    return false;
  }

  bool unstick(Machine& machine) override {
    if (held_.empty()) return AsRecorded::unstick(machine);
    next_ = held_.extract(held_.begin()).value().second;
    machine.resume(*next_);
    return true;
  }

 private:
  std::set<std::pair<Duration, ThreadId>> held_;
  std::optional<ThreadId> next_;
};

// The call sites whose accesses may go where a wildcard's message or an index says, which no other order can foretell.
WindowAccesses::Sites sites_led_by_messages(const Trace& trace) {
  WindowAccesses::Sites led;
  for (std::size_t thread = 0; thread < trace.threads.size(); ++thread) {
    const Sequence& events = trace.threads[thread].events;
    std::map<std::uint64_t, std::pair<Rank, std::int64_t>> places;
    std::optional<std::set<Rank>> senders;  // that its latest choice brought
    for (Position position = 0; position < events.size(); ++position) {
      const Call& call = events.call(position);
      const Semantics& meaning = semantics(call.function);
      if (meaning.action == Action::window_access) {
        const std::pair place(call.send.peer, call.displacement);
        const bool varies = places.try_emplace(site_key(call), place).first->second != place;
        if (senders && (varies || senders->contains(call.send.peer))) led.emplace(as<ThreadId>(thread), site_key(call));
      } else if (is_wildcard(call.receive) || (asks_for_completion(meaning.action) && call.results != ListId::none)) {
        senders = {call.status.source};
        for (const Completion& one : trace.completions(call)) senders->insert(one.status.source);
      }
    }
  }
  return led;
}

class WindowConflictWatch : public Watch {
 public:
  explicit WindowConflictWatch(AnalysisInput& input)
      : accesses_(input.trace(), input.recorded.order(HappensBefore::Unit::process)) {
    input.recorded.observe(accesses_);
  }

  void diagnose(AnalysisInput& input, Assessment& assessment) override {
    using enum UncheckedBuffers::Why;
    RecordedRun& recorded = input.recorded;
    const Machine& machine = recorded.machine();
    if (recorded.has_holes()) return;
    add_strays(input.program, assessment);
    if (exists(accesses_.unplaced))
      assessment.notes.emplace_back(UncheckedBuffers{input.program, unplaced, accesses_.unplaced});
    const bool sees_order = recorded.sees_all_order() && machine.anomalies().mismatches().empty();
    std::erase_if(accesses_.conflicts,
                  [&](const WindowConflict& one) { return !sees_order && one.first.thread != one.second.thread; });
    for (Diagnosis& one : diagnoses_of(input.program, accesses_.conflicts)) assessment.add(std::move(one));
    if (sees_order) add_doubtful(input.program, accesses_.left_to_values(false), assessment);
    if (const std::vector<WindowConflict> pairs = accesses_.left_to_values(true); !pairs.empty()) {
      if (sees_order) compare_times(input.program, assessment);
      if (known_.empty())
        assessment.notes.emplace_back(UncheckedBuffers{input.program, signalled, pairs[0].first, pairs[0].second});
    }
    if (input.purpose == Purpose::check && sees_order && machine.finished() && has_choices(input.trace()))
      try_other_orders(input, assessment);
  }

 private:
  static bool has_choices(const Trace& trace) {
    const auto took_any = [](ThreadId /*thread*/, const Call& call) {
      return is_wildcard(call.receive) && call.outcome != Outcome::empty;
    };
    return (trace.census.wildcards && !first_calls_where(trace, took_any).empty()) ||
           calls_any(trace, [](const Semantics& meaning) { return meaning.quantifier != Quantifier::all; });
  }

  void add_strays(const Program& program, Assessment& assessment) const {
    std::map<std::string, Diagnosis> by_line;
    std::vector<WindowAccesses::Stray> strays = accesses_.strays;
    std::ranges::sort(strays, {}, &WindowAccesses::Stray::event);
    for (const auto& [event, target, low, high, size] : strays) {
      const Diagnosis first{
          .program = program, .kind = Kind::invalid_argument, .cause = OutsideWindow{target, low, high, size}};
      by_line.try_emplace(place_key(program.trace(), event), first).first->second.add_culprit(event);
    }
    for (auto& [line, diagnosis] : by_line) assessment.add(std::move(diagnosis));
  }

  void compare_times(const Program& program, Assessment& assessment) {
    AccessesInTime strategy;
    HappensBefore order(program.trace(), HappensBefore::Unit::process);
    WindowAccesses accesses(program.trace(), order);
    accesses.compares_times = true;
    run({program, strategy, LibraryBehaviour::buffers_all(), {&order, &accesses}});
    std::vector<WindowConflict> pairs = accesses.left_to_values(false);
    std::erase_if(pairs, [](const WindowConflict& one) { return !one.met_in_time; });
    add_doubtful(program, pairs, assessment);
  }

  void add_doubtful(const Program& program, const std::vector<WindowConflict>& pairs, Assessment& assessment) {
    for (Diagnosis& one : diagnoses_of(program, pairs)) {
      if (one.severity != Severity::error) continue;
      one.make_possible(cause_as<WindowConflict>(one)->met_in_time ? Grounds::no_time_to_signal : Grounds::no_signal);
      assessment.add(std::move(one));
    }
  }

  // One for each pair of lines.
  std::vector<Diagnosis> diagnoses_of(const Program& program, const std::vector<WindowConflict>& conflicts) {
    std::vector<Diagnosis> found;
    std::map<Lines, std::size_t> places;
    for (const WindowConflict& one : conflicts) {
      const Lines lines{one.sort, {place_key(program.trace(), one.first), place_key(program.trace(), one.second)}};
      if (known_.insert(lines).second) {
        const bool is_error = one.sort != WindowConflict::Sort::polled && one.sort != WindowConflict::Sort::operators;
        places.emplace(lines, found.size());
        found.push_back({program, Kind::buffer_conflict, is_error ? Severity::error : Severity::warning});
        found.back().cause = one;
        for (const EventRef event : {one.first, one.second}) found.back().add_culprit(event);
      }
      if (!places.contains(lines)) continue;
      Diagnosis& diagnosis = found[places[lines]];
      const std::set<ProcessId> named(diagnosis.culprits.begin(), diagnosis.culprits.end());
      for (const EventRef event : {one.first, one.second}) {
        if (!named.contains(program.process_of(event.thread))) diagnosis.add_culprit(event);
      }
    }
    for (Diagnosis& one : found) std::ranges::sort(one.culprits);
    return found;
  }

  void try_other_orders(AnalysisInput& input, Assessment& assessment) {
    const Trace& trace = input.trace();
    const SearchLimits& limits = input.request.search;
    const WindowAccesses::Sites led = sites_led_by_messages(trace);
    std::uint64_t steps = 0;
    for (std::size_t late = limits.shard; late < trace.processes.size(); late += limits.shards) {
      steps += input.recorded.machine().steps() + trace.threads.size() * trace.processes.size();
      if (steps > limits.budget.value_or(default_reordering_steps) || limits.is_out_of_time()) {
        assessment.notes.emplace_back(UncheckedBuffers{input.program, UncheckedBuffers::Why::other_orders});
        return;
      }
      LateSender strategy(as<ProcessId>(late));
      HappensBefore order(trace, HappensBefore::Unit::process);
      WindowAccesses accesses(trace, order, led);
      const RunOutcome outcome = run({input.program, strategy, LibraryBehaviour::buffers_all(), {&order, &accesses}});
      std::vector<Choice> choices = strategy.deviations();
      std::erase_if(choices, [](const Choice& one) { return one.freedom > Freedom::request; });
      if (choices.empty()) continue;
      for (Diagnosis& one : diagnoses_of(input.program, accesses.conflicts)) {
        if (one.severity != Severity::error) continue;
        one.basis = Grounds::allowed_match;
        one.grade(cause_as<WindowConflict>(one)->after_change ? Fidelity::changed : Fidelity::exact);
        one.story = story_of(input.program, choices, outcome.machine);
        one.plan = plan_failure(WitnessRun(input.program, input.setup, choices), one);
        assessment.add(std::move(one));
      }
    }
  }

  using Lines = std::pair<WindowConflict::Sort, std::set<std::string>>;

  WindowAccesses accesses_;
  std::set<Lines> known_;
};

// A trace of an earlier release or of another tool, or an extrapolated one, has no displacements.
class UnplacedAccesses : public Watch {
 public:
  void diagnose(AnalysisInput& input, Assessment& assessment) override {
    if (input.purpose == Purpose::check)
      assessment.notes.emplace_back(UncheckedBuffers{input.program, UncheckedBuffers::Why::unplaced});
  }
};

}  // namespace

std::unique_ptr<Watch> watch_window_conflicts(AnalysisInput& input) {
  const Trace& trace = input.trace();
  if (!calls_any(trace, [](const Semantics& meaning) { return meaning.action == Action::window_access; }))
    return nullptr;
  bool is_placed = false;
  for (const Thread& thread : trace.threads) {
    if (is_placed) break;
    thread.events.visit_distinct([&](const Call& call, Position /*chunk*/) {
      is_placed |= semantics(call.function).action == Action::window_access && call.displacement != no_displacement;
    });
  }
  if (!is_placed) return std::make_unique<UnplacedAccesses>();
  return std::make_unique<WindowConflictWatch>(input);
}

}  // namespace mpirewind
