#include "models/calibration.hpp"

#include <gmock/gmock.h>

#include "models/library.hpp"

namespace mpirewind {
namespace {

TEST(Calibration, KeepsWhatWasMeasuredBeforeTheJobEnded) {
  const Library library = parse_library(write_library(parse_calibration("library MPICH Version:\t4.0.2\nranks 3\n"
                                                                        "tags 1023\neager network unlimited\n"
                                                                        "time network 8 2100\ntime network 0 2000\n"
                                                                        "eager self none\ncommunicators 20")),
                                        "mine.toml");
  EXPECT_EQ(library.tag_bound, 1023);
  EXPECT_EQ(library.eager_limit(Transport::network), Bytes::unlimited());
  EXPECT_EQ(library.eager_limit(Transport::self), std::nullopt);
  EXPECT_EQ(library.channel(Transport::network).times.at(1).time, Duration{2100});
  EXPECT_EQ(library.eager_limit(Transport::shared_memory), Bytes{8255});
  EXPECT_EQ(library.resources[Resource::communicators].ceiling, 2046);
}

TEST(Calibration, TakesAnUnknownLibraryWithAnyName) {
  const Library library = parse_library(
      write_library(parse_calibration("library Bob's \"MPI\" \\ \x1b 1\neager shm 100\ntime shm 0 300\n")),
      "mine.toml");
  EXPECT_EQ(library.protocol(Transport::shared_memory, Bytes{100}), Protocol::eager);
  EXPECT_EQ(library.protocol(Transport::shared_memory, Bytes{101}), Protocol::rendezvous);
}

}  // namespace
}  // namespace mpirewind
