#include "replay/analysis/hangs/thread_status.hpp"

#include <algorithm>

#include "replay/faults/injections.hpp"
#include "sim/mpi/waits.hpp"
#include "traces/census.hpp"
#include "traces/formats/otf2.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

using namespace std::chrono_literals;

// A healthy job passes through states that look stuck, as when two eager sends cross. It does not stay in them.
constexpr Duration blocked_min = 700ms;
// That nothing moves although it could is a claim about time alone, so it takes longer, and longer than any pause of
// the same thread before.
constexpr Duration stalled_min = 1500ms;
constexpr int pause_factor = 2;
// Slower than any working transport, even on a crowded node.
constexpr std::uint64_t slowest_bytes_per_second = 20'000'000;
constexpr Duration slowest_operation = 200us;
constexpr Duration file_call_min = 120s;

Duration longest_pause(const Program& program, ThreadId thread) {
  Duration longest{};
  // MPI_Init is left out: it waits for the launcher.
  for (Position position = 1; position < program.length(thread); ++position) {
    // Calls that are missing would pass for a pause.
    const Timing before = program.timing({thread, position - 1});
    if (before.start + before.duration < program.trace().whole_from) continue;
    const bool last_polls = program.call({thread, position}).outcome == Outcome::empty;
    const Duration inside = last_polls ? Duration{} : program.timing({thread, position}).duration;
    longest = std::max(longest, program.compute_before({thread, position}) + inside);
  }
  return longest;
}

bool outlasts_any_pause(const Program& program, ThreadId thread, Duration quiet, Duration allowance) {
  return quiet >= stalled_min + allowance && quiet > pause_factor * longest_pause(program, thread);
}

class EndingReader {
 public:
  explicit EndingReader(const Machine& machine) : machine_(machine), trace_(machine.program().trace()) {
    for (std::size_t number = 0; number < trace_.processes.size(); ++number) {
      const Ending& ending = trace_.processes[number].ending;
      if (ending.fate == Fate::stopped) job_quiet_ = std::min(job_quiet_, ending.quiet);
      all_finalizing_ &= finalize_of(trace_, as<ProcessId>(number)).has_value();
      any_crash_ |= has_crashed(trace_, as<ProcessId>(number));
    }
  }

  std::vector<ThreadStatus> statuses() {
    statuses_.resize(trace_.threads.size());
    for (std::size_t process = 0; process < trace_.processes.size(); ++process) judge_process(as<ProcessId>(process));
    for (std::size_t thread = 0; thread < statuses_.size(); ++thread) {
      if (statuses_[thread].activity == Activity::stalled) blame_absent_partners(as<ThreadId>(thread));
    }
    return std::move(statuses_);
  }

 private:
  void judge_process(ProcessId id) {
    const Process& process = trace_[id];
    const auto whole_process = [&](Activity activity) {
      for (const ThreadId thread : process.threads) statuses_[index(thread)].activity = Activity::inactive;
      statuses_[index(process.threads.front())].activity = activity;
    };
    if (has_crashed(trace_, id)) return whole_process(Activity::crashed);
    if (is_paused_for_good(trace_, id))
      return whole_process(is_lasting(process.threads.front(), {}) ? Activity::idle : Activity::free);
    if (const auto finalize = finalize_of(trace_, id)) {
      // The machine stops at a mismatch, and then does not know what the process sent on its way here.
      if (!has_entered(machine_, *finalize)) return whole_process(Activity::free);
      const bool hangs_there = all_finalizing_ && process.ending.fate == Fate::stopped &&
                               is_lasting(finalize->thread, {}) &&
                               trace_.call(*finalize).outcome == Outcome::unfinished;
      return whole_process(hangs_there ? Activity::stalled : Activity::finalized);
    }
    if (process.ending.fate != Fate::stopped) return;
    for (const ThreadId thread : process.threads) statuses_[index(thread)] = judge_thread(thread, process.ending);
    const auto is_outside = [&](ThreadId thread) { return statuses_[index(thread)].activity == Activity::inactive; };
    const auto outside = std::find_if(process.threads.begin(), process.threads.end(), is_outside);
    if (outside == process.threads.end()) return;
    if (process.ending.working) {
      statuses_[index(*outside)].activity = Activity::free;
    } else if (std::all_of(process.threads.begin(), process.threads.end(), is_outside)) {
      whole_process(is_lasting(process.threads.front(), {}) ? Activity::idle : Activity::free);
    }
  }

  ThreadStatus judge_thread(ThreadId thread, const Ending& ending) const {
    const std::optional<EventRef> last = last_event(trace_, thread);
    if (!last) return {Activity::free};
    const Call call = machine_.program().call(*last);
    const bool polling = call.outcome == Outcome::empty ||
                         (call.outcome == Outcome::unfinished && semantics(call.function).form == Form::poll);
    if (machine_.cursor(thread).position < last->position) return {Activity::free};
    if (!polling && call.outcome != Outcome::unfinished) return {Activity::inactive};
    if (polling && has_left_its_polls(*last, ending)) return {Activity::inactive};
    if (polling && ending.working) return {Activity::free};
    if (polls_window(trace_, thread)) return {is_lasting(thread, {}) ? Activity::stalled : Activity::free};
    ThreadWait wait = wait_of(machine_, thread);
    // When a process dies, the launcher may end the others before they have waited for long.
    if (wait.caveat != Caveat::none || (ending.quiet < blocked_min && !any_crash_)) return {Activity::free};
    if (!wait.could_end()) return {Activity::waiting, std::move(wait)};
    return {is_lasting(thread, time_to_move(machine_, thread)) ? Activity::stalled : Activity::free};
  }

