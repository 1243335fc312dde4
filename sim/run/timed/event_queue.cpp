#include "sim/run/timed/event_queue.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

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
  network_->transfer(from, to, size, file({std::move(task)}));
}

void EventQueue::at(Duration time, Task task) {
  if (time <= now_) return task();
  require_countable(time);
  network_->set_timer(time - now_, file({std::move(task), time}));
}

void EventQueue::if_still_running_at(Duration time, Task task) {
  --due_;
  at(time, [this, task = std::move(task)] {
    ++due_;
    task();
  });
}

bool EventQueue::started() {
  settle_();
  return !idle();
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
  const Entry entry = std::move(entries_[number]);
  spare_.push_back(number);
  --due_;
  // The network counts seconds in floating point, so a timer may seem to ring a little early.
  now_ = std::max({now_, network_->now(), entry.not_before});
  entry.task();
  return started();
}

}  // namespace mpirewind
