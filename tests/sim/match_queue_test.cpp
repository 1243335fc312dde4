#include "sim/mpi/match_queue.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "models/random.hpp"

namespace mpirewind {
namespace {

template <typename Test>
OperationId oldest(const std::vector<MatchQueue::Entry>& entries, Test test) {
  const auto found =
      std::find_if(entries.begin(), entries.end(), [&](const auto& entry) { return test(entry.envelope); });
  return found == entries.end() ? OperationId::none : found->operation;
}

// The queues grow well past the length at which they change to an index, and shrink again.
TEST(MatchQueue, FindsTheOldestThatFitsAtAnyLength) {
  Random random(1);
  const auto envelope = [&](double wild) {
    return Envelope{as<CommId>(random.between(0, 1)), random.chance(wild) ? Rank::any : as<Rank>(random.between(0, 5)),
                    random.chance(wild) ? Tag::any : as<Tag>(random.between(0, 5))};
  };
  for (const bool holds_receives : {true, false}) {
    MatchQueue queue;
    std::vector<MatchQueue::Entry> plain;
    for (std::uint32_t step = 0; step < 2000; ++step) {
      if (plain.empty() || random.chance(step % 500 < 250 ? 0.8 : 0.15)) {
        plain.push_back({envelope(holds_receives ? 0.1 : 0), as<OperationId>(step)});
        queue.push(plain.back().envelope, plain.back().operation);
      } else {
        const auto gone = plain.begin() + static_cast<std::ptrdiff_t>(random.between(0, plain.size() - 1));
        queue.erase(gone->operation);
        plain.erase(gone);
      }
      ASSERT_EQ(queue.size(), plain.size());
      const Envelope asked = envelope(holds_receives ? 0 : 0.3);
      if (holds_receives) {
        ASSERT_EQ(queue.first_accepting(asked),
                  oldest(plain, [&](const Envelope& one) { return accepts(one, asked); }));
      } else {
        const std::vector<OperationId> heads = queue.heads(asked);
        ASSERT_EQ(heads.empty() ? OperationId::none : heads.front(),
                  oldest(plain, [&](const Envelope& one) { return accepts(asked, one); }));
      }
    }
  }
}

}  // namespace
}  // namespace mpirewind