  // A few failed polls and then silence is a thread that went on to something else.
  bool has_left_its_polls(EventRef last, const Ending& ending) const {
    const Timing timing = machine_.program().timing(last);
    // No call tells that a loop on a window has seen its value.
    if (polls_window(trace_, last.thread))
      return ending.window_loop == LoopExit::fixed || timing.duration < ending.quiet / 4;
    return machine_.program().call(last).outcome == Outcome::empty && timing.repeats == 1 &&
           timing.duration < ending.quiet / 4;
  }

  bool is_lasting(ThreadId thread, Duration allowance) const {
    return !any_crash_ && outlasts_any_pause(machine_.program(), thread, job_quiet_, allowance);
  }

  // Many libraries move a message only while both ends are inside MPI, so a partner that stays outside explains it.
  void blame_absent_partners(ThreadId thread) {
    std::vector<Operation> missing;
    for (const OperationId id : machine_.awaited(thread)) {
      const Operation& operation = machine_[id];
      if (const auto absent = first_absent(operation, parties_to(machine_, operation)))
        missing.push_back({.owner = operation.owner, .peer = *absent});
    }
    // The same goes for the target of a one-sided call.
    const ProcessId owner = trace_[thread].process;
    const Call last = trace_.call(last_event(trace_, thread).value());
    const CommId window = machine_.comm_of(owner, last.comm);
    if (object_called_on(last.function) == Object::window && window != CommId::none) {
      std::span<const ProcessId> targets = machine_[window].members;
      if (raw(last.send.peer) >= 0 && index(last.send.peer) < targets.size())
        targets = targets.subspan(index(last.send.peer), 1);
      if (const auto absent = first_absent({}, targets)) missing.push_back({.owner = owner, .peer = *absent});
    }
    // The value that a loop waits for may come from anybody, or by way of anybody.
    if (const auto absent = polls_window(trace_, thread) ? first_absent_of_all() : std::nullopt)
      missing.push_back({.owner = owner, .peer = *absent});
    if (!missing.empty()) statuses_[index(thread)] = {Activity::waiting, {{missing}}};
  }

  std::optional<ProcessId> first_absent_of_all() {
    if (!absent_members_.contains(CommId::none)) {
      std::vector<ProcessId> all(trace_.processes.size());
      for (std::size_t number = 0; number < all.size(); ++number) all[number] = as<ProcessId>(number);
      absent_members_[CommId::none] = first_absent({}, all);
    }
    return absent_members_[CommId::none];
  }

  std::optional<ProcessId> first_absent(const Operation& operation, std::span<const ProcessId> partners) {
    if (operation.role == Role::participant && absent_members_.contains(operation.comm))
      return absent_members_[operation.comm];
    const auto found = std::find_if(partners.begin(), partners.end(), [&](ProcessId partner) {
      const Activity activity = statuses_[index(trace_[partner].threads.front())].activity;
      return activity == Activity::idle || activity == Activity::free;
    });
    const auto absent = found == partners.end() ? std::nullopt : std::optional(*found);
    if (operation.role == Role::participant) absent_members_[operation.comm] = absent;
    return absent;
  }

  const Machine& machine_;
  const Trace& trace_;
  Duration job_quiet_ = Duration::max();
  bool all_finalizing_ = true;
  bool any_crash_ = false;
  std::vector<ThreadStatus> statuses_;
  std::map<CommId, std::optional<ProcessId>> absent_members_;  // of each communicator, and of the whole trace
};

// A trace that cannot show wildcards names the sender that matched, where the program may have taken any. OTF2 also
// shows a wait for any request as one for the request that finished.
bool may_hide_wildcard(const Machine& machine, const ThreadWait& wait) {
  const Trace& trace = machine.program().trace();
  if (std::ranges::count(trace.blind_spots, otf2_hides_choices) > 0 &&
      calls_any(trace, [](const Semantics& meaning) { return meaning.quantifier != Quantifier::all; }))
    return true;
  if (trace.blind_spots.empty() || trace.census.wildcards) return false;
  return std::any_of(wait.alternatives.begin(), wait.alternatives.end(), [&](const std::vector<Operation>& missing) {
    return std::any_of(missing.begin(), missing.end(), [&](const Operation& receive) {
      if (receive.role != Role::receive) return false;
      const std::vector<MatchQueue::Entry> others = machine.matching().unexpected_at(receive.owner).entries();
      return std::any_of(others.begin(), others.end(),
                         [&](const auto& other) { return other.envelope.comm == receive.comm; });
    });
  });
}

