// The search and a plain enumeration must agree on random programs.
#include "tests/replay/random_programs.hpp"

namespace mpirewind::brute_force {
namespace {

class SearchProperty : public testing::TestWithParam<Feature> {
 protected:
  static void compare(bool wildcards) {
    std::uint64_t faulty = 0;
    const std::uint64_t programs = for_random_programs(GetParam(), wildcards, 200, [&](const Sample& sample) {
      const Judgement truth = judge(sample.script);
      const Report report = check_text(sample.text, {.search = {.budget = 30'000'000}});
      SCOPED_TRACE(testing::PrintToString(outline(report)) + " " + report.search->coverage);
      // For the enumerator, ranks that are stuck for good are no deadlock while others have yet to abort the job.
      EXPECT_TRUE(truth.can_deadlock || has_kind(report, Kind::truncation) || !has_kind(report, Kind::deadlock));
      EXPECT_TRUE(truth.can_truncate || !has_kind(report, Kind::truncation));
      EXPECT_THAT(report.doubts, testing::IsEmpty());
      EXPECT_EQ(truth.can_fail(), verdict_of(report) != Verdict::pass);
      faulty += truth.can_fail() ? 1 : 0;
    });
    RecordProperty("faulty", std::to_string(faulty));
    EXPECT_GT(faulty, programs / 20);
    EXPECT_LT(faulty, programs * 19 / 20);
  }
};

TEST_P(SearchProperty, EqualsTheEnumeration) { compare(true); }
TEST_P(SearchProperty, EqualsTheEnumerationWithoutWildcards) { compare(false); }

INSTANTIATE_TEST_SUITE_P(With, SearchProperty, every_feature(), name_feature);

}  // namespace
}  // namespace mpirewind::brute_force
