#include "traces/recorder/heartbeat.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "traces/recorder/bus_errors.hpp"
#include "traces/recorder/stacks/stack_sampler.hpp"
#include "traces/recorder/state.hpp"

namespace mpirewind::recorder {
namespace {

constexpr useconds_t beat_interval_us = 100'000;
constexpr std::uint64_t beats_between_sharing = 10;

struct ThreadSample {
  std::uint32_t number = ThreadState::unnumbered;
  bool in_call = false;
  std::uint64_t attempts = 0;
  Duration processor_time{};
  Effort effort;
  pid_t blocked = 0;  // its id, if it is in a call that is no poll
  Ticks call_start = 0;
};

struct Sample {
  Ticks progress = 0;
  Duration processor_time{};  // of the process, without this thread
  std::int64_t sleeps = 0;
  std::vector<ThreadSample> threads;
};

// The threads' fields are read without their lock. A stale one misjudges one beat at most.
Sample take_sample() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  Sample sample{state->header().progress, {}, usage.ru_nvcsw};
  for (const ThreadState& thread : state->threads) {
    ThreadSample& taken = sample.threads.emplace_back();
    if (!thread.alive) continue;
    taken = {thread.number, thread.slot->call != 0, thread.slot->attempts, read_clock(thread.processor_clock),
             thread.meter.total()};
    taken.call_start = thread.slot->start;
    const Invocation* call = thread.depth == 1 && thread.slot->error == 0 ? thread.calls[0] : nullptr;
    if (call != nullptr && call->meaning->form != Form::poll) taken.blocked = thread.id;
  }
  sample.processor_time = read_clock(CLOCK_PROCESS_CPUTIME_ID) - read_clock(CLOCK_THREAD_CPUTIME_ID);
  return sample;
}

// Processor time counts as work if it was spent neither inside MPI, nor spinning between polls, nor on falling asleep.
Duration work_between(const Sample& before, const Sample& after) {
  constexpr Duration sleep_cost = std::chrono::microseconds(50);
  if (before.progress != after.progress || before.threads.size() != after.threads.size()) return {};
  Duration outside = after.processor_time - before.processor_time - sleep_cost * (after.sleeps - before.sleeps);
  Duration between_polls{};
  bool blocked = false;
  for (std::size_t at = 0; at < after.threads.size(); ++at) {
    const ThreadSample& earlier = before.threads[at];
    const ThreadSample& later = after.threads[at];
    if (earlier.number != later.number) return {};
    const bool polled = earlier.attempts != later.attempts;
    const Effort effort = later.effort - earlier.effort;
    if (polled && effort.is_work_in({})) between_polls += effort.work;
    if (polled || earlier.in_call || later.in_call) outside -= later.processor_time - earlier.processor_time;
    blocked |= !polled && later.in_call;
  }
  // Idle OpenMP threads may spin. Below MPI_THREAD_MULTIPLE they cannot free a thread that is blocked in MPI.
  const bool matters = !blocked || state->thread_level == thread_multiple;
  return between_polls + (matters ? std::max(outside, Duration{}) : Duration{});
}

// Interrupts and a hypervisor's pauses are charged to whoever runs, so work must be a part in a hundred of the last
// few seconds.
class Diligence {
 public:
  bool shows_work(const Sample& before, const Sample& after) {
    constexpr int beats_remembered = 30;
    constexpr Duration beat_share = std::chrono::microseconds(beat_interval_us) / 100;
    const Duration work = work_between(before, after);
    recent_ = before.progress != after.progress ? Duration{} : recent_ - recent_ / beats_remembered + work;
    return work > beat_share && recent_ > beat_share * beats_remembered;
  }

 private:
  Duration recent_{};
};

// Below MPI_THREAD_MULTIPLE no other thread may call MPI anyway.
bool all_threads_stay_in_mpi(const Sample& before, const Sample& after) {
  if (phase != Phase::recording || state->thread_level != thread_multiple || before.progress != after.progress)
    return false;
  std::set<pid_t> in_mpi;
  for (std::size_t at = 0; at < std::min(before.threads.size(), after.threads.size()); ++at) {
    const ThreadSample& earlier = before.threads[at];
    const ThreadSample& later = after.threads[at];
    if (later.blocked != 0 && later.blocked == earlier.blocked && later.call_start == earlier.call_start)
      in_mpi.insert(later.blocked);
  }
  return !in_mpi.empty() && state->thread_watch.others_wait(in_mpi);
}

bool beats() { return phase == Phase::initialising || phase == Phase::recording; }

void beat(Sample& last, Diligence& diligence) {
  {
    const std::scoped_lock lock(state->threads_mutex);
    if (!beats()) return;
    Sample sample = take_sample();
    if (diligence.shows_work(last, sample)) state->pulse.worked = state->clock.now();
    state->header().all_in_mpi_since = all_threads_stay_in_mpi(last, sample) ? sample.progress : 0;
    last = std::move(sample);
    write_pulse();
  }
  LogFile& file = state->journal.file();
  if (!file.mapped()) {
    const std::scoped_lock lock(state->mutex);
    file.flush();
  }
}

// The threads' lock is not held while the stacks are read, since the program's threads take it too.
void log_stacks(StackSampler& sampler, Ticks progress, Duration quiet) {
  if (!sampler.is_due(quiet)) return;
  std::map<pid_t, std::uint32_t> numbers;
  std::unique_lock lock(state->threads_mutex);
  for (const ThreadState& thread : state->threads) {
    if (thread.alive && thread.number != ThreadState::unnumbered) numbers[thread.id] = thread.number;
  }
  lock.unlock();
  const std::string stacks = sampler.take(numbers, state->python, StackArea::room);
  lock.lock();
  if (!beats() || state->header().progress != progress) return;
  StackArea& area = state->header().stacks;
  publish(area.progress, Ticks{0});
  std::ranges::copy(stacks, area.bytes.begin());
  area.commit = Commit::of(stacks.size(), log_checksum(stacks));
  publish(area.progress, progress);
}

void* keep_beating(void* /*unused*/) {
  guard_against_bus_errors();
  Sample last;
  Diligence diligence;
  StackSampler sampler;
  Duration quiet_since{};
  for (std::uint64_t count = 0; beats(); ++count) {
    usleep(beat_interval_us);
    try {
      const Ticks progress = last.progress;
      beat(last, diligence);
      const Duration now = read_clock(CLOCK_MONOTONIC);
      if (last.progress != progress) quiet_since = now;
      log_stacks(sampler, last.progress, now - quiet_since);
    } catch (const std::bad_alloc&) {
      last = {};
    }
    if (count % beats_between_sharing == 0) state->journal.file().share();
  }
  return nullptr;
}

}  // namespace

void start_heartbeat() {
  constexpr std::size_t small_stack = 256 << 10;
  sigset_t all;
  sigset_t programs;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &programs);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, small_stack);
  pthread_t thread{};
  // The small stack is refused if the program's thread-local variables do not fit into it.
  if (pthread_create(&thread, &attributes, keep_beating, nullptr) == 0 ||
      pthread_create(&thread, nullptr, keep_beating, nullptr) == 0) {
    pthread_setname_np(thread, "mpirewind");
    pthread_detach(thread);
  }
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &programs, nullptr);
}

void write_pulse() {
  state->clock.stamp(state->pulse);
  state->pulse.sum = state->pulse.expected_sum();
  state->header().pulses[++state->pulses % 2] = state->pulse;
}

void last_pulse() {
  const std::scoped_lock lock(state->threads_mutex);
  write_pulse();
  state->journal.file().flush();
}

}  // namespace mpirewind::recorder
