// The search and a plain enumeration must agree on random programs.
#include "tests/replay/random_programs.hpp"

namespace mpirewind::brute_force {
namespace {

class SearchProperty : public testing::TestWithParam<Feature> {
 protected:
  // Checks that nothing is reported that cannot happen, and returns whether a failure that can was missed.
  bool misses_failure(const Sample& sample, const Report& report) {
    const Judgement truth = judge(sample.script);
    const bool deadlocks = has_kind(report, Kind::deadlock);
    const bool truncates = has_kind(report, Kind::truncation);
    // A single test looks like a loop that succeeded at once, unless its later wait has an older request too.
    const bool tests_once = std::ranges::any_of(sample.script.threads, [](const std::vector<Statement>& statements) {
      return std::ranges::count(statements, Op::test, &Statement::op) > 0;
    });
    EXPECT_TRUE(truth.can_deadlock || !deadlocks || (tests_once && verdict_of(report) != Verdict::fail))
        << testing::PrintToString(outline(report));
    EXPECT_TRUE(truth.can_truncate || !truncates) << testing::PrintToString(outline(report));
    EXPECT_THAT(report.doubts, testing::IsEmpty());
    faulty_ += truth.can_fail() ? 1 : 0;
    return truth.can_fail() && verdict_of(report) == Verdict::pass;
  }

  void expect_both_sorts(std::uint64_t programs) const {
    EXPECT_GT(faulty_, programs / 20);
    EXPECT_LT(faulty_, programs * 19 / 20);
  }

 private:
  std::uint64_t faulty_ = 0;
};

TEST_P(SearchProperty, MissesNothingUnlessItSaysThatItIsNotComplete) {
  std::uint64_t complete = 0;
  const std::uint64_t programs = for_random_programs(GetParam(), true, 200, [&](const Sample& sample) {
    const Report report = check_text(sample.text);
    EXPECT_FALSE(misses_failure(sample, report) && report.search->complete);
    EXPECT_TRUE(GetParam() != Feature::locks || !misses_failure(sample, report));
    complete += report.search->complete ? 1 : 0;
  });
  expect_both_sorts(programs);
  EXPECT_TRUE(GetParam() != Feature::none || complete > programs * 9 / 10) << complete;
}

TEST_P(SearchProperty, MissesNothingWithoutWildcards) {
  expect_both_sorts(for_random_programs(GetParam(), false, 200, [&](const Sample& sample) {
    const Report report = check_text(sample.text);
    const bool has_leads =
        sample.script.may_cancel_a_message || (GetParam() == Feature::statuses && !report.search->complete);
    EXPECT_FALSE(misses_failure(sample, report) && !has_leads);
  }));
}

INSTANTIATE_TEST_SUITE_P(With, SearchProperty, every_feature(), name_feature);

}  // namespace
}  // namespace mpirewind::brute_force
