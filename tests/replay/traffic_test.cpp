// Handshakes, queues, windows and the joining of groups, with times worked out from the figures in round_models.hpp.
#include <gmock/gmock.h>

#include "tests/support/round_models.hpp"

namespace mpirewind {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

// What a message without data takes between two nodes. So does a barrier of two, and with it MPI_Win_create.
constexpr std::int64_t hop = 2017;
constexpr std::int64_t millisecond = 1'000'000;

class Traffic : public RoundModels {
 protected:
  Traffic() { use_network(""); }

  // The queue holds four messages.
  void use_network(const std::string& keys) {
    what_if.library = write("traffic.toml", "extends = 'mpich-4.0'\n[transport.network]\neager_limit = 8000\n" + keys +
                                                "\n[transport.network.queue]\ncells = 4\ncell_size = 'unlimited'\n");
  }

  std::int64_t time_of(const std::string& trace) const { return nanoseconds_of(run(trace)); }
  std::int64_t time_on_window(const std::string& trace) const { return time_of("0-1: Win_create\n" + trace) - hop; }

  // The only finding, which is the fault's.
  Finding strike(const std::string& fault, const std::string& trace) {
    what_if.faults = {fault};
    const Report report = run(trace);
    EXPECT_EQ(report.findings.size(), 1) << fault;
    EXPECT_EQ(report.findings.at(0).blame, Blame::fault) << fault;
    return report.findings.at(0);
  }
};

TEST_F(Traffic, ARendezvousIsAnnouncedAndAskedFor) {
  EXPECT_EQ(time_of("0: Send to=1 bytes=8000\n1: Recv from=0"), 10'016);
  EXPECT_EQ(time_of("0: Send to=1 bytes=8001\n1: Recv from=0"), 2 * hop + 10'017);
  EXPECT_EQ(time_of("0: Send to=1 bytes=8001\n1: Recv from=any -> from=0"), 2 * hop + 10'017);
  EXPECT_EQ(time_of("0: Send to=1 bytes=9984\n1: compute 1ms; Recv from=0"), millisecond + hop + 12'000);
  EXPECT_EQ(time_of("0-1: Bcast root=0 bytes=9984"), 2 * hop + 12'000);
}

TEST_F(Traffic, ARendezvousWaitsUntilItsReceiverIsInsideMpi) {
  const std::string overlap = "0: Send to=1 bytes=9984\n1: Irecv from=0; compute 1ms; Wait";
  EXPECT_EQ(time_of(overlap), millisecond + hop + 12'000);
  EXPECT_EQ(time_of("0: Send to=1 bytes=9984\n1: Irecv from=0; Test took=1ms -> empty repeats=500 worked; Wait"),
            millisecond);
  use_network("offloaded = true");
  EXPECT_EQ(time_of(overlap), millisecond);
}

TEST_F(Traffic, AMeasuredTimeHoldsItsHandshakeAlready) {
  use_network("[transport.network.times]\none_way = [{ size = 9984, time = '50us' }]");
  what_if.fabric.reset();
  EXPECT_EQ(time_of("0: Send to=1 bytes=9984\n1: Recv from=0"), 50'000);
  EXPECT_EQ(time_of("0: compute 1us; Send to=1 bytes=9984\n1: Irecv from=0; compute 1ms; Wait"), millisecond + 50'000);
}

TEST_F(Traffic, AFaultMeetsEachStepOfARendezvous) {
  const std::string large = "0: Send to=1 bytes=9984\n1: Recv from=0";
  for (const char* fault : {"link-down:node=1", "link-down:node=1,at=3us", "link-down:node=1,at=5us", "lose-message",
                            "stuck-transfer:above=9983"}) {
    const Finding finding = strike(fault, large);
    EXPECT_THAT(sites_of(finding), ElementsAre("0 MPI_Send*", "1 MPI_Recv*")) << fault;
    EXPECT_THAT(finding.summary, HasSubstr("9,984 B from rank 0 to rank 1")) << fault;
  }
  what_if.faults = {"delay-message:for=1ms"};
  EXPECT_EQ(time_of(large), millisecond + 2 * hop + 12'000);
}

TEST_F(Traffic, ADeadLinkIsNotBlamedForSendsThatNobodyReceives) {
  what_if.faults = {"link-down:node=1"};
  const Report report = run("0-1: Send to=next bytes=9984; Recv from=prev");
  ASSERT_EQ(report.findings.size(), 1);
  EXPECT_EQ(report.findings[0].blame, Blame::application);
}

TEST_F(Traffic, ASendThatFindsTheQueueFullWaitsForItsReceiversNextCall) {
  const auto burst = [](const std::string& count) {
    return "0: repeat " + count + " { Send to=1 bytes=8 }; compute 5ms\n1: compute 1ms; Comm_dup self; Comm_free; " +
           "compute 1ms; repeat " + count + " { Recv from=0 }";
  };
  EXPECT_EQ(time_of(burst("4")), 5 * millisecond);
  EXPECT_EQ(time_of(burst("5")), 6 * millisecond);
}

TEST_F(Traffic, AFullQueueMakesNoDeadlockAndFillsNoAttachedBuffer) {
  EXPECT_EQ(verdict_of(run("0-1: repeat 500 { Send to=next bytes=8 }; repeat 500 { Recv from=prev }")), Verdict::pass);
  EXPECT_EQ(verdict_of(run("0: repeat 500 { Send to=1 bytes=8 }; Send to=2\n2: Recv from=0; Send to=1\n"
                           "1: Recv from=2; repeat 500 { Recv from=0 }")),
            Verdict::pass);
  EXPECT_EQ(verdict_of(run("0: Buffer_attach size=200; repeat 20 { Bsend to=1 bytes=8 }; Buffer_detach\n"
                           "1: compute 1ms; repeat 20 { Recv from=0 }")),
            Verdict::pass);
}

TEST_F(Traffic, ASenderStopsOnceItHasFilledTheQueueOfAStoppedReceiver) {
  const std::string small = "0: repeat 20 { compute 10us; Send to=1 bytes=8 }\n1: repeat 20 { Recv from=0 }";
  const Finding paused = strike("pause:rank=1,in=MPI_Recv,nth=3", small);
  EXPECT_THAT(sites_of(paused), ElementsAre("1 MPI_Recv*", "0 MPI_Send"));
  EXPECT_EQ(paused.sites.at(1).event.position, 2 + 4 + 1);
  const Finding cut_off = strike("link-down:node=1", small);
  EXPECT_THAT(sites_of(cut_off), ElementsAre("0 MPI_Send*", "1 MPI_Recv*"));
  EXPECT_EQ(cut_off.sites.at(0).event.position, 4 + 1);
}

TEST_F(Traffic, AReceiverThatStopsInsideACallTakesNoMore) {
  const Finding finding = strike("pause:rank=1,at=1us",
                                 "0: repeat 20 { compute 10us; Send to=1 bytes=8 }; Send to=1 tag=1\n"
                                 "1: Recv from=0 tag=1; repeat 20 { Recv from=0 }");
  EXPECT_THAT(sites_of(finding), ElementsAre("0 MPI_Send*", "1 MPI_Recv"));
  EXPECT_EQ(finding.sites.at(0).event.position, 4 + 1);
}

TEST_F(Traffic, TheRootOfABroadcastCannotRunAwayEither) {
  const std::string broadcasts = "0-1: repeat 20 { compute 10us; Bcast root=0 bytes=8 }";
  EXPECT_THAT(sites_of(strike("pause:rank=1,in=MPI_Bcast", broadcasts)), ElementsAre("1 MPI_Bcast*", "0 MPI_Bcast"));
  EXPECT_THAT(sites_of(strike("link-down:node=1", broadcasts)), ElementsAre("0 MPI_Bcast*", "1 MPI_Bcast*"));
}

TEST_F(Traffic, AFenceWaitsForTheDataOfItsEpoch) {
  const auto fenced = [&](const std::string& access) {
    return time_on_window("0-1: Win_fence\n0: " + access + "\n0-1: Win_fence") - 2 * hop;
  };
  EXPECT_EQ(fenced("Put to=1 bytes=9984 took=1s"), 12'000);
  EXPECT_EQ(fenced("Get to=1 bytes=9984"), hop + 12'000);
  EXPECT_EQ(fenced("Get_accumulate to=1 bytes=9984 op=bor"), 2 * 12'000);
  EXPECT_EQ(fenced("Put to=null bytes=9984"), 0);
  // They go 256 at a time, and each batch has its latency.
  EXPECT_EQ(fenced("repeat 1000 { Put to=1 bytes=984 }"), 1000 * 1000 + 4 * 2000);
}

TEST_F(Traffic, ALockIsAskedForAndGrantedAndAnUnlockIsAcknowledged) {
  // The release shares the cable with the data.
  EXPECT_EQ(time_on_window("0: Win_lock to=1; Put to=1 bytes=984; Win_unlock to=1"), 2 * hop + 3017 + hop);
  EXPECT_EQ(time_on_window("0: Win_lock to=1 assert=nocheck; Put to=1 bytes=984; Win_unlock to=1"), 3017 + hop);
  EXPECT_EQ(time_on_window("0: Win_lock to=0; Win_unlock to=0"), 0);
}

TEST_F(Traffic, ALockPassesOnWhenItsReleaseReachesTheTarget) {
  // Rank 2's grant shares a cable with rank 1's acknowledgement.
  EXPECT_EQ(time_of("0-2: Win_create\n1: Win_lock to=0 exclusive; compute 1ms; Win_unlock to=0\n"
                    "2: compute 10us; Win_lock to=0 exclusive; Win_unlock to=0"),
            2 * hop + 2 * hop + millisecond + hop + 2034 + 2 * hop);
}

TEST_F(Traffic, AFlushOrARequestWaitsForAsMuchAsItPromises) {
  const auto then_work = [&](const std::string& calls) {
    return time_on_window("0: Win_lock_all; " + calls + "; compute 1ms") - millisecond;
  };
  EXPECT_EQ(then_work("Put to=1 bytes=984; Win_flush to=1"), 3017 + hop);
  EXPECT_EQ(then_work("Put to=1 bytes=984; Win_flush_all; Win_flush_all"), 3017 + hop);
  EXPECT_EQ(then_work("Put to=1 bytes=984; Win_flush_local to=1"), 0);
  EXPECT_EQ(then_work("Put to=1 bytes=9984; Win_flush_local to=1"), 12'000);
  EXPECT_EQ(then_work("Get to=1 bytes=984; Win_flush to=1"), hop + 3000);
  EXPECT_EQ(then_work("Rput to=1 bytes=984; Wait"), 0);
  EXPECT_EQ(then_work("Rget to=1 bytes=984; Wait"), hop + 3000);
}

TEST_F(Traffic, ATargetWaitsForTheDataBehindAComplete) {
  EXPECT_EQ(time_on_window("1: Win_post group=0; Win_wait; compute 1ms\n"
                           "0: Win_start group=1; Put to=1 bytes=9984; Win_complete"),
            hop + 12'017 + millisecond);
}

TEST_F(Traffic, ATargetOutsideMpiHoldsUpALockOnlyWhereTheLibraryNeedsIt) {
  const std::string busy_target = "0: Win_lock to=1; Win_unlock to=1; compute 2ms\n1: compute 1ms";
  EXPECT_EQ(time_on_window(busy_target), millisecond + 3 * hop + 2 * millisecond);
  use_network("one_sided_needs_target = false");
  EXPECT_EQ(time_on_window(busy_target), 4 * hop + 2 * millisecond);
  what_if.faults = {"pause:rank=1,at=3us,for=500us"};
  EXPECT_EQ(time_on_window(busy_target), 4 * hop + 2 * millisecond);
}

TEST_F(Traffic, SmpiHasTwoBarriersInAFenceAndNoMessagesForALock) {
  what_if.library = "smpi";
  // Its barrier goes to rank 0 and back.
  EXPECT_EQ(time_of("0-1: Win_create; Win_fence"), 6 * hop);
  EXPECT_EQ(time_of("0-1: Win_create; Win_fence assert=noprecede"), 4 * hop);
  EXPECT_EQ(time_of("0-1: Win_create\n1: Win_lock to=0; Get to=0 bytes=984; Win_unlock to=0"), 2 * hop + 3000);
  EXPECT_EQ(
      time_of("0-1: Win_create\n1: Win_lock to=0; repeat 2 { Accumulate to=0 bytes=984 op=bor }; Win_unlock to=0"),
      2 * hop + 2 * 3000);
}

TEST_F(Traffic, SmpiReducesAtRankZeroAndSendsAllBlocksOfAnAlltoallAtOnce) {
  what_if.library = "smpi";
  // Three blocks into one cable, two out of it, and one more hop.
  EXPECT_EQ(time_of("0-3: Allreduce bytes=984"), 5000 + 4000 + 3000);
  EXPECT_EQ(time_of("0-3: Alltoall bytes=9984"), 2000 + 3 * 10'000);
}

TEST_F(Traffic, FaultsStrikeOneSidedData) {
  const Finding fence =
      strike("stuck-transfer:above=80kB",
             "0-2: Win_create; Win_fence\n0: Put to=1 bytes=1MB\n0-2: compute 1ms; Win_fence; Win_free");
  EXPECT_THAT(fence.summary, HasSubstr("1,000,000 B from rank 0 to rank 1"));
  EXPECT_THAT(fence.notes, Contains(HasSubstr("MPI_Put")));
  EXPECT_THAT(sites_of(fence), ElementsAre("0 MPI_Win_fence*", "1 MPI_Win_fence*", "2 MPI_Win_fence"));
  const std::string reads =
      "0-1: Win_create\n0: Win_lock_all; Rget to=1 bytes=1MB; Wait; Win_unlock_all\n0-1: Win_free";
  EXPECT_THAT(strike("lose-message:above=1kB", reads).summary, HasSubstr("from rank 1 to rank 0 is lost"));
  EXPECT_EQ(strike("crash:rank=1,at=3us", reads).kind, Kind::crash);
}

TEST_F(Traffic, FaultsStrikeLocks) {
  const std::string locks =
      "0-1: Win_create\n0: compute 1ms; Win_lock to=1; compute 1ms; Win_unlock to=1\n0-1: Win_free";
  EXPECT_THAT(sites_of(strike("link-down:node=1,at=500us", locks)), ElementsAre("0 MPI_Win_lock*", "1 MPI_Win_free"));
  EXPECT_THAT(sites_of(strike("link-down:node=1,at=1500us", locks)),
              ElementsAre("0 MPI_Win_unlock*", "1 MPI_Win_free"));
  EXPECT_THAT(strike("pause:rank=1,at=500us", locks).summary, HasSubstr("needs a process that has stopped"));
}

constexpr const char* connection =
    "0: Open_port port=p; Comm_accept port=p self -> c; compute 1ms; Comm_disconnect c; Close_port\n"
    "1: Comm_connect port=p self -> c; compute 1ms; Comm_disconnect c";

TEST_F(Traffic, AClientAsksAndItsServerAnswers) {
  // The server learns that the client disconnects a hop after that has begun.
  EXPECT_EQ(time_of(connection), 2 * hop + millisecond + hop);
  // Each group reports to its root first, and hears from it afterwards. The server's two messages share a cable.
  EXPECT_EQ(time_of("0: Open_port port=p\n0-1: Comm_accept port=p root=0 -> c\n1:0-1: Comm_connect port=p root=0 -> c"),
            2 * hop + 2034 + hop);
}

TEST_F(Traffic, NoConnectionIsMadeOrEndedAcrossADeadLink) {
  EXPECT_THAT(sites_of(strike("link-down:node=1", connection)),
              ElementsAre("0 MPI_Comm_accept*", "1 MPI_Comm_connect"));
  EXPECT_THAT(sites_of(strike("link-down:node=1,at=500us", connection)),
              ElementsAre("0 MPI_Comm_disconnect*", "1 MPI_Comm_disconnect*"));
}

constexpr const char* one_spawn =
    "0: Comm_spawn took=5ms -> child; compute 1ms; Comm_free child\n1:0: Comm_get_parent -> parent; Comm_free parent";

TEST_F(Traffic, ASpawnWaitsForItsChildrensInit) {
  EXPECT_EQ(time_of(one_spawn), hop + 5 * millisecond + hop + millisecond);
  EXPECT_EQ(time_of("0: Comm_spawn job=-1 took=5ms -> child"), 5 * millisecond);
  what_if.faults = {"pause:rank=1:0,in=MPI_Init,for=2ms"};
  EXPECT_EQ(time_of(one_spawn), hop + 7 * millisecond + hop + millisecond);
  EXPECT_THAT(sites_of(strike("crash:rank=1:0,in=MPI_Init", one_spawn)),
              ElementsAre("1:0 MPI_Init*", "0 MPI_Comm_spawn"));
}

TEST_F(Traffic, AChildThatIsAboutToEndIsNotCountedBesideTheNext) {
  what_if.limits = {"children=1"};
  EXPECT_EQ(verdict_of(run("0: repeat 3 { Comm_spawn took=5ms -> child; Comm_disconnect child }\n"
                           "1-3:0: Comm_get_parent -> parent; Comm_disconnect parent; compute 1ms")),
            Verdict::pass);
}

TEST_F(Traffic, NoChildIsStartedAcrossADeadLink) {
  EXPECT_THAT(sites_of(strike("link-down:node=1", one_spawn)), ElementsAre("0 MPI_Comm_spawn*"));
  EXPECT_THAT(strike("link-down:node=1,at=5003us", one_spawn).notes, Contains(HasSubstr("MPI_Init")));
}

}  // namespace
}  // namespace mpirewind
