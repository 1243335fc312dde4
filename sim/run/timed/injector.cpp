#include "sim/run/timed/injector.hpp"
#include "sim/run/timed/network.hpp"

#include <algorithm>
#include <cmath>

namespace mpirewind {
namespace {

constexpr Duration horizon = std::chrono::hours(24 * 365 * 100);

// How much progress the fault has cost by `time`.
Duration progress_lost(const Fault& fault, Duration began, Duration time) {
  const Duration inside = std::clamp(time - began, Duration{}, fault.lasts.value_or(horizon));
  if (fault.kind() == FaultKind::link_flap) {
    const Duration period = fault.down + fault.up;
    return inside / period * fault.down + std::min(inside % period, fault.down);
  }
  if (fault.kind() != FaultKind::slow && fault.kind() != FaultKind::link_degraded) return inside;
  return inside - Duration(static_cast<Duration::rep>(static_cast<long double>(inside.count()) / fault.factor));
}

// The first moment by which the work is done and the fault lets things move.
std::optional<Duration> finish_under(const Fault& fault, Duration began, Duration start, Duration work) {
  const Duration lost_before = progress_lost(fault, began, start);
  const bool halts = fault.kind() != FaultKind::slow && fault.kind() != FaultKind::link_degraded;
  const Duration tick(halts ? 1 : 0);
  const auto done_by = [&](Duration time) {
    return (time + tick - start) - (progress_lost(fault, began, time + tick) - lost_before) >= work + tick;
  };
  require_countable(start + work);
  Duration low = start + work;
  Duration high = horizon;
  if (done_by(low)) return low;
  const bool stops_for_good = halts && !fault.lasts && fault.kind() != FaultKind::link_flap;
  if (!done_by(high - tick) && stops_for_good) return std::nullopt;
  while (high - low > Duration(1)) {
    const Duration middle = low + (high - low) / 2;
    (done_by(middle) ? high : low) = middle;
  }
  return high;
}

std::uint64_t seed_for(const Fault& fault, std::uint64_t seed) {
  for (const char letter : fault.spec.text()) seed = Random(seed ^ static_cast<unsigned char>(letter)).next();
  return seed;
}

}  // namespace

Injector::Injector(std::vector<Fault> faults, const Placement& placement, std::uint64_t seed)
    : faults_(std::move(faults)), states_(faults_.size()), placement_(&placement) {
  for (const Fault& fault : faults_) dice_.emplace_back(seed_for(fault, seed));
}

std::uint64_t Injector::calm_repeats(const std::vector<FaultState>& before, Duration now, double seconds) const {
  double repeats = 0x1p62;
  const auto until_time = [&](Duration time) {
    if (seconds > 0) repeats = std::min(repeats, std::chrono::duration<double>(time - now).count() / seconds);
  };
  const auto until_count = [&](std::uint64_t earlier, std::uint64_t count, std::optional<std::uint64_t> nth) {
    if (nth > earlier && count > earlier)
      repeats = std::min(
          repeats, (static_cast<double>(*nth) - static_cast<double>(count)) / static_cast<double>(count - earlier));
  };
  for (std::size_t number = 0; number < faults_.size(); ++number) {
    const Fault& fault = faults_[number];
    const FaultState& state = states_[number];
    const FaultState& earlier = before[number];
    if (state.counting != earlier.counting || state.began != earlier.began) return 0;
    if (!state.counting && !fault.onset.cycle) until_time(fault.onset.at);
    if (!state.began) {
      for (const auto& [process, calls] : state.calls)
        until_count(earlier.calls.contains(process) ? earlier.calls.at(process) : 0, calls, fault.onset.nth_call);
      continue;
    }
    // One that has just ended may still have had an effect.
    if (fault.lasts && now - std::chrono::duration<double>(seconds) > *state.began + *fault.lasts) continue;
    if (fault.lasts) until_time(*state.began + *fault.lasts);
    const bool throws_dice = fault.kind() == FaultKind::jitter || fault.messages.probability < 1;
    if (fault.kind() == FaultKind::link_flap || (throws_dice && state.messages > earlier.messages)) return 0;
    until_count(earlier.messages, state.messages, fault.messages.nth);
  }
  return static_cast<std::uint64_t>(std::max(repeats, 0.0));
}

void Injector::repeat(const std::vector<FaultState>& before, std::uint64_t times, Duration now, Duration left_out) {
  for (std::size_t number = 0; number < faults_.size(); ++number) {
    Fault& fault = faults_[number];
    FaultState& state = states_[number];
    const FaultState& earlier = before[number];
    for (auto& [process, calls] : state.calls) {
      calls += times * (calls - (earlier.calls.contains(process) ? earlier.calls.at(process) : 0));
      state.most_calls = std::max(state.most_calls, calls);
    }
    state.messages += times * (state.messages - earlier.messages);
    state.effects += times * (state.effects - earlier.effects);
    if (!state.counting && !fault.onset.cycle) fault.onset.at -= left_out;
    if (state.began && fault.lasts && now < *state.began + *fault.lasts) *fault.lasts -= left_out;
  }
}

bool Injector::reach_time(std::size_t fault, Duration now) {
  const Onset& onset = faults_[fault].onset;
  if (onset.cycle || states_[fault].counting) return false;
  states_[fault].counting = true;
  if (!onset.nth_call) states_[fault].began = now;
  return !onset.nth_call;
}

std::vector<std::size_t> Injector::reach_call(ProcessId process, EventRef event, const Call& call, Duration now) {
  std::vector<std::size_t> set_off;
  for (std::size_t number = 0; number < faults_.size(); ++number) {
    const Fault& fault = faults_[number];
    FaultState& state = states_[number];
    if (state.began || (fault.process != ProcessId::none && fault.process != process)) continue;
    state.counting = state.counting || std::ranges::binary_search(fault.onset.cycle_starts, event);
    if (!state.counting) continue;
    if (fault.onset.nth_call) {
      if (!is_set_off_by(fault.kind(), fault.onset.call, call.function)) continue;
      state.most_calls = std::max(state.most_calls, ++state.calls[process]);
      if (state.most_calls < *fault.onset.nth_call) continue;
    }
    state.began = now;
    state.call = event;
    set_off.push_back(number);
  }
  return set_off;
}

bool Injector::passes(const MessageFilter& filter, const TimedMessage& message) const {
  return (filter.from == ProcessId::none || filter.from == message.from) &&
         (filter.to == ProcessId::none || filter.to == message.to) && (!filter.tag || filter.tag == message.tag) &&
         (!filter.above || message.size > *filter.above) &&
         (!filter.transport || filter.transport == placement_->transport(message.from, message.to));
}

bool Injector::strikes(std::size_t fault, const TimedMessage& message, Duration now) {
  const Fault& rule = faults_[fault];
  FaultState& state = states_[fault];
  if (!strikes_messages(rule.kind()) || !state.began || !passes(rule.messages, message)) return false;
  if (rule.lasts && now >= *state.began + *rule.lasts) return false;
  if (rule.messages.own_only && message.tag == Tag::none) return false;
  ++state.messages;
  if (rule.messages.nth && state.messages != *rule.messages.nth) return false;
  if (!dice_[fault].chance(rule.messages.probability)) return false;
  count_effect(fault, now);
  return true;
}

FinishTime Injector::departure(const TimedMessage& message, Duration now) {
  Duration start = now;
  for (std::size_t number = 0; number < faults_.size(); ++number) {
    if (!strikes(number, message, now)) continue;
    const Fault& fault = faults_[number];
    if (fault.kind() == FaultKind::delay_message) {
      start += fault.delay;
    } else if (fault.kind() == FaultKind::jitter) {
      start += Duration(dice_[number].between(0, static_cast<std::uint64_t>(fault.delay.count())));
    } else if (fault.kind() == FaultKind::stuck_transfer && fault.lasts) {
      start = std::max(start, states_[number].began.value_or(now) + *fault.lasts);
    } else {
      return {std::nullopt, number};
    }
  }
  return {start};
}

bool Injector::obstructs(std::size_t fault, const TimedMessage& message, Duration start) const {
  const Fault& rule = faults_[fault];
  const NodeId from = placement_->node_of(message.from);
  const NodeId to = placement_->node_of(message.to);
  const auto listed = [&](NodeId node) { return std::ranges::binary_search(rule.nodes, node); };
  switch (rule.kind()) {
    case FaultKind::pause:
      if (message.attended) return rule.process == message.from || rule.process == message.to;
      return !message.unaided && rule.process == message.from && start > states_[fault].began;
    case FaultKind::link_down:
    case FaultKind::link_flap:
    case FaultKind::link_degraded:
    case FaultKind::partition:
      return listed(from) != listed(to) && (rule.peer == NodeId::none || rule.peer == from || rule.peer == to);
    default: return false;
  }
}

void Injector::stretch(std::size_t fault, Duration start, FinishTime& outlet) {
  const std::optional<Duration>& began = states_[fault].began;
  if (!began || !outlet.time) return;
  const auto finish = finish_under(faults_[fault], *began, start, *outlet.time - start);
  if (finish == outlet.time) return;
  outlet = {finish, fault};
  count_effect(fault, std::max(start, *began));
}

FinishTime Injector::arrival(const TimedMessage& message, Duration start, Duration now) {
  FinishTime outlet{now};
  for (std::size_t number = 0; number < faults_.size(); ++number) {
    if (obstructs(number, message, start)) stretch(number, start, outlet);
  }
  return outlet;
}

FinishTime Injector::end_of_work(ProcessId process, Duration start, Duration work) {
  FinishTime outlet{start + work};
  // Slowing comes first, since a pause takes as long in a slow process as in any other.
  for (const FaultKind kind : {FaultKind::slow, FaultKind::pause}) {
    for (std::size_t number = 0; number < faults_.size(); ++number) {
      const Fault& fault = faults_[number];
      if (fault.kind() == kind && (fault.process == process || fault.process == ProcessId::none))
        stretch(number, start, outlet);
    }
  }
  return outlet;
}

}  // namespace mpirewind
