#include "traces/log/fates.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <set>

namespace mpirewind {
namespace {

using std::chrono::milliseconds;

// Open MPI 4 lets a second pass between a rank's death and its signal to the others, and pulses are a tenth apart.
constexpr Duration outlived_by_job = milliseconds(850);
// Open MPI 5 lets a quarter pass. This lies between that, less a pulse, and the pulse that parts those who die
// together.
constexpr Duration outlived_briefly = milliseconds(125);
// It takes time to kill a large job.
constexpr Duration outlived_by_killed_job = milliseconds(3000);
// Libraries fail at once. An exit from a call that has waited this long is a signal handler's, as the job is ended.
constexpr Duration waited_long = milliseconds(1000);
constexpr Duration pulse_lag = milliseconds(300);
// Two hosts' clocks run apart by up to a part in this many.
constexpr std::int64_t drift_ratio = 10'000;

bool is_finalize(const Call& call) { return ends_mpi(call) && call.outcome == Outcome::returned; }
bool is_fatal(const Call& call) { return call.function == Function::Abort || call.outcome == Outcome::rejected; }
bool is_waiting(const Call& call) { return call.outcome == Outcome::unfinished && !is_fatal(call); }

}  // namespace

bool Fates::ends_in(ProcessId process, bool (*fits)(const Call&)) const {
  return std::ranges::any_of(trace_[process].threads, [&](ThreadId thread) {
    const Sequence& events = trace_[thread].events;
    return !events.empty() && fits(events.call(events.size() - 1));
  });
}

// Of the polls of a window in which the thread's record ends, but for any call that blocks after them.
LoopExit Fates::exit_of_window_loop(ThreadId thread) const {
  const Sequence& events = trace_[thread].events;
  std::set<LoopExit> exits;
  bool syncs = false;
  bool reads = false;
  for (Position end = events.size(); end > 0; --end) {
    const Event poll = events.at(end - 1);
    if (poll.call.outcome == Outcome::unfinished) continue;
    if (poll.call.outcome != Outcome::empty) break;
    if (!can_poll_window(semantics(poll.call.function))) continue;
    exits.insert(sites_.exit_of_loop_around(poll));
    syncs |= poll.call.function == Function::Win_sync;
    reads |= semantics(poll.call.function).action == Action::window_access;
  }
  if (exits.empty()) return LoopExit::found;
  // In a loop that moves no data, MPI_Win_sync has no use but to wait.
  if (exits.contains(LoopExit::found) || (syncs && !reads && exits.contains(LoopExit::unknown))) return LoopExit::found;
  return *exits.rbegin();
}

// With the time of the process's last progress, which includes each call of a loop that ends by itself.
std::pair<LoopExit, Ticks> Fates::window_loop_of(ProcessId process, const Log& log) const {
  const LogHeader& header = log.header;
  const auto& head = log.head;
  LoopExit of_all = LoopExit::found;
  Ticks progress = header.progress;
  for (const ThreadSlot& slot : header.slots) {
    if (slot.attempts == 0 || slot.thread >= trace_[process].threads.size()) continue;
    const LoopExit exit = exit_of_window_loop(trace_[process].threads[slot.thread]);
    const bool still_polls = head.elapsed(head.pulse.ticks) - head.elapsed(slot.last_attempt) < std::chrono::seconds(1);
    if (exit == LoopExit::unknown && !still_polls) continue;
    if (exit == LoopExit::fixed) progress = std::max(progress, slot.last_attempt);
    if (exit != LoopExit::found && of_all != LoopExit::fixed) of_all = exit;
  }
  return {of_all, progress};
}

void Fates::note(ProcessId process, const Log& log, Duration origin) {
  const LogHeader& header = log.header;
  const Pulse& pulse = log.head.pulse;
  const auto [window_loop, last_progress] = window_loop_of(process, log);
  const Duration progress = origin + log.head.elapsed(last_progress);
  const Duration last_seen = std::max(progress, origin + log.head.elapsed(pulse.ticks));
  Duration& job_seen = last_seen_[trace_[process].job];
  job_seen = std::max(job_seen, last_seen);

  Ending& ending = trace_[process].ending = {.fate = Fate::unknown};
  if (!log.damage.empty() || header.loss != Loss::none) return;
  const Duration quiet = last_seen - progress;
  const bool exited = (header.marks & log_mark::exited) != 0;
  const bool was_ended = quiet > waited_long && ends_in(process, is_waiting);
  // Not every way out of a signal handler is seen, but a later call or a successful exit shows that there was one.
  const bool lived_on = header.fault.ticks < header.progress || (exited && header.exit_status == 0);
  if (std::ranges::any_of(log.injections, [](const LoggedInjection& one) { return one.has_killed != 0; })) {
    ending = {.fate = Fate::vanished};
  } else if (header.fault.signal != 0 && !lived_on) {
    std::vector<SourceLines::Address> addresses;
    for (const LoggedAddress& frame : addresses_in(header.fault))
      addresses.emplace_back(&sites_.module(frame.module), frame.offset);
    ending = {.fate = Fate::signalled, .code = header.fault.signal, .fault = sites_.site_at(addresses, "")};
  } else if (exited && !was_ended) {
    ending = {.fate = Fate::exited, .code = header.exit_status};
    if (!ends_in(process, is_finalize) && !ends_in(process, is_fatal))
      quitters_.push_back({process, {}, progress, last_seen, false});
  } else if ((header.marks & log_mark::unmapped) != 0 && quiet < milliseconds(50) && !ends_in(process, is_finalize)) {
    trace_.gaps.push_back({process, fmt::format("the log of rank {} could not be mapped, so it may lack the calls of "
                                                "its last tenth of a second",
                                                trace_.name_of(process))});
  } else {
    // Work that stopped long ago led up to the hang, and does not explain it.
    const bool working =
        pulse.worked > header.progress && last_seen - origin - log.head.elapsed(pulse.worked) <= quiet / 2;
    ending = {.fate = Fate::stopped, .quiet = quiet, .working = working, .window_loop = window_loop};
    ending.all_threads_in_mpi = header.all_in_mpi_since == header.progress && !log.moving;
    const LoggedStacks stacks = stacks_in(header);
    for (const LoggedStack& stack : stacks.threads) {
      ending.stacks.push_back({stack.thread < 0 ? std::nullopt : std::optional<std::uint32_t>(stack.thread),
                               sites_.site_of(stack, stacks.modules)});
    }
    if (!exited && !ends_in(process, is_finalize) && !ends_in(process, is_fatal)) {
      silent_.push_back({process, log.head.name(), progress, last_seen, log.alive});
    }
  }
  explained_ |= ending.fate == Fate::signalled || ending.fate == Fate::vanished || ends_in(process, is_fatal) ||
                (ending.fate == Fate::exited && !ends_in(process, is_finalize));
}

// Hydra kills the other ranks within milliseconds, and Open MPI 5 soon. The launcher's status then tells that one was
// killed, and the order which. Open MPI's status is also that of a job that was killed as a whole.
void Fates::blame_first_death(const JobNotes& notes) {
  const bool outlived = std::ranges::any_of(
      silent_, [&](const Silence& silence) { return trace_[silence.process].ending.fate == Fate::vanished; });
  const std::set<std::string> seen(notes.deaths.begin(), notes.deaths.end());
  const bool all_seen =
      std::ranges::all_of(silent_, [&](const Silence& silence) { return seen.contains(silence.log); });
  const bool by_open_mpi = notes.status == 128 + SIGKILL && trace_.library.starts_with("Open MPI");
  if (explained_ || outlived || !all_seen || (notes.status != SIGKILL && !by_open_mpi)) return;
  for (const std::string& log : notes.deaths) {
    const auto first = std::ranges::find(silent_, log, &Silence::log);
    if (first == silent_.end()) continue;
    const Duration lead = std::ranges::max(silent_, {}, &Silence::last_seen).last_seen - first->last_seen;
    if (!by_open_mpi || lead > outlived_briefly) trace_[first->process].ending = {.fate = Fate::vanished};
    return;
  }
}

void Fates::settle(const std::optional<JobNotes>& notes, Duration wall_origin, bool watched) {
  const bool ended = notes && notes->ended_wall_ns != 0;
  const Duration margin = ended || (watched && !notes) ? outlived_by_killed_job : outlived_by_job;
  const std::set<std::string> living =
      notes ? std::set(notes->living.begin(), notes->living.end()) : std::set<std::string>();
  const Duration end = ended ? std::max(Duration(notes->ended_wall_ns), wall_origin) - wall_origin : Duration::max();
  for (const Silence& quitter : quitters_) {  // one that exits as the job is ended does as it was told
    if (quitter.last_seen + pulse_lag < end) continue;
    trace_[quitter.process].ending = {.fate = Fate::stopped, .quiet = quitter.last_seen - quitter.progress};
  }
  for (const Silence& silence : silent_) {
    Process& process = trace_[silence.process];
    Duration job_end = last_seen_[process.job];
    // A spawned job is part of its parent's, as far as its launcher is concerned.
    if (trace_[process.job].spawned) job_end = std::max(job_end, last_seen_[JobId::first]);
    job_end = std::min(job_end, end);
    if (silence.alive || living.contains(silence.log)) {  // it has no pulse while it is suspended
      process.ending.quiet = std::max(process.ending.quiet, job_end - silence.progress);
    } else if (!explained_ && job_end - silence.last_seen > margin + job_end / drift_ratio) {
      process.ending = {.fate = Fate::vanished};
    }
  }
  if (notes) blame_first_death(*notes);
}

}  // namespace mpirewind
