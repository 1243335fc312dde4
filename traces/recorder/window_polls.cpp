#include "traces/recorder/window_polls.hpp"

#include "traces/log/plan.hpp"
#include "traces/recorder/arguments.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

// Shorter waits are logged call by call. Values are looked at from half of this on, which spares other loops the cost.
constexpr Duration window_patience = std::chrono::milliseconds(100);
// A thread may lose its processor for that long between any two calls.
constexpr std::uint64_t repeats_min = 16;
// A flag, a counter or a small record fits a cache line. A larger read is a transfer, whatever it brings.
constexpr std::int64_t polled_bytes_max = 64;
constexpr std::size_t loop_calls_max = 1024;
constexpr std::int32_t not_looked_at = 0;

// 0 if the call is no read of one small value, or writes.
std::size_t size_of_polled_value(const Invocation& call) {
  const CallFields& fixed = call.logged.fixed;
  if (!may_reread_window(call.binding->function, fixed) || fixed.send.count <= 0 || fixed.send.count > polled_bytes_max)
    return 0;
  const std::int64_t size = fixed.send.count * size_of_predefined(call.handle(Role::type));
  return size <= polled_bytes_max ? size : 0;
}

bool changes_no_window(const Invocation& call) {
  return call.meaning->action == Action::window_access ? size_of_polled_value(call) > 0
                                                       : can_poll_window(*call.meaning);
}

Duration time_between(Ticks earlier, Ticks later) { return state->clock.duration(later - std::min(earlier, later)); }

}  // namespace

void WindowPolls::open(Ticks now) {
  if (std::exchange(open_, true)) return;
  ++serial_;
  last_call_ = 0;
  last_news_ = now;
  repeats_ = 0;
}

// What is under way has turned out to matter, so the log gets it once more, as a call that succeeded.
void WindowPolls::restart(ThreadState& thread, Ticks now) {
  Journal& journal = state->journal;
  for (const Operation& operation : operations_) {
    if (!operation.failed) continue;
    if (thread.run.serial != 0) journal.end_run(thread.run, *thread.slot);
    journal.finished(operation.entry, thread.last_end - 1, thread.last_end);
    ++thread.finished_calls;
    journal.unpin(operation.entry);
  }
  operations_.clear();
  last_news_ = now;
  repeats_ = 0;
}

void WindowPolls::close(ThreadState& thread) {
  restart(thread, 0);
  open_ = false;
}

bool WindowPolls::hides_lock() const {
  return std::ranges::any_of(operations_, [](const Operation& one) { return one.is_lock && one.failed; });
}

// A statement that goes from one place to another is reading a table, even if it comes back to each.
bool WindowPolls::reads_elsewhere(const Invocation& read, std::uint64_t arguments) {
  const auto place = static_cast<std::int32_t>(arguments % INT32_MAX);
  const std::int32_t earlier = places_.find(to_word(read.site));
  places_.set(to_word(read.site), place);
  return earlier != WordMap::missing && earlier != place;
}

void WindowPolls::enter(Invocation& call) {
  if (call.repeats_itself || call.meaning->form == Form::poll) return;  // the first is from counts_sync()
  ThreadState& thread = *call.thread;
  if (!changes_no_window(call)) return close(thread);
  open(thread.last_end);
  const std::uint64_t own = mix(1, call.entry);
  if (call.meaning->action == Action::window_access && reads_elsewhere(call, own)) ++serial_;
  key_ = mix(mix(own, serial_), std::exchange(last_call_, own));
  call.repeats_itself = seen_.find(key_) != WordMap::missing && operations_.size() < loop_calls_max;
  if (call.repeats_itself) return;
  if (seen_.size() == loop_calls_max) seen_.clear();
  seen_.set(key_, not_looked_at);
  restart(thread, thread.last_end);
}

