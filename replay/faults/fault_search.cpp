// Replays the trace many times inside SMPI, each time with other draws from the faults' ranges and probabilities and
// with another ordering, and shrinks each new way of failing to the fewest faults that still lead to it.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "replay/analysis/analyses.hpp"
#include "replay/tasks/simulation.hpp"
#include "sim/program/hash.hpp"
#include "traces/error.hpp"

namespace mpirewind {
namespace {

// By default some ten seconds of replaying.
constexpr std::uint64_t fault_steps_default = 2'000'000;
constexpr std::uint64_t fault_runs_min = 3;
constexpr std::uint64_t fault_runs_default_max = 200;
constexpr std::size_t shrunk_findings_max = 16;

// A crash at each of a thousand calls is one way of failing, while the program's own troubles are told apart by site.
std::string way_of_failing(const Diagnosis& one) {
  if (one.fault.empty()) return cause_key(one);
  return fmt::format("{} {}", name_of(one.kind), name_of(parse_fault(one.fault).kind));
}

// Takes faults, and the seed, away from a failing scenario for as long as it fails in the same way.
class FaultShrinker {
 public:
  FaultShrinker(const ReplaySetup& setup, const Scenario& failing, std::string way)
      : setup_(&setup), way_(std::move(way)), seed_(failing.seed) {
    for (const Fault& fault : failing.faults) specs_.push_back(fault.spec);
  }

  Diagnosis shrink() {
    ensure((seed_ && fails(specs_, std::nullopt)) || fails(specs_, seed_), "a run fails again as it did before");
    for (std::size_t chunk = (specs_.size() + 1) / 2; chunk > 0; chunk = chunk == 1 ? 0 : (chunk + 1) / 2) {
      for (std::size_t first = 0; first < specs_.size();) {
        std::vector<FaultSpec> fewer = specs_;
        const auto begin = fewer.begin() + static_cast<std::ptrdiff_t>(first);
        fewer.erase(begin, begin + static_cast<std::ptrdiff_t>(std::min(chunk, fewer.size() - first)));
        if (!fails(fewer, seed_)) first += chunk;
      }
    }
    if (seed_) fails(specs_, std::nullopt);
    for (const FaultSpec& spec : specs_) found_.story.faults.push_back(spec.text());
    found_.story.seed = seed_;
    return found_;
  }

 private:
  // If so, that is the scenario from now on.
  bool fails(const std::vector<FaultSpec>& specs, std::optional<std::uint64_t> seed) {
    Scenario scenario = scenario_with(*setup_, specs, seed);
    scenario.gives_witness = true;
    const Assessment outcome = Simulation(*setup_, scenario).result().assessment;
    const auto same = std::ranges::find(outcome.diagnoses, way_, way_of_failing);
    if (same == outcome.diagnoses.end()) return false;
    found_ = *same;
    specs_ = specs;
    seed_ = seed;
    return true;
  }

  const ReplaySetup* setup_;
  std::string way_;
  std::vector<FaultSpec> specs_;
  std::optional<std::uint64_t> seed_;
  Diagnosis found_;
};

class FaultSearch {
 public:
  FaultSearch(const AnalysisInput& input, Assessment& assessment)
      : limits_(&input.request.search),
        assessment_(&assessment),
        specs_(fault_specs_of(input.request.what_if)),
        setup_(input.program, input.request.what_if),
        has_chance_(std::ranges::any_of(specs_, leaves_to_chance)),
        sample_{setup_.models.chosen.title} {
    for (const Diagnosis& known : assessment.diagnoses) ways_.insert(way_of_failing(known));
  }

  void run() {
    const std::uint64_t planned = runs_planned();
    std::deque<Simulation> under_way;
    std::uint64_t next = limits_->shard;
    while (next < planned || !under_way.empty()) {
      for (; next < planned && under_way.size() < limits_->jobs; next += limits_->shards)
        under_way.emplace_back(setup_, scenario_of(next));
      take_in(under_way.front().scenario(), under_way.front().result().assessment);
      under_way.pop_front();
      if (!may_go_on(static_cast<double>(runs_ * limits_->shards) / static_cast<double>(planned))) break;
    }
    sum_up();
  }

