#include "tools/report/report_json.hpp"

#include <gmock/gmock.h>

#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>

#include "tests/support/sample_reports.hpp"
#include "traces/error.hpp"

namespace mpirewind {
namespace {

Report report_with_every_field() {
  Report report = sample::report_of({sample::ring_deadlock(2, 3), sample::leak()});
  report.trace.unsupported = {"MPI_Pready"};
  report.replay = {Duration(9'007'199'254'740'993), "abc", "smpi", "laptop"};  // one more than a double holds
  report.search = {7,
                   8,
                   9,
                   10,
                   11,
                   false,
                   3,
                   {"MPI_Test at a.c:1"},
                   FaultRuns{"smpi", {{Course::hangs, 2}}, Duration(5), Duration(6), {"crash"}},
                   "half",
                   1,
                   4,
                   "task"};
  report.doubts = {"rank 3 has no log"};
  report.notes = {"a \"note\"\n"};
  report.suppressions = {{"known.txt:3", "leak call=MPI_Isend", 2}};
  Finding& finding = report.findings.front();
  finding.sites[1].event = {as<ThreadId>(1), UINT64_MAX};
  finding.sites[1].waits_for_any = true;
  finding.route_rank = {1, 2};
  finding.blame = Blame::unknown;
  finding.notes = {"é"};
  finding.story = {"first", "second"};
  finding.witness = "a.witness";
  finding.stop = {"0:2", true, "run"};
  finding.witness_text = "line\n";
  return report;
}

std::string complaint_about_json(const std::string& text) {
  try {
    report_from_json(text, "r.json");
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(ReportJson, HasTheDocumentedFields) {
  const auto json = nlohmann::json::parse(to_json(sample::report_of({sample::ring_deadlock(2, 2)})));
  EXPECT_EQ(json["schema"], 1);
  EXPECT_EQ(json["verdict"], "fail");
  EXPECT_EQ(json["trace"]["processes"], 4);
  EXPECT_EQ(json["trace"]["unsupported"], nlohmann::json::array());
  EXPECT_EQ(json["search"]["complete"], true);
  EXPECT_FALSE(json.contains("replay"));
  const auto& finding = json["findings"][0];
  EXPECT_EQ(finding["kind"], "deadlock");
  EXPECT_EQ(finding["evidence"], "predicted");
  EXPECT_EQ(finding["culprits"], nlohmann::json::array({"0", "1"}));
  EXPECT_EQ(finding["threshold_bytes"], 4041);
  EXPECT_EQ(finding["sites"][1]["file"], "/src/halo.c");
  EXPECT_EQ(finding["sites"][1]["line"], 41);
  EXPECT_FALSE(finding.contains("first_failing_cycle"));
  EXPECT_EQ(json["stacks"].size(), 1U);
}

TEST(ReportJson, ComesBackWhole) {
  const Report before = report_with_every_field();
  const Report after = report_from_json(to_json(before), "r.json");
  EXPECT_EQ(to_json(after), to_json(before));
  EXPECT_EQ(after.replay->simulated, before.replay->simulated);
  EXPECT_EQ(after.findings[0].sites[2].stack, before.findings[0].sites[2].stack);
  EXPECT_EQ(after.findings[0].sites[0].event, EventRef{});
  EXPECT_EQ(after.findings[0].sites[1].event, before.findings[0].sites[1].event);
  EXPECT_EQ(after.findings[0].witness_text, "line\n");
  EXPECT_EQ(after.findings[1].growth->ceiling, 2046U);
}

TEST(ReportJson, EscapesBytesThatAreNotUtf8) {
  Report report;
  report.notes = {"caf\xe9!"};
  EXPECT_EQ(report_from_json(to_json(report), "").notes.front(), "caf\\xe9!");
}

TEST(ReportJson, NamesWhatIsWrong) {
  const std::string good = to_json(report_with_every_field());
  const auto with = [&](const char* from, const char* to) {
    return complaint_about_json(boost::replace_first_copy(good, from, to));
  };
  using testing::HasSubstr;
  EXPECT_THAT(complaint_about_json(good.substr(0, 200)), HasSubstr("r.json: not a whole JSON report"));
  EXPECT_THAT(complaint_about_json("[]"), HasSubstr("'schema' is missing"));
  EXPECT_THAT(with("\"schema\": 1", "\"schema\": 2"), HasSubstr("reads schema 1, not 2"));
  EXPECT_THAT(with("\"deadlock\"", "\"livelock\""), HasSubstr("findings: kind: unknown value 'livelock'"));
  EXPECT_THAT(with("\"findings\"", "\"results\""), HasSubstr("'findings' is missing"));
  EXPECT_THAT(with("\"shards\": 4", "\"shards\": 4294967300"),
              HasSubstr("shards: '4294967300' is not a whole number in range"));
  EXPECT_THAT(with("\"complete\": false", "\"complete\": 0"), HasSubstr("complete: the value has the wrong type"));
  EXPECT_THAT(with("\"stack\": 0", "\"stack\": 99"), HasSubstr("there is no stack 99"));
}

}  // namespace
}  // namespace mpirewind
