#include <fstream>

#include "tests/recording/recorded.hpp"
#include "traces/error.hpp"
#include "traces/load.hpp"
#include "traces/log/log.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

using ::testing::HasSubstr;

class Damage : public ::testing::Test {
 protected:
  Damage() { std::filesystem::copy(original().folder, folder); }

  static const Recorded& original() {
    static const Recorded run(job_of("mpich", 2, {"calls", "messages"}));
    return run;
  }

  static void overwrite(const std::filesystem::path& path, const std::string& content) {
    std::ofstream(path, std::ios::binary) << content;
  }

  // The other process stays whole, and what remains of this one is what it really did.
  void expect_noticed(std::size_t offset) const {
    const Trace trace = load_trace(folder);
    ASSERT_THAT(gaps_of(trace), HasSubstr(log.filename())) << "at byte " << offset;
    ASSERT_EQ(trace.processes.at(1).ending.fate, Fate::unknown) << "at byte " << offset;
    ASSERT_EQ(trace.threads[0].events.size(), original().trace.threads[0].events.size());
    const Sequence& rest = trace.threads[1].events;
    for (Position position = 0; position < rest.size(); ++position) {
      ASSERT_EQ(rest.call(position).function, original().trace.threads[1].events.call(position).function);
    }
  }

  // Most of a header is unused room, where few samples do.
  static std::size_t next_offset(std::size_t offset) {
    return offset + (offset > 200 && offset < sizeof(LogHeader) - 97 ? 97 : 3);
  }

  const std::filesystem::path folder = scratch_path();
  const std::filesystem::path log = folder / list_logs(original().folder).at(1).filename();
  const std::string bytes = read_file(original().folder / log.filename(), Bytes::unlimited());
};

TEST_F(Damage, ACutAnywhereIsNamed) {
  for (std::size_t size = 0; size < bytes.size() && !HasFailure(); size = next_offset(size)) {
    overwrite(log, bytes.substr(0, size));
    expect_noticed(size);
  }
  overwrite(log, bytes.substr(0, bytes.size() - 1));
  EXPECT_THAT(gaps_of(load_trace(folder)), HasSubstr("is cut short"));
  EXPECT_GT(load_trace(folder).threads[1].events.size(), 15);
}

TEST_F(Damage, AFlippedBitAnywhereIsNamed) {
  for (std::size_t offset = 0; offset < bytes.size() && !HasFailure(); offset = next_offset(offset)) {
    std::string flipped = bytes;
    flipped[offset] = static_cast<char>(flipped[offset] ^ 1 << offset % 8);
    overwrite(log, flipped);
    expect_noticed(offset);
  }
}

TEST_F(Damage, ASideFileIsCheckedToo) {
  overwrite(folder / "lines", read_file(folder / "lines", Bytes::unlimited()) + "x");
  EXPECT_THAT(gaps_of(load_trace(folder)), HasSubstr("source lines, is damaged"));
}

TEST_F(Damage, AMissingRankIsNamed) {
  remove(log);
  EXPECT_EQ(gaps_of(load_trace(folder)), "the log of rank 1 is missing\n");
}

TEST_F(Damage, ANewerFormatIsNamed) {
  std::string newer = bytes;
  newer[offsetof(LogHeader, version)] = 9;
  for (const std::filesystem::path& path : list_logs(folder)) overwrite(path, newer);
  EXPECT_THAT([&] { load_trace(folder); },
              ::testing::ThrowsMessage<InputError>(HasSubstr("format version 9, which is newer")));
}

TEST_F(Damage, TwoRunsInOneFolderStayApart) {
  const Recorded other(job_of("mpich", 2, {"calls", "datatypes"}));
  for (const std::filesystem::path& path : list_logs(other.folder)) copy_file(path, folder / path.filename());
  const Trace trace = load_trace(folder);
  EXPECT_EQ(gaps_of(trace), "the folder holds logs of 2 different runs\n");
  EXPECT_EQ(trace.jobs.size(), 2);
}

TEST_F(Damage, AHostWhoseClockIsWrongIsPutRight) {
  Log moved = read_log(log);
  const std::size_t old_size = moved.header.identity_size;
  moved.head.identity.host = "elsewhere";
  moved.head.identity.origin_wall_ns += Duration(std::chrono::hours(3)).count();
  const std::string identity = encoded(moved.head.identity);
  moved.header.identity_size = identity.size();
  moved.header.identity_sum = log_checksum(identity);
  moved.header.close();
  overwrite(log, std::string(bytes_of(moved.header)) + identity + bytes.substr(sizeof(LogHeader) + old_size));
  const Trace trace = load_trace(folder);
  EXPECT_EQ(gaps_of(trace), "");
  EXPECT_EQ(trace.texts[trace.processes[1].host], "elsewhere");
  EXPECT_LT(trace.threads[1].events.timing(1).start, std::chrono::minutes(5));
}

}  // namespace
}  // namespace mpirewind
