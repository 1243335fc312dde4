// The search and a plain enumeration must agree on random programs. MPIREWIND_PROGRAMS sets how many.
#include <algorithm>
#include <cstdlib>

#include "tests/replay/brute_force.hpp"
#include "tests/support/checking.hpp"

namespace mpirewind {
namespace {

bool has_kind(const Report& report, Kind kind) {
  return std::any_of(report.findings.begin(), report.findings.end(),
                     [&](const Finding& one) { return one.kind == kind; });
}

TEST(SearchProperty, AgreesWithBruteForce) {
  const char* wanted = std::getenv("MPIREWIND_PROGRAMS");
  const std::uint64_t programs = wanted == nullptr ? 400 : std::stoull(wanted);
  std::uint64_t tried = 0;
  std::uint64_t complete = 0;
  std::uint64_t faulty = 0;
  for (std::uint64_t seed = 0; tried < programs; ++seed) {
    const brute_force::Script script = brute_force::random_script(seed);
    const std::optional<std::string> text = brute_force::record(script, seed);
    if (!text) continue;
    const brute_force::Judgement truth = brute_force::judge(script);
    const Report report = check_text(*text);
    const bool deadlocks = has_kind(report, Kind::deadlock);
    const bool truncates = has_kind(report, Kind::truncation);
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + *text + testing::PrintToString(outline(report)));
    ASSERT_TRUE(truth.can_deadlock || !deadlocks);
    ASSERT_TRUE(truth.can_truncate || !truncates);
    ASSERT_THAT(report.doubts, testing::IsEmpty());
    ASSERT_TRUE(!report.search->complete || (deadlocks || truncates) == (truth.can_deadlock || truth.can_truncate));
    ++tried;
    complete += report.search->complete ? 1 : 0;
    faulty += truth.can_deadlock || truth.can_truncate ? 1 : 0;
  }
  RecordProperty("complete", std::to_string(complete));
  RecordProperty("faulty", std::to_string(faulty));
  EXPECT_GT(complete, programs * 9 / 10);
  EXPECT_GT(faulty, programs / 10);
  EXPECT_LT(faulty, programs * 9 / 10);
}

}  // namespace
}  // namespace mpirewind
