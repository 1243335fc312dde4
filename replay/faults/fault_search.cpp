#include "replay/faults/fault_search.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <map>
#include <set>

#include "replay/analysis/explain.hpp"
#include "replay/names.hpp"
#include "replay/tasks/simulation.hpp"
#include "sim/program/hash.hpp"
#include "traces/error.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

// By default some ten seconds of replaying.
constexpr std::uint64_t fault_steps_default = 2'000'000;
constexpr std::uint64_t fault_runs_min = 3;
constexpr std::uint64_t fault_runs_default_max = 200;
constexpr std::size_t shrunk_findings_max = 16;

// A crash at each of a thousand calls is one way of failing, while the program's own troubles are told apart by site.
std::string way_of_failing(const Finding& finding) {
  if (finding.fault.empty()) return cause_of(finding);
  return fmt::format("{} by {}", name_of(finding.kind), name_of(parse_fault(finding.fault).kind));
}

std::string origin_of(const FaultSpec& spec) { return fmt::format("{} of {}", name_of(spec.kind), spec.place); }

// Takes faults, and the seed, away from a failing scenario for as long as it fails in the same way.
class FaultShrinker {
 public:
  FaultShrinker(const Stage& stage, const Scenario& failing, std::string way)
      : stage_(&stage), way_(std::move(way)), seed_(failing.seed) {
    for (const Fault& fault : failing.faults) specs_.push_back(fault.spec);
  }

  Finding shrink() {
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
    for (const FaultSpec& spec : specs_) finding_.story.push_back("inject " + spec.text());
    if (seed_) finding_.story.push_back(fmt::format("leave the rest to --seed {}", *seed_));
    return finding_;
  }

 private:
  // If so, that is the scenario from now on.
  bool fails(const std::vector<FaultSpec>& specs, std::optional<std::uint64_t> seed) {
    Scenario scenario = scenario_with(*stage_, specs, seed);
    scenario.gives_witness = true;
    const Report report = Simulation(*stage_, scenario).report();
    const auto same = std::ranges::find(report.findings, way_, way_of_failing);
    if (same == report.findings.end()) return false;
    finding_ = *same;
    specs_ = specs;
    seed_ = seed;
    return true;
  }

  const Stage* stage_;
  std::string way_;
  std::vector<FaultSpec> specs_;
  std::optional<std::uint64_t> seed_;
  Finding finding_;
};

class FaultSearch {
 public:
  FaultSearch(const Trace& trace, const Request& request, Report& report)
      : limits_(&request.search),
        report_(&report),
        specs_(fault_specs_of(request.what_if)),
        stage_(trace, request.what_if),
        has_chance_(std::ranges::any_of(specs_, leaves_to_chance)) {
    for (const Finding& finding : report.findings) ways_.insert(way_of_failing(finding));
  }

  void run() {
    const std::uint64_t planned = runs_planned();
    std::deque<Trial> under_way;
    std::uint64_t next = limits_->shard;
    while (next < planned || !under_way.empty()) {
      for (; next < planned && under_way.size() < limits_->jobs; next += limits_->shards)
        under_way.emplace_back(stage_, scenario_of(next));
      take_in(under_way.front().scenario, under_way.front().simulation.report());
      under_way.pop_front();
      if (!may_go_on(static_cast<double>(runs_ * limits_->shards) / static_cast<double>(planned))) break;
    }
    sum_up(planned == 1 && !has_chance_ && !stage_.program.reacts());
  }

 private:
  struct Trial {
    Trial(const Stage& stage, Scenario drawn) : scenario(std::move(drawn)), simulation(stage, scenario) {}

    Scenario scenario;
    Simulation simulation;
  };

  std::uint64_t calls() const { return std::max<std::uint64_t>(stage_.trace().census.calls, 1); }

  std::uint64_t runs_planned() const {
    if (!has_chance_ && !stage_.program.reacts()) return 1;
    if (limits_->budget) return std::max<std::uint64_t>(*limits_->budget / calls(), 1) * limits_->shards;
    return std::clamp(fault_steps_default / calls(), fault_runs_min, fault_runs_default_max) * limits_->shards;
  }

