// The seeded programs that the property tests share. MPIREWIND_PROGRAMS sets how many of each sort.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "tests/replay/brute_force.hpp"
#include "tests/support/checking.hpp"

namespace mpirewind::brute_force {

struct Sample {
  std::uint64_t seed = 0;
  Script script;
  Table<Result> run;
  std::string text;
};

// Stops at the first failure, unless a count is asked for. Returns how many it tried.
template <typename Test>
std::uint64_t for_random_programs(Feature feature, bool wildcards, std::uint64_t usual_count, Test test) {
  const char* wanted = std::getenv("MPIREWIND_PROGRAMS");
  const std::uint64_t count = wanted == nullptr ? usual_count : std::stoull(wanted);
  std::uint64_t tried = 0;
  for (std::uint64_t seed = 0; tried < count && (wanted != nullptr || !testing::Test::HasFailure()); ++seed) {
    const Script script = random_script(seed, feature, wildcards);
    if (std::ranges::any_of(script.threads, [](const auto& thread) { return thread.size() >= length_max; })) continue;
    const std::optional<Table<Result>> run = random_run(script, seed);
    if (!run) continue;
    const Sample sample{seed, script, *run, text_of(script, *run)};
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + sample.text);
    test(sample);
    ++tried;
  }
  return tried;
}

inline bool has_kind(const Report& report, Kind kind) {
  return std::ranges::count(report.findings, kind, &Finding::kind) > 0;
}

inline auto every_feature() {
  return testing::Values(Feature::none, Feature::statuses, Feature::polls, Feature::cancels, Feature::batches,
                         Feature::locks, Feature::threads, Feature::all);
}

inline std::string name_feature(const testing::TestParamInfo<Feature>& info) {
  return std::array{
      "Messages", "Statuses", "Polls", "Cancels", "Batches", "Locks", "Threads", "All"}[static_cast<int>(info.param)];
}

}  // namespace mpirewind::brute_force
