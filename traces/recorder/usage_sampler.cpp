#include "traces/recorder/usage_sampler.hpp"

#include <algorithm>
#include <bit>

#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

constexpr std::uint64_t samples_per_doubling = 8;
constexpr Ticks count_samples_budget = 1U << 19U;   // about 4 ms in all
constexpr Ticks first_sample_interval = 1U << 15U;  // about 250 microseconds
constexpr Ticks sample_interval_growth = 256;       // each is longer by this fraction
constexpr Ticks sample_cost_ratio = 20;             // of the shortest interval to the cost of a sample

// These take so long that a sample is nothing beside them.
bool is_dynamic(const Invocation& call) {
  const Action action = call.meaning->action;
  return action == Action::spawn || action == Action::accept || action == Action::connect || action == Action::join ||
         call.binding->function == Function::Comm_disconnect;
}

}  // namespace

[[gnu::cold]] void UsageSampler::sample_if_due(Invocation& call, Ticks end, const Clock& clock) {
  CallSite& site = *call.site;
  const bool by_time = end >= next_time_;
  const Object made = call.meaning->makes;
  const bool opens = made == Object::window || made == Object::file || is_dynamic(call);
  if (site.uses >= site.next_sampled_use) {
    const std::uint64_t stride = is_dynamic(call) ? 1 : std::bit_floor(site.uses) / samples_per_doubling;
    site.next_sampled_use = site.uses + std::max<std::uint64_t>(stride, 1);
  }
  if (!by_time && !opens && spent_on_counts_ > count_samples_budget) {
    site.next_sampled_use = UINT64_MAX;
    return;
  }
  const MemoryUse memory = memory_use();
  const std::array usage{open_descriptors(), memory.resident, memory.resident - memory.shared, memory.allocated};
  call.revise();
  call.add_list(CallList::usage, usage);
  const Ticks cost = std::max(clock.now(), end) - end;
  if (!by_time) {
    spent_on_counts_ += opens ? 0 : cost;
    return;
  }
  interval_ = std::max(interval_ + interval_ / sample_interval_growth, first_sample_interval);
  // A sample that lost its processor says nothing of the next one's cost.
  next_time_ = end + std::clamp(cost * sample_cost_ratio, interval_, interval_ * sample_cost_ratio);
}

}  // namespace mpirewind::recorder