ThreadStatus predicted_status(const Machine& machine, ThreadId thread) {
  const Phase phase = machine.phase(thread);
  if (phase == Phase::awaiting_turn)
    return {machine.thread_order().could_go(thread, machine.requests(), machine.state()) ? Activity::free
                                                                                         : Activity::inactive};
  const std::optional<EventRef> latest = latest_call(machine, thread);
  const bool polls_on = phase == Phase::ended && latest && machine.program().call(*latest).outcome == Outcome::empty;
  const ProcessId process = machine.program().process_of(thread);
  if (phase == Phase::ended && finalize_of(machine.program().trace(), process)) return {Activity::inactive};
  if (phase != Phase::blocked && !(polls_on && !machine.program().trace()[process].ending.working))
    return {Activity::free};
  ThreadWait wait = wait_of(machine, thread);
  if (wait.caveat == Caveat::unknown || wait.could_end()) return {Activity::free};
  if (may_hide_wildcard(machine, wait)) wait.add(Caveat::wildcard);
  const auto is_in_transit = [&](const Operation& one) {
    return one.role == Role::participant ? machine[one.collective].full() && !machine[one.collective].unpaired
                                         : one.matched && !(one.role == Role::send && machine[one.partner].claimed);
  };
  const std::vector<Operation>& first = wait.alternatives.front();
  if (std::all_of(first.begin(), first.end(), is_in_transit)) return {Activity::stalled};
  return {Activity::waiting, std::move(wait)};
}

}  // namespace

std::optional<EventRef> latest_call(const Machine& machine, ThreadId thread) {
  const EventRef cursor = machine.cursor(thread);
  if (machine[thread].inside) return cursor;
  return cursor.position == 0 ? std::nullopt : std::optional<EventRef>({thread, cursor.position - 1});
}

bool has_entered(const Machine& machine, EventRef event) {
  const std::optional<EventRef> latest = latest_call(machine, event.thread);
  return latest && latest->position >= event.position;
}

Duration time_to_move(const Machine& machine, ThreadId thread) {
  const Function function = machine.program().call({thread, machine.program().length(thread) - 1}).function;
  if (name_of(function).starts_with("MPI_File_")) return file_call_min;
  Bytes total;
  std::size_t operations = machine.awaited(thread).size();
  // One-sided transfers may all be put off until the call that ends their epoch.
  for (EventRef earlier{thread, machine.program().length(thread) - 1}; earlier.position-- > 0; ++operations) {
    const Call& access = machine.program().call(earlier);
    if (semantics(access.function).action != Action::window_access) break;
    total += machine.program().recorded_size(access.send);
  }
  for (const OperationId id : machine.awaited(thread)) {
    const Operation& operation = machine[id];
    const Call& started = machine.program().call(operation.origin);
    total += operation.role != Role::participant ? operation.recorded_size
                                                 : std::max(machine.program().recorded_size(started.send),
                                                            machine.program().recorded_size(started.receive)) *
                                                       machine[operation.comm].members.size();
  }
  return std::chrono::milliseconds(total.count / (slowest_bytes_per_second / 1000)) +
         slowest_operation * static_cast<std::int64_t>(operations);
}

bool has_stood_still(const Machine& machine, ThreadId thread) {
  const Duration quiet = machine.program().trace()[machine.program().process_of(thread)].ending.quiet;
  return outlasts_any_pause(machine.program(), thread, quiet, time_to_move(machine, thread));
}

std::vector<ThreadStatus> recorded_statuses(const Machine& machine) { return EndingReader(machine).statuses(); }

bool has_lasted(const Trace& trace, const BlockedGroup& group) {
  return std::ranges::any_of(group.blocked(),
                             [&](ThreadId thread) { return trace[trace[thread].process].ending.quiet >= blocked_min; });
}

std::vector<ThreadStatus> predicted_statuses(const Machine& machine) {
  const Trace& trace = machine.program().trace();
  std::vector<ThreadStatus> statuses(trace.threads.size());
  for (std::size_t number = 0; number < trace.processes.size(); ++number) {
    const std::vector<ThreadId>& threads = trace.processes[number].threads;
    const std::optional<EventRef> finalize = finalize_of(trace, as<ProcessId>(number));
    const bool dead =
        std::any_of(threads.begin(), threads.end(), [&](ThreadId one) { return machine.phase(one) == Phase::dead; });
    const bool finalized = finalize && has_entered(machine, *finalize);
    for (const ThreadId thread : threads) {
      statuses[index(thread)] =
          dead || finalized ? ThreadStatus{Activity::inactive} : predicted_status(machine, thread);
    }
    if (dead || finalized) statuses[index(threads.front())].activity = dead ? Activity::crashed : Activity::finalized;
    if (std::ranges::none_of(threads, [&](ThreadId one) { return machine[one].was_blind; })) continue;
    for (const ThreadId thread : threads) statuses[index(thread)].wait.add(Caveat::blind_call);
  }
  return statuses;
}

}  // namespace mpirewind