bool WindowPolls::counts_sync(Invocation& call) {
  const Ticks now = state->clock.now();
  open(now);
  key_ = 0;
  return call.repeats_itself = ++repeats_ > repeats_min && time_between(last_news_, now) >= window_patience;
}

// The buffer may lie on a device, or have been freed since another thread completed the read.
std::optional<std::int32_t> WindowPolls::digest_of(std::string_view bytes) {
  constexpr Word page_size = 4096;
  const Word page = to_word(bytes.data()) / page_size;
  const bool known = page == readable_page_ && (to_word(bytes.data()) + bytes.size() - 1) / page_size == page;
  if (!known && readable_bytes(bytes.data(), bytes.size()) < bytes.size()) return std::nullopt;
  readable_page_ = state->contended ? UINTPTR_MAX : page;
  return static_cast<std::int32_t>(log_checksum(bytes) % INT32_MAX + 1);
}

bool WindowPolls::has_news(const Operation& read) {
  const std::optional<std::int32_t> value = digest_of(read.result);
  if (!value) return true;
  const std::int32_t earlier = seen_.find(read.key);
  if (earlier != WordMap::missing) seen_.set(read.key, *value);
  const bool swapped = !read.compared.empty() && digest_of(read.compared).value_or(*value) == *value;
  return swapped || (earlier != *value && (earlier != not_looked_at || read.failed));
}

bool WindowPolls::completes_with_news(const Invocation& call) {
  const CallFields& fixed = call.logged.fixed;
  const bool unlocks = call.meaning->action == Action::window_unlock;
  const auto is_completed = [&](const Operation& one) {
    return one.window == fixed.comm && (one.target == fixed.send.peer || fixed.send.peer == Rank::any) &&
           (unlocks || !one.is_lock);
  };
  for (const Operation& one : operations_) {
    if (is_completed(one) && !one.is_lock && has_news(one)) return true;
  }
  std::erase_if(operations_, [&](const Operation& one) {
    if (is_completed(one) && one.failed) state->journal.unpin(one.entry);
    return is_completed(one);
  });
  return false;
}

// A thread that computes between its reads is using them, and does not wait.
void WindowPolls::note_work(ThreadState& thread, Ticks now) {
  const Duration passed = time_between(work_noted_, now);
  if (passed < window_patience) return;
  const Effort effort = thread.meter.total() - std::exchange(effort_noted_, thread.meter.total());
  work_noted_ = now;
  if (effort.is_work_in(passed) && effort.work > effort.spin) publish(state->header().progress, now);
}

bool WindowPolls::found_nothing(const Invocation& call) {
  ThreadState& thread = *call.thread;
  const CallFields& fixed = call.logged.fixed;
  const Action action = call.meaning->action;
  const Duration waited = time_between(last_news_, call.start);
  const bool failed = key_ == 0 || (++repeats_ > repeats_min && waited >= window_patience);
  if (!failed && waited < window_patience / 2) return false;
  if (action == Action::window_lock || action == Action::window_access) {
    Operation& operation = operations_.emplace_back(
        Operation{call.entry, fixed.comm, fixed.send.peer, action == Action::window_lock, failed, key_});
    const std::size_t size = operation.is_lock ? 0 : size_of_polled_value(call);
    if (size > 0) operation.result = {call.pointer<char>(Role::base), size};
    if (call.has(Role::compared)) operation.compared = {call.pointer<char>(Role::compared), size};
    if (failed) state->journal.pin_again(call.entry);
  } else if (call.binding->function != Function::Win_sync) {
    // A lock that the log shows as taken must show as released.
    const bool ends_epoch =
        action == Action::window_unlock && std::ranges::none_of(operations_, [&](const auto& one) {
          return one.is_lock && one.failed && one.window == fixed.comm && one.target == fixed.send.peer;
        });
    if (completes_with_news(call)) {
      restart(thread, call.start);
      return false;
    }
    if (ends_epoch) return false;
  }
  if (failed) note_work(thread, call.start);
  return failed;
}

}  // namespace mpirewind::recorder
