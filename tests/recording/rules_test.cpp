// The recorder holds what the rules need, and whatever a library makes of a broken one, it is one finding.
#include "tests/recording/recorded.hpp"

namespace mpirewind {
namespace {

using Misuses = OnBothMpis;
MPIREWIND_ON_BOTH_MPIS(Misuses);

TEST_P(Misuses, AreOneErrorOfTheApplication) {
  const std::vector<std::pair<std::string, Kind>> scenes{
      {"freed_while_locked", Kind::epoch_error},      {"put_despite_noput", Kind::epoch_error},
      {"in_place_on_one", Kind::collective_mismatch}, {"edge_at_one_end", Kind::collective_mismatch},
      {"barrier_after_finalize", Kind::call_order},   {"helper_at_level_single", Kind::thread_conflict}};
  for (const auto& [scene, kind] : scenes) {
    const Report report = Recorded(job_of(GetParam(), 2, {"rules", scene})).report();
    ASSERT_EQ(report.findings.size(), 1) << scene << "\n" << complaints_of(report);
    EXPECT_EQ(report.findings[0].kind, kind) << complaints_of(report);
    EXPECT_EQ(report.findings[0].severity, Severity::error) << scene;
    EXPECT_EQ(report.findings[0].blame, Blame::application) << scene;
  }
}

}  // namespace
}  // namespace mpirewind
