#include "traces/formats/foreign/transcript.hpp"

#include <algorithm>

namespace mpirewind {
namespace {

// A receive that stays open all run long must not keep the whole run unpacked.
constexpr std::size_t waiting_events_max = 1024;
constexpr std::size_t distinct_polls_max = 64;
// A longer pause between two polls is work, and not the turn of a loop.
constexpr Duration polling_pause_max = std::chrono::microseconds(50);

}  // namespace

void Transcript::add(const Event& event) {
  if (waiting_.empty()) return write(event);
  waiting_.push_back({event});
  while (waiting_.size() > waiting_events_max || (!waiting_.empty() && !waiting_.front().held)) write_front();
}

Transcript::Ticket Transcript::hold(const Event& event) {
  if (waiting_.size() >= waiting_events_max) write_front();
  waiting_.push_back({event, true});
  return as<Ticket>(first_waiting_ + waiting_.size() - 1);
}

void Transcript::settle(Ticket ticket, const Call& call) {
  if (raw(ticket) < first_waiting_) {
    amendments_[overdue_.at(ticket)] = call;
    overdue_.erase(ticket);
    return;
  }
  Waiting& settled = waiting_[raw(ticket) - first_waiting_];
  settled.event.call = call;
  settled.held = false;
  while (!waiting_.empty() && !waiting_.front().held) write_front();
}

void Transcript::write_front() {
  const auto& [event, held] = waiting_.front();
  if (held) {
    end_polling();
    overdue_[as<Ticket>(first_waiting_)] = written_.size();
    written_.append(event);
  } else {
    write(event);
  }
  waiting_.pop_front();
  ++first_waiting_;
}

void Transcript::write(const Event& event) {
  const bool failed = event.call.outcome == Outcome::empty;
  const bool worked = !polls_.empty() && event.timing.start - polls_.back().timing.end() > polling_pause_max;
  if (worked) polls_.back().timing.worked = true;
  if (!failed || worked || polls_.size() == distinct_polls_max) end_polling();
  if (!failed) return written_.append(event);

  const auto same = std::ranges::find(polls_, event.call, &Event::call);
  if (same != polls_.end()) {
    ++same->timing.repeats;
  } else {
    if (!polls_.empty()) polls_.back().timing.duration = {};
    polls_.push_back(event);
  }
  polls_.back().timing.duration = event.timing.end() - polls_.back().timing.start;
}

void Transcript::end_polling() {
  for (const Event& poll : polls_) written_.append(poll);
  polls_.clear();
}

Sequence Transcript::finish() {
  while (!waiting_.empty()) write_front();
  end_polling();
  written_.seal();
  if (amendments_.empty()) return std::move(written_);
  return with_calls_changed(written_, [&](Call& call, Position position) {
    if (const auto amended = amendments_.find(position); amended != amendments_.end()) call = amended->second;
  });
}

Sequence with_calls_changed(const Sequence& events, const std::function<void(Call&, Position)>& change) {
  Sequence changed;
  for (Position position = 0; position < events.size(); ++position) {
    Event event = events.at(position);
    change(event.call, position);
    changed.append(event);
  }
  changed.seal();
  return changed;
}

}  // namespace mpirewind
