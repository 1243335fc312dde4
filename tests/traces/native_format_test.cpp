#include <gmock/gmock.h>

#include <random>
#include <sstream>

#include "tests/traces/random_trace.hpp"
#include "tests/traces/trace_contents.hpp"
#include "traces/error.hpp"
#include "traces/formats/native.hpp"
#include "traces/formats/native/blocks.hpp"
#include "traces/formats/text.hpp"
#include "traces/validate.hpp"

namespace mpirewind {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::size_t native_head_bytes = 16;

std::string native_bytes_of(const Trace& trace) {
  std::ostringstream out;
  write_native_trace(trace, out);
  return out.str();
}

Trace from_native_bytes(const std::string& bytes) {
  std::istringstream in(bytes);
  Trace trace = read_native_trace(in);
  validate(trace);
  return trace;
}

bool is_refused_or_has_gap(const std::string& bytes) {
  try {
    return !from_native_bytes(bytes).gaps.empty();
  } catch (const InputError&) {
    return true;
  }
}

const std::string& small_native_file() {
  static const std::string bytes = native_bytes_of(parse_text_trace("0: Ssend to=1 @a.c:1\n1: Recv from=0"));
  return bytes;
}

// The small file as another release might have written it.
std::string with_table_text_replaced(std::string_view from, std::string_view to) {
  std::istringstream in(small_native_file());
  std::ostringstream out;
  out << small_native_file().substr(0, native_head_bytes);
  for (BlockReader blocks(in.seekg(native_head_bytes)); blocks.next();) {
    std::string content(blocks.content());
    if (blocks.kind() == BlockKind::tables) content.replace(content.find(from), from.size(), to);
    write_block(out, blocks.kind(), content);
  }
  return out.str();
}

TEST(NativeFormat, LosesNothingOfRandomTraces) {
  for (std::uint64_t seed = 100; seed < 130; ++seed) {
    Trace trace = random_trace(seed);
    validate(trace);
    ASSERT_THAT(contents_of(from_native_bytes(native_bytes_of(trace))), testing::ContainerEq(contents_of(trace)))
        << "seed " << seed;
  }
}

TEST(NativeFormat, NoticesACutOrAFlipAtAnyByte) {
  const std::string& bytes = small_native_file();
  ASSERT_FALSE(is_refused_or_has_gap(bytes));
  for (std::size_t at = 0; at < bytes.size(); at += at < 64 ? 1 : 7) {
    std::string flipped = bytes;
    flipped[at] = static_cast<char>(flipped[at] ^ 1 << at % 8);
    EXPECT_TRUE(is_native_trace(flipped));
    EXPECT_THAT(from_native_bytes(flipped).gaps, testing::SizeIs(1)) << "flip at " << at;
    EXPECT_TRUE(is_refused_or_has_gap(bytes.substr(0, at))) << "cut at " << at;
  }
  EXPECT_THAT(from_native_bytes(bytes + bytes).gaps.at(0).cause, HasSubstr("damaged"));
  EXPECT_THAT(from_native_bytes(bytes + "x").gaps.at(0).cause, HasSubstr("past its end"));
}

TEST(NativeFormat, DamageCostsOnlyTheRanksThatWereThere) {
  Trace trace;
  trace.add_job(3);
  std::mt19937_64 engine(trace.threads.size());
  for (std::size_t event = 0; event < 30'000; ++event) {
    trace.append(as<ThreadId>(event % 3), {{Function::Barrier}, {Duration(engine() >> 4), Duration(engine() >> 4)}});
  }
  std::string bytes = native_bytes_of(trace);
  bytes[bytes.size() / 2] ^= 1;
  const Trace damaged = from_native_bytes(bytes);
  EXPECT_THAT(damaged.gaps.at(0).cause, testing::EndsWith("calls of rank 1 are lost"));
  EXPECT_EQ(damaged.processes[1].ending.fate, Fate::unknown);
  EXPECT_GT(damaged.threads[1].events.size(), 0);
  EXPECT_EQ(damaged.threads[2].events.at(9999), trace.threads[2].events.at(9999));
}

TEST(NativeFormat, RefusesANewerVersionByName) {
  std::string bytes = small_native_file();
  bytes.replace(native_head_bytes - 2, 2, "\x04\xfb");
  EXPECT_THAT([&] { from_native_bytes(bytes); }, ThrowsMessage<InputError>(HasSubstr("format version 4")));
}

TEST(NativeFormat, GoesByTheNamesOfFunctions) {
  EXPECT_EQ(from_native_bytes(with_table_text_replaced("MPI_Ssend", "MPI_Rsend")).threads[0].events.call(1).function,
            Function::Rsend);
  const Trace foreign = from_native_bytes(with_table_text_replaced("MPI_Ssend", "MPI_Xsend"));
  EXPECT_THAT(calls_of(foreign, 0), testing::ElementsAre(testing::StartsWith("MPI_Xsend(")));
  EXPECT_TRUE(foreign.census.functions.test(index(Function::Other)));
}

}  // namespace
}  // namespace mpirewind
