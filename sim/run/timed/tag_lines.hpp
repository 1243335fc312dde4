// Tags that count the cycles come to equal others, and then messages match otherwise than in the rounds before.
#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "traces/call.hpp"

namespace mpirewind {

class TagLines {
 public:
  // A tag as it is now, and as it will be after one period.
  void add(Tag now, Tag later);
  // How many periods can pass before two tags with different steps meet, if each may be `margin` periods off.
  std::uint64_t periods_apart(std::uint64_t margin) const;

 private:
  // A counting tag stops at either end of the range.
  std::map<std::int64_t, std::set<std::int64_t>> by_step_{{0, {0, INT32_MAX}}};
};

}  // namespace mpirewind
