#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/sample_reports.hpp"
#include "tools/report/junit.hpp"
#include "tools/report/sarif.hpp"

namespace mpirewind {
namespace {

using testing::HasSubstr;

nlohmann::json sarif_results(const Finding& finding, const std::string& root) {
  return nlohmann::json::parse(to_sarif(sample::report_of({finding}), {}, root))["runs"][0]["results"];
}

TEST(Junit, AnErrorIsAFailureAndAWarningIsNot) {
  const std::string xml =
      to_junit(sample::report_of({sample::ring_deadlock(2, 2), sample::leak()}), {.trace_path = "run"});
  EXPECT_THAT(xml, HasSubstr(R"(<testsuite name="mpirewind run" tests="3" failures="1" errors="0")"));
  EXPECT_THAT(xml, HasSubstr(R"(name="deadlock at MPI_Send in exchange" time="0" file="/src/halo.c" line="41")"));
}

TEST(Junit, AnInconclusiveVerdictIsNotGreen) {
  Report report = sample::report_of({});
  report.doubts = {"the log of <rank 3> is \"cut\"\x01"};
  EXPECT_THAT(to_junit(report, {}),
              HasSubstr(R"(<error type="inconclusive" message="the log of &lt;rank 3&gt; is &quot;cut&quot;\x01">)"));
}

TEST(Sarif, PointsAtTheCulpritRelativeToTheCheckout) {
  const auto result = sarif_results(sample::ring_deadlock(2, 4), "/src")[0];
  EXPECT_EQ(result["ruleId"], "deadlock");
  EXPECT_EQ(result["level"], "error");
  EXPECT_EQ(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "halo.c");
  EXPECT_EQ(result["locations"][0]["physicalLocation"]["region"]["startLine"], 41);
  EXPECT_EQ(result["relatedLocations"][0]["message"]["text"], "ranks 2-3: waiting in MPI_Allreduce(8 B)");
}

TEST(Sarif, AFileOutsideTheCheckoutGetsAnEncodedUri) {
  Finding leak = sample::leak();
  leak.sites[0].stack[0].file = "/opt/é #1.c";
  EXPECT_EQ(sarif_results(leak, "/src")[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
            "file:///opt/%C3%A9%20%231.c");
}

TEST(Sarif, TheFingerprintSurvivesALineShiftButNotAMove) {
  Finding leak = sample::leak();
  const auto before = sarif_results(leak, "/")[0]["partialFingerprints"];
  leak.sites[0].stack[0].line += 10;
  EXPECT_EQ(sarif_results(leak, "/")[0]["partialFingerprints"], before);
  leak.sites[0].stack[0].function = "another";
  EXPECT_NE(sarif_results(leak, "/")[0]["partialFingerprints"], before);
}

}  // namespace
}  // namespace mpirewind
