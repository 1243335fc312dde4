#include "tests/recording/recorded.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum Function;

TEST(Dynamic, ChildrenAndGrandchildrenAreLinkedToTheirSpawns) {
  const Recorded run(job_of("openmpi", 1, {"dynamic", "family"}));
  std::vector<std::uint32_t> sizes;
  for (const Job& job : run.trace.jobs) sizes.push_back(job.size);
  ASSERT_THAT(sizes, ElementsAre(1, 2, 1, 1));
  EXPECT_EQ(run.call(0, Comm_spawn, 0).value, 1);
  EXPECT_EQ(run.call(1, Comm_spawn).value, 2);
  EXPECT_EQ(run.call(0, Comm_spawn, 1).value, 3);
  EXPECT_THAT(run.list(run.call(0, Comm_spawn).items), ElementsAre(2));
  EXPECT_EQ(run.list(run.call(0, Comm_disconnect).usage).size(), 4);
  EXPECT_EQ(complaints_of(run.report()), "");
}

TEST(Dynamic, AChildThatWasNotRecordedIsSaidToBeSo) {
  const Recorded run(job_of("openmpi", 1, {"dynamic", "stranger"}));
  EXPECT_EQ(run.call(0, Comm_spawn).value, -1);
  EXPECT_EQ(run.call(0, Comm_spawn).receive.count, 6);  // glibc's smallest block has 24 bytes
  EXPECT_THAT(gaps_of(run.trace), HasSubstr("started a job that was not recorded"));
  EXPECT_THAT(run.report().findings, ::testing::IsEmpty());
}

TEST(Dynamic, NoFileKeepsArgumentsInfoValuesOrTheEnvironment) {
  JobOptions job = job_of("openmpi", 1, {"dynamic", "secrets", "hunter2"});
  job.command.insert(job.command.begin(), {"env", "PASSWORD=hunter2", "OMPI_MCA_token=hunter2"});
  const Recorded run(job);
  ASSERT_EQ(run.trace.processes.size(), 2);
  EXPECT_THAT(run.trace.texts[run.call(0, Comm_spawn_multiple).text], HasSubstr("dynamic.openmpi"));
  for (const auto& file : std::filesystem::directory_iterator(run.folder))
    EXPECT_EQ(read_file(file.path(), Bytes::unlimited()).find("hunter2"), std::string::npos) << file.path();
}

TEST(Dynamic, EachAcceptIsPairedWithItsConnect) {
  const Recorded run(job_of("openmpi", 3, {"dynamic", "clients"}));
  const std::vector links{run.call(0, Comm_accept, 0).value, run.call(0, Comm_accept, 1).value};
  EXPECT_THAT(links, ::testing::UnorderedElementsAre(1, 2));
  EXPECT_THAT(links, ElementsAre(run.call(2, Comm_connect).value, run.call(1, Comm_connect).value));
  EXPECT_EQ(complaints_of(run.report()), "");
}

}  // namespace
}  // namespace mpirewind
