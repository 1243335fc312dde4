#include "sim/program/loops/usual_times.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "sim/program/selects/select.hpp"

namespace mpirewind {
namespace {

constexpr Position calls_averaged_max = 1 << 16;

struct Computing {
  Duration total{};
  std::int64_t calls = 0;

  double mean() const { return static_cast<double>(total.count()) / static_cast<double>(calls); }
};

Duration computing_before(const Sequence& events, Position position) {
  const Duration before = clock_before(events, position);
  return std::max(events.timing(position).start - before, Duration{});
}

std::map<std::uint64_t, Computing> computing_by_site(const Sequence& events, Position first, Position end) {
  std::map<std::uint64_t, Computing> sites;
  for (Position position = first; position < end; ++position) {
    Computing& site = sites[site_key(events.call(position))];
    site = {site.total + computing_before(events, position), site.calls + 1};
  }
  return sites;
}

}  // namespace

std::vector<Timing> with_usual_computing(const Sequence& events, Position earliest, Position first, Position end) {
  const Position before = std::min(first - std::min(earliest, first), calls_averaged_max);
  const auto usual = computing_by_site(events, first - (before - before % (end - first)), end);
  const auto own = computing_by_site(events, first, end);
  std::vector<Timing> timings;
  Duration shift{};
  for (Position position = first; position < end; ++position) {
    const std::uint64_t site = site_key(events.call(position));
    const Duration computing = computing_before(events, position);
    const double share =
        own.at(site).total > Duration{} ? static_cast<double>(computing.count()) / own.at(site).mean() : 1;
    shift += Duration(std::llround(share * usual.at(site).mean())) - computing;
    timings.push_back(events.timing(position));
    timings.back().start += shift;
  }
  return timings;
}

}  // namespace mpirewind
