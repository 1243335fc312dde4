#include "models/faults/real_faults.hpp"

#include <gmock/gmock.h>

#include "traces/error.hpp"
#include "traces/formats/text.hpp"
#include "traces/log/error_numbers.hpp"

namespace mpirewind {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<PlannedFault> planned(const std::string& text) { return plan_faults({parse_fault(text)}); }

TEST(RealFaults, AnErrorNamesItsProcessCallAndClass) {
  const PlannedFault fault = planned("error:rank=2:5,in=send,nth=3,class=mpi_err_no_mem").at(0);
  EXPECT_EQ(std::tuple(fault.job, fault.rank, fault.nth_call), std::tuple(2, 5, 3U));
  EXPECT_THAT(fault.functions, ElementsAre(index(Function::Send)));
  EXPECT_EQ(error_numbers.at(fault.error).name, "NO_MEM");
}

TEST(RealFaults, AListGivesEachRankItsOwnFaultOnce) {
  std::vector<std::string> specs;
  for (const PlannedFault& fault : plan_faults({parse_fault("crash:rank=1-2,1:0"), parse_fault("crash:rank=2")}))
    specs.push_back(fault.spec);
  EXPECT_THAT(specs, ElementsAre("crash:rank=1", "crash:rank=2", "crash:rank=1:0"));
}

TEST(RealFaults, ADelayCountsCallsOnlyIfItNamesAFunction) {
  const auto counts = [](const std::string& text) {
    const PlannedFault fault = planned(text).at(0);
    return std::pair<int, int>(fault.nth_call, fault.nth_message);
  };
  EXPECT_EQ(counts("delay-message:for=1s"), std::pair(1, -1));
  EXPECT_EQ(counts("delay-message:for=1s,nth=4"), std::pair(1, 4));
  EXPECT_EQ(counts("delay-message:for=1s,in=MPI_Isend,nth=4"), std::pair(4, 1));
}

TEST(RealFaults, WhatTheRecorderCannotDoIsRefused) {
  for (const auto& [text, cause] :
       std::to_array<std::pair<std::string, std::string>>({{"link-down:node=1", "takes only crash"},
                                                           {"crash:rank=1,cycle=3", "'cycle'"},
                                                           {"crash:rank=any", "definite values"},
                                                           {"crash:rank=1,in=MPI_Init", "cannot be struck in MPI_Init"},
                                                           {"crash:rank=0-1:0", "within one job"},
                                                           {"crash:rank=-1", "takes a rank"},
                                                           {"error:rank=1,in=MPI_Finalize", "cannot be made to fail"},
                                                           {"error:rank=1,class=MPI_ERR_RANKS", "unknown error class"},
                                                           {"fail-spawn:in=MPI_Send", "cannot strike in MPI_Send"},
                                                           {"delay-message:for=1s,from=0,to=1:0", "of one job"}}))
    EXPECT_THAT([&text = text] { planned(text); }, ThrowsMessage<InputError>(HasSubstr(cause))) << text;
}

TEST(RealFaults, EachSiteIsAimedAtByItsFirstCallAndFailedPollsDoNotCount) {
  const Trace trace = parse_text_trace(
      "0: repeat 3 { Send to=1 @a.c:1 }; Send to=1 @a.c:2; Barrier @a.c:3\n"
      "1: Iprobe from=0 @a.c:4 -> empty; Iprobe from=0 @a.c:5; repeat 4 { Recv from=0 @a.c:6 }; Barrier @a.c:3");
  const FaultSpec spec = parse_fault("error:rank=any");
  ASSERT_TRUE(stands_for_each_site(spec));
  std::vector<std::string> aimed;
  for (const EventRef site : sites_for(spec, trace)) aimed.push_back(aimed_at(spec, trace, site).text());
  EXPECT_THAT(aimed, ElementsAre("error:rank=0,in=MPI_Send,nth=1", "error:rank=0,in=MPI_Send,nth=4",
                                 "error:rank=0,in=MPI_Barrier,nth=1", "error:rank=1,in=MPI_Iprobe,nth=1",
                                 "error:rank=1,in=MPI_Iprobe,nth=1", "error:rank=1,in=MPI_Recv,nth=1"));
  EXPECT_FALSE(stands_for_each_site(parse_fault("error:rank=any,nth=2")));
}

}  // namespace
}  // namespace mpirewind