 private:
  bool has_one_run() const { return !has_chance_ && !setup_.program.reacts(); }
  std::uint64_t calls() const { return std::max<std::uint64_t>(setup_.program.trace().census.calls, 1); }

  std::uint64_t runs_planned() const {
    if (has_one_run()) return 1;
    if (limits_->budget) return std::max<std::uint64_t>(*limits_->budget / calls(), 1) * limits_->shards;
    return std::clamp(fault_steps_default / calls(), fault_runs_min, fault_runs_default_max) * limits_->shards;
  }

  Scenario scenario_of(std::uint64_t run) const {
    // Short enough to type.
    const std::uint64_t seed = hash_of(setup_.models.what_if.seed.value_or(0), run) % 1'000'000'000;
    Scenario drawn = scenario_with(setup_, specs_, seed);
    std::vector<FaultSpec> definite;
    for (const Fault& fault : drawn.faults) definite.push_back(fault.spec);
    // In every other run simulated time alone orders the messages, which is how a fault changes their order.
    const bool needs_seed = run % 2 == 1 || std::ranges::any_of(definite, leaves_to_chance);
    return scenario_with(setup_, definite, needs_seed ? std::optional(seed) : std::nullopt);
  }

  bool may_go_on(double share) const {
    if (limits_->time_limit && std::chrono::steady_clock::now() - began_ >= *limits_->time_limit) return false;
    return !limits_->progress || limits_->progress(share);
  }

  void take_in(const Scenario& scenario, const Assessment& outcome) {
    ++runs_;
    const Course course =
        outcome.replay->course.value_or(outcome.diagnoses.empty() ? Course::finishes : Course::unknown);
    ++sample_.runs[course];
    if (course == Course::finishes && !scenario.shuffles) longest_ = std::max(longest_, outcome.replay->simulated);
    if (course == Course::unknown && assessment_->doubts.empty() && !outcome.doubts.empty())
      assessment_->doubts.emplace_back(outcome.doubts.front()).under_faults = true;
    for (std::size_t fault = 0; fault < scenario.faults.size(); ++fault) {
      if (outcome.replay->faults[fault].fired)
        fired_.emplace(scenario.faults[fault].spec.kind, scenario.faults[fault].spec.place);
    }
    for (const Diagnosis& found : outcome.diagnoses) {
      std::string way = way_of_failing(found);
      if (shrunk_ == shrunk_findings_max || !ways_.insert(way).second) continue;
      ++shrunk_;
      assessment_->add(FaultShrinker(setup_, scenario, std::move(way)).shrink());
    }
  }

  void sum_up() {
    Coverage& coverage = assessment_->search.value();
    coverage.schedules += runs_;
    coverage.steps += runs_ * calls();
    coverage.samples_faults = !has_one_run();
    if (runs_ == 0) return;
    const Duration plain =
        longest_ > Duration{} ? Simulation(setup_, {}).result().assessment.replay->simulated : Duration{};
    if (longest_ > plain) sample_.latest = {longest_ - plain, plain};
    for (const FaultSpec& spec : specs_) {
      if (!fired_.contains({spec.kind, spec.place})) sample_.never_fired.push_back(spec.text());
    }
    assessment_->notes.emplace_back(std::move(sample_));
  }

  const SearchLimits* limits_;
  Assessment* assessment_;
  std::vector<FaultSpec> specs_;
  ReplaySetup setup_;
  bool has_chance_;
  FaultSample sample_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::set<std::string> ways_;
  std::set<std::pair<FaultKind, std::string>> fired_;  // with the place of its specification
  std::uint64_t runs_ = 0;
  std::size_t shrunk_ = 0;
  Duration longest_{};
};

}  // namespace

void search_faults(AnalysisInput& input, Assessment& assessment) {
  if (!input.request.what_if.faults.empty() || input.request.what_if.fault_file) FaultSearch(input, assessment).run();
}

}  // namespace mpirewind
