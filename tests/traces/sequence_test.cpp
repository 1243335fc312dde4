#include "traces/sequence.hpp"

#include <gtest/gtest.h>

#include <random>

namespace mpirewind {
namespace {

// A loop of ten calls with uneven timings, in which tags may count up.
Event loop_event(Position position, bool counting) {
  Event event{{.function = position % 10 < 5 ? Function::Irecv : Function::Isend, .request = as<Handle>(position % 10)},
              {Duration(position * 3000 + position * position % 97), Duration(200 + position % 501)}};
  event.call.send = {1024, as<Rank>(position % 5), as<Tag>(counting ? position / 10 : 7)};
  return event;
}

Event noisy_event(std::mt19937_64& engine) {
  Event event{{.function = as<Function>(engine() % 4), .in_place = engine() % 9 == 0}};
  if (engine() % 3 == 0) event.call.value = static_cast<std::int64_t>(engine());
  event.timing = {Duration(static_cast<std::int64_t>(engine()) / 8), Duration(engine() % 1000), engine() % 3,
                  engine() % 2 == 0};
  return event;
}

double packed_bytes_per_call(bool counting) {
  constexpr Position events = 10 * chunk_capacity;
  Sequence sequence;
  for (Position position = 0; position < events; ++position) sequence.append(loop_event(position, counting));
  sequence.seal();
  std::size_t bytes = 0;
  for (std::size_t chunk = 0; chunk < sequence.chunk_count(); ++chunk) bytes += sequence.packed_chunk(chunk).size();
  for (Position position = 0; position < events; ++position)
    EXPECT_EQ(sequence.at(position), loop_event(position, counting));
  return static_cast<double>(bytes) / events;
}

// A chunk with no differences at all, as a release with any table of functions would read it.
TEST(Sequence, APackedCallDoesNotDependOnTheNumberOfFunctions) {
  Sequence events;
  events.append_packed(std::string_view("\2\0\0\0\0\0", 6), 1);
  EXPECT_EQ(events.call(0).function, Function{0});
}

TEST(Sequence, ALoopCostsLittleMoreThanItsFourBytesOfTiming) {
  EXPECT_LT(packed_bytes_per_call(false), 4.7);
  EXPECT_LT(packed_bytes_per_call(true), 6.0);
}

TEST(Sequence, BehavesLikeAVectorUnderRandomUse) {
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    std::mt19937_64 engine(seed);
    Sequence sequence;
    std::vector<Event> model;
    for (int step = 0; step < 3000; ++step) {
      const std::uint64_t choice = engine() % 1000;
      if (choice < 600 || model.empty()) {
        sequence.append(model.emplace_back(seed % 2 == 0 ? noisy_event(engine) : loop_event(model.size(), seed > 2)));
      } else if (choice < 603) {
        sequence.seal();
      } else if (choice < 605) {
        model.resize(model.size() - engine() % std::min<std::size_t>(model.size(), 300));
        sequence.truncate(model.size());
      } else if (choice < 607) {
        sequence = Sequence(sequence);
      } else if (choice < 608) {
        sequence.stay_unpacked();
      } else {
        const Position position = engine() % 2 == 0 ? engine() % model.size() : model.size() - 1;
        ASSERT_EQ(sequence.at(position), model[position]) << "seed " << seed << " step " << step;
      }
    }
    ASSERT_EQ(sequence.size(), model.size());
    for (Position position = model.size(); position-- > 0;) ASSERT_EQ(sequence.at(position), model[position]);
  }
}

TEST(Sequence, AReferenceOutlastsTheReadingOfOneOtherChunk) {
  Sequence sequence;
  for (Position position = 0; position < 4 * chunk_capacity; ++position) sequence.append(loop_event(position, true));
  sequence.seal();
  for (Position position = 0; position < 3 * chunk_capacity; position += 100) {
    const Call& held = sequence.call(position);
    EXPECT_NE(sequence.call(position + chunk_capacity), held);
    EXPECT_EQ(held, loop_event(position, true).call);
  }
}

TEST(Sequence, ACopyOutlivesItsOriginal) {
  auto original = std::make_unique<Sequence>();
  original->append(loop_event(3, false));
  EXPECT_EQ(original->call(0).request, Handle{3});
  const Sequence copy = *original;
  original.reset();
  EXPECT_EQ(copy.at(0), loop_event(3, false));
}

}  // namespace
}  // namespace mpirewind
