// Counts whether the ranks' calls go together: a receive for each send, and all members in each collective. Laws are
// fitted one by one, so this is what shows if they have stopped describing one program.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "sim/program/extrapolation/held_handles.hpp"

namespace mpirewind::laws {

class Balance {
 public:
  // With wildcards, messages are told apart only by where they go.
  explicit Balance(bool wildcards) : wildcards_(wildcards) {}

  // Before `held` follows the call.
  void add(const Call& call, const HeldHandles& held);
  // Once the communicator that a call made is held.
  void add_maker(const Call& call, const HeldHandles& held);

  // One for each thing that does not add up.
  std::vector<std::pair<Function, SiteId>> odd_calls() const;

 private:
  using Key = std::tuple<std::uint64_t, Function, std::int64_t, std::int64_t, Tag>;

  struct Account {
    std::int64_t sum = 0;
    std::pair<Function, SiteId> last;
  };

  void book(const Key& key, std::int64_t amount, const Call& call);
  void book_member(const HeldHandles::Group& group, Rank root, const Call& call);

  bool wildcards_;
  std::map<Key, Account> accounts_;
};

}  // namespace mpirewind::laws
