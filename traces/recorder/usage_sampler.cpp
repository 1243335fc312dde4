#include "traces/recorder/usage_sampler.hpp"

#include <algorithm>
#include <bit>

#include "traces/recorder/own_heap.hpp"
#include "traces/recorder/state.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

constexpr std::uint64_t samples_per_doubling = 8;
constexpr Ticks site_samples_budget = 1U << 18U;    // about 2 ms in all
constexpr Ticks first_sample_interval = 1U << 17U;  // about 1 ms
constexpr Ticks sample_interval_growth = 256;       // each is longer by this fraction
constexpr Ticks sample_cost_ratio = 200;            // of the shortest interval to the cost of a sample
constexpr Ticks interval_stretch_max = 8;           // since a sample that lost its processor says nothing of the next

std::uint64_t next_sampled_after(std::uint64_t count) {
  return count + std::max<std::uint64_t>(std::bit_floor(count) / samples_per_doubling, 1);
}

// These take so long that a sample is nothing beside them.
bool is_dynamic(const Invocation& call) {
  const Action action = call.meaning->action;
  return action == Action::spawn || action == Action::accept || action == Action::connect || action == Action::join ||
         call.binding->function == Function::Comm_disconnect;
}

}  // namespace

[[gnu::cold]] void UsageSampler::sample_if_due(Invocation& call, Ticks end) {
  CallSite& site = *call.site;
  const bool by_time = end >= next_time_;
  const Object made = call.meaning->makes;
  const bool opens = made == Object::window || made == Object::file || is_dynamic(call);
  const bool by_count = calls_ >= next_call_;
  if (by_count) next_call_ = next_sampled_after(calls_);
  if (site.uses >= site.next_sampled_use) site.next_sampled_use = is_dynamic(call) ? 0 : next_sampled_after(site.uses);
  const bool is_extra = !by_time && !by_count && !opens;
  if (is_extra && spent_on_sites_ > site_samples_budget) {
    site.next_sampled_use = UINT64_MAX;
    return;
  }
  const MemoryUse memory = memory_use();
  const auto own = static_cast<std::int64_t>(own_heap_size().count);
  const std::int64_t resident =
      memory.resident - own + static_cast<std::int64_t>(state->journal.dictionary().spare_room().count);
  const std::array usage{open_descriptors(), resident, resident - memory.shared, memory.allocated - own};
  call.revise();
  call.add_list(CallList::usage, usage);
  const Ticks cost = std::max(state->clock.now(), end) - end;
  if (is_extra) spent_on_sites_ += std::min(cost, site_samples_budget / 16);
  if (!by_time) return;
  interval_ = std::max(interval_ + interval_ / sample_interval_growth, first_sample_interval);
  next_time_ = end + std::clamp(cost * sample_cost_ratio, interval_, interval_ * interval_stretch_max);
}

}  // namespace mpirewind::recorder
