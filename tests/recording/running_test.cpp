#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <fstream>
#include <random>

#include "tests/recording/recorded.hpp"
#include "tests/support/reports.hpp"
#include "traces/load.hpp"
#include "traces/log/era.hpp"
#include "traces/log/log.hpp"

namespace mpirewind {
namespace {

// A finished recording, put back to how its logs looked while they were written, each at a moment of its own.
class Running : public ::testing::Test {
 protected:
  ~Running() override {
    for (const int lock : locks_) close(lock);
  }

  static const Recorded& whole() {
    static const Recorded run(job_of("openmpi", 4, {"any_order", "rounds", "1", "1000"}));
    return run;
  }

  Trace look_at(const std::vector<std::uint64_t>& percentages) {
    const std::filesystem::path folder = scratch_path();
    create_directory(folder);
    copy_file(whole().folder / "lines", folder / "lines");
    for (const std::filesystem::path& path : list_logs(whole().folder)) {
      Log log = read_log(path);
      std::string_view era = log.eras.at(0).records;
      era = era.substr(0, sound_length(era.substr(0, era.size() * percentages.at(log.head.pulse.rank) / 100), true));
      log.header.parts[0].commit = Commit::of(era.size(), log_checksum(era));
      log.header.seal = log.header.sealed_size = log.header.marks = 0;
      std::ofstream(folder / path.filename()) << bytes_of(log.header) << encoded(log.head.identity) << era;
      flock(locks_.emplace_back(open((folder / path.filename()).c_str(), O_RDONLY | O_CLOEXEC)), LOCK_EX);
    }
    return load_trace(folder);
  }

 private:
  std::vector<int> locks_;
};

TEST_F(Running, LogsThatEndAtDifferentMomentsShowNoError) {
  std::mt19937 random(1);
  for (int look = 0; look < 40; ++look) {
    std::vector<std::uint64_t> percentages(4);
    for (std::uint64_t& percentage : percentages) percentage = 20 + random() % 80;
    SCOPED_TRACE(::testing::PrintToString(percentages));
    const Trace trace = look_at(percentages);
    ASSERT_EQ(complaints_of(recorded_run_report(trace)),
              "the job was still making progress when its recording ended\n");
    ASSERT_EQ(verdict_of(check_report(trace, {.search = {.budget = 10'000}})), Verdict::inconclusive);
  }
}

TEST_F(Running, OnlyWhatIsAheadOfTheEarliestLogIsDropped) {
  const Trace trace = look_at({90, 50, 90, 90});
  for (std::size_t rank = 0; rank < 4; ++rank) {
    const Position all = whole().trace.threads[rank].events.size();
    EXPECT_GT(trace.threads[rank].events.size(), all * 3 / 10);
    EXPECT_LT(trace.threads[rank].events.size(), all * 7 / 10);
  }
}

}  // namespace
}  // namespace mpirewind
