#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/sample_reports.hpp"
#include "tools/report/junit.hpp"
#include "tools/report/sarif.hpp"

namespace mpirewind {
namespace {

using testing::HasSubstr;

nlohmann::json sarif_results(const Finding& finding, const std::string& root) {
  return nlohmann::json::parse(to_sarif(sample::report_of({finding}), {}, root, "halo"))["runs"][0]["results"];
}

TEST(Junit, AnErrorIsAFailureAndAWarningIsNot) {
  const std::string xml =
      to_junit(sample::report_of({sample::ring_deadlock(2, 2), sample::leak()}), {.trace_path = "run"});
  EXPECT_THAT(xml, HasSubstr(R"(<testsuite name="mpirewind run" tests="3" failures="1" errors="0")"));
  EXPECT_THAT(xml, HasSubstr(R"(name="deadlock at MPI_Send in exchange" time="0" file="/src/halo.c" line="41")"));
}

TEST(Junit, ACaseIsNamedAfterItsPytestTest) {
  Finding leak = sample::leak();
  leak.sites[0].stack = {{.function = "split", .file = "/a/grid.py", .line = 3},
                         {.function = "test_rows", .file = "/a/test_grid.py", .line = 9},
                         {.file = "/v/site-packages/_pytest/python.py", .line = 5}};
  EXPECT_THAT(to_junit(sample::report_of({leak}), {}), HasSubstr(R"(name="test_grid.py::test_rows: leak at MPI_)"));
  leak.sites[0].stack[1].function = "TestGrid.test_rows";
  EXPECT_THAT(to_junit(sample::report_of({leak}), {}), HasSubstr(R"(name="test_grid.py::TestGrid::test_rows: leak)"));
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

TEST(Sarif, HasWhatGitHubRequiresEvenWithoutAStack) {
  Finding bare = sample::ring_deadlock(2, 4);
  for (Site& site : bare.sites) site.stack.clear();
  const Report report = sample::report_of({bare, Finding{.summary = "it has no site"}});
  const auto run = nlohmann::json::parse(to_sarif(report, {.trace_path = "run.txt"}, "/src", "halo"))["runs"][0];
  EXPECT_EQ(run["automationDetails"]["id"], "mpirewind/halo/");
  for (const auto& rule : run["tool"]["driver"]["rules"])
    EXPECT_TRUE(rule.contains("fullDescription") && rule.contains("help")) << rule;
  for (const auto& location : {run["results"][0]["locations"][0], run["results"][0]["relatedLocations"][0],
                               run["results"][1]["locations"][0]}) {
    EXPECT_EQ(location["physicalLocation"]["artifactLocation"]["uri"], "run.txt");
    EXPECT_EQ(location["physicalLocation"]["region"]["startLine"], 1);
  }
}

TEST(Sarif, MarksTheInnermostLineOfTheCheckout) {
  Finding deadlock = sample::ring_deadlock(2, 2);
  for (Site& site : deadlock.sites)
    site.stack.insert(site.stack.begin(), {.file = "/home/a/solver/ksp.c", .line = 900});
  EXPECT_EQ(sarif_results(deadlock, "/src")[0]["locations"][0]["physicalLocation"]["region"]["startLine"], 41);
}

TEST(Sarif, AFileOutsideTheCheckoutGetsAnEncodedUri) {
  Finding leak = sample::leak();
  leak.sites[0].stack = {{.file = "/opt/é #1.c", .line = 1}};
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
