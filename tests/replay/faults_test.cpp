// Each kind of fault, with its outcome worked out from the figures in round_models.hpp.
#include <gmock/gmock.h>

#include "tests/support/round_models.hpp"
#include "traces/error.hpp"

namespace mpirewind {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

// Five rounds of 100 us of work and a rendezvous of 12 us: 560 us.
constexpr std::string_view stream =
    "0: repeat 5 { compute 100us; Send to=1 bytes=9984 @stream.c:4 }\n1: repeat 5 { Recv from=0 @stream.c:5 }";
// Three eager hops of 3 us each.
constexpr std::string_view relay =
    "0: Send to=1 bytes=984\n1-2: Recv from=prev; Send to=next bytes=984\n3: Recv from=2";

class Faults : public RoundModels {
 protected:
  Report inject(const std::string& fault, std::string_view trace = stream) {
    what_if.faults = {fault};
    return run(trace);
  }

  Duration lateness(const std::string& fault, std::string_view trace = stream) {
    const Report report = inject(fault, trace);
    EXPECT_EQ(verdict_of(report), Verdict::pass) << fault;
    EXPECT_EQ(report.replay->course, Course::finishes) << fault;
    return report.replay->late_by.value_or(-1s);
  }

  Finding harm(const std::string& fault, Course course, std::string_view trace = stream) {
    const Report report = inject(fault, trace);
    EXPECT_EQ(report.replay->course, course) << fault;
    EXPECT_EQ(report.findings.size(), 1) << fault;
    const Finding& finding = report.findings.at(0);
    EXPECT_EQ(finding.kind, course == Course::aborts ? Kind::crash : Kind::stall) << fault;
    EXPECT_EQ(finding.blame, Blame::fault) << fault;
    return finding;
  }
};

TEST_F(Faults, ACrashInACallLeavesThePeerWaiting) {
  const Finding finding = harm("crash:rank=1,in=MPI_Recv,nth=3", Course::aborts);
  EXPECT_THAT(finding.culprits, ElementsAre("1"));
  EXPECT_THAT(sites_of(finding), ElementsAre("1 MPI_Recv*", "0 MPI_Send"));
  EXPECT_EQ(finding.sites[1].event.position, 3);
  EXPECT_THAT(finding.basis, HasSubstr("struck at 224 us"));
}

TEST_F(Faults, ACrashCutsOffATransferUnderWay) {
  const Finding finding = harm("crash:rank=0,at=105us", Course::aborts);
  EXPECT_THAT(sites_of(finding), ElementsAre("0 MPI_Send*", "1 MPI_Recv"));
  EXPECT_EQ(finding.sites[1].event.position, 1);
}

TEST_F(Faults, ACrashInFinalizeHoldsTheOthersThere) {
  EXPECT_THAT(sites_of(harm("crash:rank=1,in=Finalize", Course::aborts)),
              ElementsAre("1 MPI_Finalize*", "0 MPI_Finalize"));
}

TEST_F(Faults, ACrashInsideACollectiveHoldsThoseWhoNeedIt) {
  // Rank 0 has sent its first block when it dies, so rank 1 gets through both rounds; rank 2 needs its second.
  const Finding finding = harm("crash:rank=0,at=1us", Course::aborts, "0-3: Allreduce count=1 type=double");
  EXPECT_THAT(sites_of(finding),
              ElementsAre("0 MPI_Allreduce*", "2 MPI_Allreduce", "1 MPI_Finalize", "3 MPI_Finalize"));
}

TEST_F(Faults, ALostNodeTakesAllItsRanks) {
  what_if.ranks_per_node = 2;
  const Finding finding = harm("node-loss:node=1,at=50us", Course::aborts, "0-3: compute 100us; Barrier");
  EXPECT_THAT(finding.culprits, ElementsAre("2", "3"));
  EXPECT_THAT(sites_of(finding), ElementsAre("2 MPI_Barrier*", "3 MPI_Barrier*", "0 MPI_Barrier", "1 MPI_Barrier"));
}

TEST_F(Faults, APauseCostsItsLengthUnlessThereIsSlack) {
  EXPECT_EQ(lateness("pause:rank=0,in=MPI_Send,nth=2,for=2s"), 2s);
  EXPECT_EQ(lateness("pause:rank=0,at=50us,for=1ms"), 1ms);
  // Rank 1 enters its second receive 100 us before the send.
  EXPECT_EQ(lateness("pause:rank=1,in=MPI_Recv,nth=2,for=130us"), 30us);
  EXPECT_EQ(lateness("pause:rank=1,in=MPI_Recv,nth=2,for=90us"), 0us);
}

TEST_F(Faults, APauseForGoodIsAStall) {
  EXPECT_THAT(sites_of(harm("pause:rank=0,at=150us", Course::hangs)), ElementsAre("0 MPI_Send*", "1 MPI_Recv"));
  EXPECT_THAT(harm("pause:rank=1,at=50us", Course::hangs).summary, HasSubstr("needs a process that has stopped"));
}

TEST_F(Faults, ASlowProcessStretchesItsWork) {
  EXPECT_EQ(lateness("slow:rank=0,factor=3"), 5 * 200us);
  EXPECT_NEAR(lateness("slow:rank=0,factor=2,for=80us").count(), 40'000, 1);
}

TEST_F(Faults, ALinkThatIsDownHoldsItsMessages) {
  EXPECT_EQ(lateness("link-down:node=1,at=90us,for=1ms"), 990us);
  EXPECT_THAT(sites_of(harm("link-down:node=1,at=150us", Course::hangs)), ElementsAre("0 MPI_Send*", "1 MPI_Recv*"));
}

TEST_F(Faults, AFlappingLinkCarriesOnlyWhileItIsUp) {
  // 12 us of transfer take three phases of 5 us, each after 10 us of waiting.
  EXPECT_EQ(lateness("link-flap:node=0,down=10us,up=5us", "0: Send to=1 bytes=9984\n1: Recv from=0"), 30us);
}

TEST_F(Faults, ADegradedLinkStretchesItsTransfers) {
  EXPECT_NEAR(lateness("link-degraded:node=1,factor=4").count(), 5 * 36'000, 15);
  EXPECT_NEAR(lateness("link-degraded:node=1,peer=2,factor=2", relay).count(), 3000, 1);
}

TEST_F(Faults, APartitionStopsWhatCrossesIt) {
  EXPECT_EQ(lateness("partition:nodes=0-1,for=10us", relay), 7us);
  const Finding finding = harm("partition:nodes=0,1", Course::hangs, relay);
  EXPECT_THAT(finding.summary, HasSubstr("from rank 1 to rank 2 cannot cross"));
  EXPECT_THAT(sites_of(finding), ElementsAre("2 MPI_Recv*", "3 MPI_Recv", "0 MPI_Finalize", "1 MPI_Finalize"));
}

TEST_F(Faults, ALostMessageStallsItsReceiver) {
  EXPECT_THAT(harm("lose-message:from=2,to=3", Course::hangs, relay).culprits, ElementsAre("3"));
  EXPECT_EQ(harm("lose-message:from=0,nth=4", Course::hangs).sites.at(0).event.position, 4);
  EXPECT_THAT(harm("lose-message:from=1", Course::hangs, "0: Recv from=any -> from=1\n1: Send to=0").culprits,
              ElementsAre("0"));
}

TEST_F(Faults, ADelayedMessageComesLate) {
  EXPECT_EQ(lateness("delay-message:from=1,for=1ms", relay), 1ms);
  EXPECT_EQ(lateness("delay-message:for=1ms", relay), 3ms);
}

TEST_F(Faults, AStuckTransferIsAStallAndNoDeadlock) {
  constexpr std::string_view exchange =
      "0-1: Irecv from=prev bytes=1MB; Irecv from=prev tag=1; Send to=next bytes=1MB; Waitall\n"
      "0-1: Send to=next tag=2; Recv from=prev tag=2";
  what_if.ranks_per_node = 2;
  EXPECT_THAT(harm("stuck-transfer:above=80kB,transport=shm", Course::hangs, exchange).culprits, ElementsAre("0", "1"));
  EXPECT_THAT(harm("stuck-transfer:above=9983", Course::hangs).summary, HasSubstr("9,984 B from rank 0 to rank 1"));
  EXPECT_THAT(inject("stuck-transfer:above=9984").findings, IsEmpty());
  EXPECT_THAT(inject("stuck-transfer:above=1kB,transport=network").findings, IsEmpty());
  EXPECT_THAT(harm("stuck-transfer:above=1kB", Course::hangs, "0-1: Bcast root=0 bytes=1MB").culprits,
              ElementsAre("0", "1"));
}

TEST_F(Faults, JitterIsBoundedAndFollowsTheSeed) {
  what_if.seed = 1;
  const Duration first = lateness("jitter:max=1ms", relay);
  EXPECT_GT(first, 0ms);
  EXPECT_LE(first, 3ms);
  EXPECT_EQ(lateness("jitter:max=1ms", relay), first);
  what_if.seed = 2;
  EXPECT_NE(lateness("jitter:max=1ms", relay), first);
}

TEST_F(Faults, AFailingSpawnOrConnectAbortsItsCaller) {
  const Finding spawn = harm("fail-spawn:nth=2", Course::aborts,
                             "0: repeat 3 { Comm_spawn -> child; Comm_disconnect child }\n"
                             "1-3:0: Comm_get_parent -> parent; Comm_disconnect parent");
  EXPECT_THAT(sites_of(spawn), ElementsAre("0 MPI_Comm_spawn*"));
  EXPECT_EQ(spawn.sites[0].event.position, 3);
  const Finding connect = harm("fail-connect", Course::aborts,
                               "0: Open_port port=p; Comm_accept port=p self -> c; Comm_disconnect c; Close_port\n"
                               "1: Comm_connect port=p self -> c; Comm_disconnect c");
  EXPECT_THAT(sites_of(connect), Contains("1 MPI_Comm_connect*"));
  EXPECT_THAT(sites_of(connect), Contains("0 MPI_Comm_accept"));
}

TEST_F(Faults, ALoweredCeilingStopsTheFirstCallAboveIt) {
  // Three communicators are held when the ceiling drops to four, so the fifth fails.
  const Report report =
      inject("ceiling:communicators=4,at=3500us", "0: repeat 8 { compute 1ms; Comm_dup }; repeat 8 { Comm_free }");
  ASSERT_EQ(report.findings.size(), 1);
  EXPECT_EQ(report.findings[0].kind, Kind::exhaustion);
  EXPECT_EQ(report.findings[0].fault, "ceiling:communicators=4,at=3500us");
  EXPECT_EQ(report.findings[0].sites.at(0).event.position, 5);
  EXPECT_EQ(report.replay->course, Course::aborts);
}

TEST_F(Faults, AChildIsStruckWhenItIsSpawned) {
  EXPECT_THAT(harm("crash:rank=1:0", Course::aborts,
                   "0: Comm_spawn -> child; Recv from=0 child; Comm_free child\n1:0: Comm_get_parent -> parent; Send "
                   "to=0 parent")
                  .culprits,
              ElementsAre("1:0"));
}

TEST_F(Faults, AreSetOffByACycleOfTheRecordedOrTheExtendedRun) {
  EXPECT_THAT(harm("crash:rank=1,cycle=4", Course::aborts).basis, HasSubstr("struck at 336 us"));
  EXPECT_THAT(inject("crash:rank=1,cycle=9").notes, Contains(HasSubstr("the run ended before that cycle")));
  what_if.cycles = 20;
  EXPECT_THAT(harm("crash:rank=1,cycle=9", Course::aborts).basis, HasSubstr("struck at 896 us"));
}

TEST_F(Faults, ThatNeverFireAreSaidSo) {
  EXPECT_THAT(inject("crash:rank=1,in=MPI_Recv,nth=6").notes,
              Contains(HasSubstr("never fired: the run makes 5 calls")));
  const Report late = inject("crash:rank=1,at=1s");
  EXPECT_THAT(late.notes, Contains(HasSubstr("never fired: the run ended before that time")));
  EXPECT_EQ(nanoseconds_of(late), 560'000);
  EXPECT_EQ(verdict_of(late), Verdict::pass);
}

TEST_F(Faults, CountTheCallsOfEachProcessByItself) {
  const std::string_view shifts = "0-3: repeat 10 { compute 10ms; Sendrecv to=next from=prev bytes=8 }";
  EXPECT_THAT(inject("slow:factor=2,in=MPI_Sendrecv,nth=11", shifts).notes,
              Contains(HasSubstr("never fired: no process makes more than 10 calls")));
  EXPECT_EQ(lateness("slow:factor=2,in=MPI_Sendrecv,nth=8", shifts), 20ms);
}

TEST_F(Faults, ThatPassTheEndOfTheClockAreRefusedAndNoHang) {
  EXPECT_THAT([&] { inject("slow:factor=1e6", "0: compute 1h; Send to=1\n1: Recv from=0"); },
              ThrowsMessage<InputError>(HasSubstr("more than 73 years")));
}

TEST_F(Faults, BringOutARaceThatStaysTheProgramsOwn) {
  const Report report = inject("pause:rank=1,in=MPI_Send,for=2s",
                               "0: Recv from=any -> from=1\n0: Recv from=2\n1: Send to=0\n2: compute 1ms; Send to=0");
  ASSERT_EQ(report.findings.size(), 1);
  EXPECT_EQ(report.findings[0].blame, Blame::application);
  EXPECT_THAT(report.findings[0].notes, Contains(HasSubstr("does not happen without the injected faults")));
}

TEST_F(Faults, ComeFromAFileInEitherForm) {
  what_if.fault_file = write("faults", "# two of them\r\npause:rank=0,for=1ms\r\n\r\nSLOW: rank = 0, factor = 2");
  const Duration from_lines = run(stream).replay->late_by.value();
  what_if.fault_file = write("faults.toml",
                             "format = 1\n[[fault]]\nkind = 'pause'\nrank = 0\nfor = '1ms'\n"
                             "[[fault]]\nkind = 'slow'\nrank = 0\nfactor = 2\n");
  EXPECT_EQ(run(stream).replay->late_by, from_lines);
  EXPECT_NEAR(from_lines.count(), 1'500'000, 10);
}

TEST_F(Faults, ThatAreMistypedGetTheNearestSpelling) {
  const auto refusal = [&](const std::string& fault, const std::string& cause) {
    EXPECT_THAT([&] { inject(fault); }, ThrowsMessage<InputError>(HasSubstr(cause)));
  };
  refusal("crsh:rank=1", "did you mean 'crash'");
  refusal("crash:rnak=1", "did you mean 'rank'");
  refusal("crash:rank=1,in=MPI_Rcv", "did you mean 'MPI_Recv'");
  refusal("crash:rank=2", "a rank from 0 to 1");
  refusal("pause:rank=0,for=soon", "a time such as 2s");
  refusal("stuck-transfer:transport=smh", "shm");
}

}  // namespace
}  // namespace mpirewind
