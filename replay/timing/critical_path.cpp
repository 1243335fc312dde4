#include "replay/timing/critical_path.hpp"

#include <utility>

namespace mpirewind {
namespace {

// A chain is destroyed by recursion, so this bounds the stack too.
constexpr std::uint32_t links_max = 1024;

}  // namespace

void CriticalPath::extend(Part part, Duration until) {
  if (until <= end_) return;
  last_ = std::make_shared<const Link>(Link{std::move(last_), part, until - std::exchange(end_, until)});
  if (++links_ < links_max) return;
  earlier_ = std::make_shared<const Totals>(totals());
  last_.reset();
  links_ = 0;
}

CriticalPath::Totals CriticalPath::totals() const {
  Totals sums = earlier_ ? *earlier_ : Totals();
  for (const Link* link = last_.get(); link != nullptr; link = link->before.get()) sums[link->part] += link->time;
  return sums;
}

}  // namespace mpirewind