  Scenario scenario_of(std::uint64_t run) const {
    // Short enough to type.
    const std::uint64_t seed = hash_of(stage_.setup.what_if.seed.value_or(0), run) % 1'000'000'000;
    Scenario drawn = scenario_with(stage_, specs_, seed);
    std::vector<FaultSpec> definite;
    for (const Fault& fault : drawn.faults) definite.push_back(fault.spec);
    // In every other run simulated time alone orders the messages, which is how a fault changes their order.
    const bool needs_seed = run % 2 == 1 || std::ranges::any_of(definite, leaves_to_chance);
    return scenario_with(stage_, definite, needs_seed ? std::optional(seed) : std::nullopt);
  }

  bool may_go_on(double share) const {
    if (limits_->time_limit && std::chrono::steady_clock::now() - began_ >= *limits_->time_limit) return false;
    return !limits_->progress || limits_->progress(share);
  }

  void take_in(const Scenario& scenario, const Report& outcome) {
    ++runs_;
    const Course course =
        outcome.replay->course.value_or(outcome.findings.empty() ? Course::finishes : Course::unknown);
    ++courses_[course];
    if (course == Course::finishes && !scenario.shuffles) longest_ = std::max(longest_, outcome.replay->simulated);
    if (course == Course::unknown && report_->doubts.empty() && !outcome.doubts.empty())
      report_->doubts.push_back("under some faults, " + outcome.doubts.front());
    for (std::size_t fault = 0; fault < scenario.faults.size(); ++fault) {
      if (outcome.replay->faults[fault].fired) fired_.insert(origin_of(scenario.faults[fault].spec));
    }
    for (const Finding& finding : outcome.findings) {
      std::string way = way_of_failing(finding);
      if (shrunk_ == shrunk_findings_max || !ways_.insert(way).second) continue;
      ++shrunk_;
      Finding shrunk = FaultShrinker(stage_, scenario, std::move(way)).shrink();
      // Two faults that stop the job in the same call are still two causes.
      if (shrunk.fault.empty()) {
        add_finding(*report_, std::move(shrunk));
      } else {
        report_->findings.push_back(std::move(shrunk));
      }
    }
  }

  void sum_up(bool complete) {
    SearchSummary& search = report_->search ? *report_->search : report_->search.emplace();
    search.schedules += runs_;
    search.steps += runs_ * calls();
    search.complete = search.complete && complete;
    if (!complete)
      search.coverage += search.coverage.empty() ? "a sample of the faults" : ", but only a sample with faults";
    std::vector<std::string> tally;
    for (const auto& [course, count] : courses_)
      tally.push_back(fmt::format("{} in {}", course == Course::unknown ? "leaves the trace" : name_of(course),
                                  format_count(count)));
    if (runs_ == 0) return;
    report_->notes.push_back(fmt::format("of {} with faults under {}, the job {}", format_count(runs_, "run"),
                                         stage_.setup.chosen.title, fmt::join(tally, ", ")));
    const Duration plain = longest_ > Duration{} ? Simulation(stage_, {}).report().replay->simulated : Duration{};
    if (longest_ > plain) {
      report_->notes.push_back(fmt::format("where it finishes, it is late by at most {}: it takes {} without faults",
                                           format_duration(longest_ - plain), format_duration(plain)));
    }
    for (const FaultSpec& spec : specs_) {
      if (!fired_.contains(origin_of(spec)))
        report_->notes.push_back(fmt::format("the fault {} never fired", spec.text()));
    }
  }

  const SearchLimits* limits_;
  Report* report_;
  std::vector<FaultSpec> specs_;
  Stage stage_;
  bool has_chance_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();

  std::set<std::string> ways_;
  std::set<std::string> fired_;
  std::map<Course, std::uint64_t> courses_;
  std::uint64_t runs_ = 0;
  std::size_t shrunk_ = 0;
  Duration longest_{};
};

}  // namespace

void search_faults(const Trace& trace, const Request& request, Report& report) {
  if (!request.what_if.faults.empty() || request.what_if.fault_file) FaultSearch(trace, request, report).run();
}

}  // namespace mpirewind
