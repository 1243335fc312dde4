// Replays the trace many times inside SMPI, each time with other draws from the faults' ranges and probabilities and
// with another ordering, and shrinks each new way of failing to the fewest faults that still lead to it.
#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "replay/analysis/analyses.hpp"
#include "replay/tasks/simulation.hpp"
#include "replay/witnesses/shrink.hpp"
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

std::vector<FaultSpec> specs_of(const Scenario& scenario) {
  std::vector<FaultSpec> specs(scenario.faults.size());
  std::ranges::transform(scenario.faults, specs.begin(), &Fault::spec);
  return specs;
}

// Takes faults, and the seed, away from a failing scenario for as long as it fails in the same way.
Diagnosis shrink_faults(const ReplaySetup& setup, const Scenario& failing, const std::string& way,
                        const std::function<bool()>& may_run) {
  Diagnosis found;
  const auto fails = [&](const std::vector<FaultSpec>& specs, std::optional<std::uint64_t> seed) {
    Scenario scenario = scenario_with(setup, specs, seed);
    scenario.gives_witness = true;
    const Assessment outcome = Simulation(setup, scenario).result().assessment;
    const auto same = std::ranges::find(outcome.diagnoses, way, way_of_failing);
    if (same == outcome.diagnoses.end()) return false;
    found = *same;
    found.story.seed = seed;
    return true;
  };
  std::vector<FaultSpec> specs = specs_of(failing);
  ensure((failing.seed && fails(specs, std::nullopt)) || fails(specs, failing.seed),
         "a run fails again as it did before");
  const auto still_fails = [&](const std::vector<FaultSpec>& fewer) { return fails(fewer, found.story.seed); };
  drop_runs(specs, (specs.size() + 1) / 2, still_fails, may_run);
  if (found.story.seed && may_run()) fails(specs, std::nullopt);
  for (const FaultSpec& spec : specs) found.story.faults.push_back(spec.text());
  return found;
}

class FaultSearch {
 public:
  FaultSearch(const AnalysisInput& input, Assessment& assessment)
      : limits_(&input.request.search),
        assessment_(&assessment),
        spent_(assessment.search->steps - assessment.search->baseline_steps),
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
    const std::vector<FaultSpec> definite = specs_of(scenario_with(setup_, specs_, seed));
    // In every other run simulated time alone orders the messages, which is how a fault changes their order.
    const bool needs_seed = run % 2 == 1 || std::ranges::any_of(definite, leaves_to_chance);
    return scenario_with(setup_, definite, needs_seed ? std::optional(seed) : std::nullopt);
  }

  bool is_spent() const {
    return limits_->is_out_of_time() || (limits_->budget && spent_ + calls() > *limits_->budget);
  }

  bool may_shrink() {
    if (is_spent()) return false;
    spent_ += calls();
    return true;
  }

  bool may_go_on(double share) const {
    if (is_spent()) return false;
    return !limits_->progress || limits_->progress(share);
  }

  void take_in(const Scenario& scenario, const Assessment& outcome) {
    ++runs_;
    spent_ += calls();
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
      const std::string way = way_of_failing(found);
      if (shrunk_ == shrunk_findings_max || !ways_.insert(way).second) continue;
      ++shrunk_;
      assessment_->add(shrink_faults(setup_, scenario, way, [this] { return may_shrink(); }));
    }
  }

  void sum_up() {
    Coverage& coverage = assessment_->search.value();
    coverage.schedules += runs_;
    coverage.steps = coverage.baseline_steps + spent_;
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
  std::uint64_t spent_;  // in steps, by the search of orderings too
  std::vector<FaultSpec> specs_;
  ReplaySetup setup_;
  bool has_chance_;
  FaultSample sample_;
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
