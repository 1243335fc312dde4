
#include <gmock/gmock.h>

#include "replay/analysis/analyses.hpp"
#include "tests/support/reports.hpp"
#include "tests/support/round_models.hpp"
#include "tools/report/report_json.hpp"

namespace mpirewind {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

class SearchOfFaults : public RoundModels {
 protected:
  // Each run takes as many steps as the trace has calls.
  Report search(const Trace& trace, std::uint64_t runs, std::uint32_t jobs = 1) const {
    const Request request{what_if, {.budget = runs * trace.census.calls, .jobs = jobs}};
    const Program program(trace);
    const mpirewind::Setup setup = load_setup(program.trace(), what_if, DefaultLibrary::portable);
    AnalysisInput input(program, setup, request, Purpose::check);
    Assessment assessment{.program = program, .search = Coverage{.searched = true}};
    search_faults(input, assessment);
    return word(assessment);
  }

  const Trace ring = parse_text_trace("0-3: repeat 5 { compute 1ms; Sendrecv to=next from=prev @ring.c:7 }");
};

TEST_F(SearchOfFaults, ShrinksAFailureToTheFaultThatMatters) {
  what_if.faults = {"slow:rank=any,factor=1..3", "pause:rank=0-3,at=0..4ms,for=1us..1ms", "crash:rank=any,at=1s..2s",
                    "link-down:node=any,at=0..4ms,probability=0.3"};
  const Report report = search(ring, 24);
  ASSERT_EQ(report.findings.size(), 1);
  const Finding& stall = report.findings[0];
  EXPECT_THAT(stall.story, ElementsAre(StartsWith("inject link-down:node=")));
  EXPECT_THAT(report.notes, Contains(HasSubstr("runs with faults")));
  EXPECT_EQ(report.search->steps, 24 * ring.census.calls) << "shrinking is within the budget too";
  EXPECT_THAT(report.notes, Contains("the fault crash:rank=any,at=1s..2s never fired"));

  const Report repeated = replay_report(ring, {.witness = write("stall.witness", stall.witness_text)});
  ASSERT_EQ(repeated.findings.size(), 1);
  EXPECT_EQ(repeated.findings[0].summary, stall.summary);
  EXPECT_EQ(to_json(search(ring, 24, 3)), to_json(report));
}

TEST_F(SearchOfFaults, KeepsTwoFaultsThatFailOnlyTogether) {
  // Rank 0 hangs if its wildcard takes the message of rank 2, which comes 1 ms after that of rank 1.
  const Trace race = parse_text_trace(
      "0: Recv from=any -> from=1; Recv from=2\n1: Send to=0\n2: compute 1ms; Send to=0\n3: compute 1us");
  what_if.faults = {"pause:rank=3,for=1s", "pause:rank=1,in=Send,for=600us", "slow:rank=3,factor=2",
                    "delay-message:from=1,for=600us"};
  const Report report = search(race, 24);
  ASSERT_EQ(report.findings.size(), 1);
  EXPECT_EQ(report.findings[0].blame, Blame::application);
  EXPECT_THAT(report.findings[0].story,
              ElementsAre("inject pause:rank=1,in=Send,for=600us", "inject delay-message:from=1,for=600us"));
}

TEST_F(SearchOfFaults, TellsApartKindsOfFaultThatStopTheSameCall) {
  what_if.faults = {"link-down:node=1,probability=0.5", "lose-message:to=1,nth=1..9"};
  EXPECT_EQ(search(ring, 20).findings.size(), 2);
}

TEST_F(SearchOfFaults, SaysHowLateHarmlessFaultsMakeTheJob) {
  what_if.faults = {"pause:rank=any,at=0..4ms,for=1s"};
  const Report report = search(ring, 5);
  EXPECT_THAT(report.findings, IsEmpty());
  EXPECT_THAT(report.notes, Contains(HasSubstr("late by at most 1")));
  EXPECT_FALSE(report.search->complete);
}

}  // namespace
}  // namespace mpirewind
