// How an amount grows over the cycles of a loop. Only its rises count: the cycles in which it was higher than ever
// before, since that is when a ceiling is met. It grows if it is still rising at the last cycle, which is to say that
// the pause since its last rise is one that it has made before, or that chance explains.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "sim/program/loops/loop.hpp"

namespace mpirewind {

// Growth over so many cycles is taken for a loop's habit, where that over fewer may be a list of fields or levels.
inline constexpr std::size_t habit_cycles_min = 10;
// Two rises may be a pair of buffers.
inline constexpr std::size_t rises_min = 3;

struct Rise {
  std::size_t cycle = 0;
  std::int64_t amount = 0;  // that it rose to
};

enum class Estimate : std::uint8_t { likeliest, fastest, slowest };

// Carries a growing amount on. Rises that come in a pattern go on in it, and their sizes may increase evenly. Any
// others go on at their mean rate, within three standard errors.
class GrowthLaw {
 public:
  const std::vector<Rise>& rises() const { return rises_; }
  bool is_exact() const { return !pattern_.empty(); }
  bool accelerates() const { return is_exact() ? pattern_increase_ > 0 : exponent_ > 1; }
  // Whether it may be a cache that is not full yet, or a pool that is still finding its size.
  bool may_stop() const { return may_stop_; }
  void allow_stop() { may_stop_ = true; }

  // The most that it had been by the end of a recorded cycle.
  std::int64_t recorded(std::size_t cycle) const;
  // The same for any cycle. An uneven amount is likeliest to go on as it did in `steady`, which is what a replay
  // repeats.
  double at(std::uint64_t cycle, CycleRange steady, Estimate estimate = Estimate::likeliest) const;

 private:
  friend class Trend;

  bool fit_pattern(std::size_t rises);
  double by_pattern(std::uint64_t cycle) const;

  std::size_t cycles_ = 0;
  std::vector<Rise> rises_;
  bool may_stop_ = false;

  Rise pattern_start_;
  std::vector<Rise> pattern_;          // the last period, counted from its start
  std::int64_t pattern_increase_ = 0;  // of each rise, from one period to the next

  double late_rate_ = 0;  // in the later half
  double slowest_rate_ = 0;
  double fastest_rate_ = 0;
  double exponent_ = 1;  // of the power of the cycle that it follows
  double speed_up_ = 1;  // of the rate, from the earlier half to the later
};

class Trend {
 public:
  explicit Trend(std::size_t cycles) : cycles_(cycles) {}

  // Cycles count from 0, and never go back.
  void note(std::size_t cycle, std::int64_t amount);
  // An old object was used again, as in a cache or a pool.
  void note_reuse(std::size_t cycle) { last_reuse_ = cycle; }

  // Nothing if it is bounded.
  std::optional<GrowthLaw> law() const;
  // The first cycle from which it rose no more.
  std::size_t settled() const;
  bool was_reused() const { return last_reuse_.has_value(); }
  std::size_t rise_count() const { return rises().size(); }
  // Whether it last rose in the later half, and no old object has been used since.
  bool rose_late() const { return 2 * settled() > cycles_ && last_reuse_.value_or(0) < settled(); }

 private:
  std::vector<Rise> rises() const;
  bool floor_rises() const;
  bool has_stopped(const GrowthLaw& law) const;
  bool fit_rates(GrowthLaw& law) const;

  std::size_t cycles_;
  // The first cycle often sets something up, so its amount hides no later rise.
  std::optional<Rise> first_;
  std::vector<Rise> later_;
  std::size_t last_noted_ = 0;
  std::optional<std::size_t> last_reuse_;
  std::array<std::optional<std::int64_t>, 4> least_;  // in each quarter of the loop
};

}  // namespace mpirewind
