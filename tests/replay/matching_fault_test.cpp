#include <gmock/gmock.h>

#include "tests/support/reports.hpp"
#include "traces/formats/text.hpp"

namespace mpirewind {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::StartsWith;

class FaultBehindAHang : public testing::Test {
 protected:
  // The option that check offers, after seeing that a replay inside SMPI ends in the same calls with it.
  static std::string offer_for(std::string_view text) {
    const Trace trace = parse_text_trace("library \"Open MPI v4.1.4\"\n" + std::string(text));
    const Finding observed = check_report(trace, {}).findings.at(0);
    constexpr std::string_view lead = "replay ends in the same calls ";
    const auto note =
        std::ranges::find_if(observed.notes, [&](const std::string& one) { return one.starts_with(lead); });
    if (note == observed.notes.end()) return "";
    if (const std::size_t option = note->find("--fault "); option != std::string::npos) {
      const Finding injected = replay_report(trace, {{.faults = {note->substr(option + 8)}}}).findings.at(0);
      for (const Site& site : observed.sites) {
        EXPECT_THAT(injected.sites, Contains(testing::Field(&Site::event, site.event))) << *note;
      }
    }
    return note->substr(lead.size());
  }
};

TEST_F(FaultBehindAHang, OffersAStuckTransferForALargeMessage) {
  EXPECT_EQ(offer_for("0: Recv from=1; Recv from=1 -> unfinished\n1: Send to=0; Send to=0 bytes=80kB -> unfinished"),
            "with --fault stuck-transfer:above=79999,transport=shm");
  EXPECT_EQ(
      offer_for(
          "0-1: process host=a\n2: process host=b\n0-2: Bcast bytes=8\n0-2: Allreduce bytes=1MB op=user -> unfinished"),
      "with --fault stuck-transfer:above=999999,transport=shm");
}

TEST_F(FaultBehindAHang, OffersALostMessageWhereOthersOfItsSizeArrived) {
  EXPECT_EQ(offer_for("0: Recv from=1; Recv from=1 -> unfinished\n1: Send to=0; Send to=0; Recv from=0 -> unfinished"),
            "with --fault lose-message:rank=1,in=MPI_Send,nth=2,from=1,to=0");
}

TEST_F(FaultBehindAHang, OffersTheEagerLimitForSendsThatWaitForEachOther) {
  EXPECT_THAT(offer_for("0-1: Send to=next bytes=1MB -> unfinished"), HasSubstr("OMPI_MCA_btl_vader_eager_limit"));
  EXPECT_THAT(offer_for("0-1: Send to=next bytes=100 -> unfinished"), StartsWith("with --eager-limit 99,"));
}

TEST_F(FaultBehindAHang, OffersNothingForADeadlockThatNoLibraryEscapes) {
  EXPECT_EQ(offer_for("0-1: Recv from=next -> unfinished"), "");
  EXPECT_EQ(offer_for("0: Isend to=1; Irecv from=1; Waitall -> unfinished\n1: Barrier -> unfinished"), "");
}

}  // namespace
}  // namespace mpirewind
