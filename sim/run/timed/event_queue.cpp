#include "sim/run/timed/event_queue.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "sim/program/hash.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {

bool EventQueue::run(Task settle) {
  settle_ = std::move(settle);
  return network_->run(*this);
}

void EventQueue::transfer(Lane from, Lane to, Bytes size, Task task) {
  if (size > trace_limits::scaled_message) {
    throw InputError(fmt::format("a message of {} is more than the {} that a replay can carry", format_bytes(size),
                                 format_bytes_rounded(trace_limits::scaled_message)));
  }
  network_->transfer(from, to, size, file({std::move(task), {}, hash_of(from, to, size.count) | 1U, seconds_}));
}

void EventQueue::at(Duration time, Task task) {
  if (time <= now_) return task();
  require_countable(time);
  network_->set_timer(time - now_, file({std::move(task), time, hash_of(time.count() - now_.count()) | 1U, seconds_}));
}

void EventQueue::if_still_running_at(Duration time, Task task) {
  if (time <= now_) return task();
  require_countable(time);
  --due_;
  const auto ring = [this, task = std::move(task)] {
    ++due_;
    task();
  };
  network_->set_timer(time - now_, file({ring, time}));
}

EventQueue::UnderWay EventQueue::under_way() const {
  UnderWay all;
  for (const Entry& entry : entries_) {
    if (entry.what == 0) continue;
    ++all.count;
    all.what += entry.what;
    all.ages += (seconds_ - entry.since) * (1 + static_cast<double>(entry.what >> 48U) / 0x1p16);
  }
  return all;
}

bool EventQueue::started() {
  settle_();
  return !idle() && !stopped_;
}

std::uint32_t EventQueue::file(Entry entry) {
  ++due_;
  if (spare_.empty()) {
    entries_.push_back(std::move(entry));
    return static_cast<std::uint32_t>(entries_.size() - 1);
  }
  const std::uint32_t number = spare_.back();
  spare_.pop_back();
  entries_[number] = std::move(entry);
  return number;
}

bool EventQueue::perform(std::uint32_t number) {
  if (after_instant_ && network_->seconds() > seconds_ + same_instant) std::exchange(after_instant_, nullptr)();
  const Entry entry = std::move(entries_[number]);
  entries_[number].what = 0;
  spare_.push_back(number);
  --due_;
  seconds_ = network_->seconds();
  require_countable(std::chrono::duration<double>(seconds_));
  // The network counts seconds in floating point, so a timer may seem to ring a little early.
  now_ = std::max({now_, Duration{std::llround(seconds_ * 1e9)}, entry.not_before});
  entry.task();
  return started();
}

}  // namespace mpirewind
