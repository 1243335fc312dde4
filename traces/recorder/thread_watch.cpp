#include "traces/recorder/thread_watch.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "traces/recorder/call_sites.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

bool is_raised_by_faults(int signal) {
  constexpr std::array faults{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};
  return std::ranges::find(faults, signal) != faults.end();
}

}  // namespace

ThreadWatch::Handlers ThreadWatch::present_handlers() {
  Handlers handlers{};
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action {};
    if (!is_raised_by_faults(signal) && sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      handlers[signal] = action.sa_handler;
  }
  return handlers;
}

void ThreadWatch::before_init() {
  // UCX starts one of this name as it is loaded, which may still run or end while MPI starts.
  for (const auto& [thread, used] : list_threads()) {
    if (name_of_thread(thread) == "fuse\n") harmless_ = thread;
  }
  before_init_ = list_threads();  // anew, without one that ended before its name was read
  handlers_before_init_ = present_handlers();
}

// If another thread of the program's ran meanwhile, what is new may be its doing.
void ThreadWatch::after_init() {
  const ProcessorTimes threads = list_threads();
  const auto lay_still = [&](const auto& earlier) {
    const auto now = threads.find(earlier.first);
    return earlier.first == this_thread_id() || earlier.first == harmless_ ||
           (now != threads.end() && now->second == earlier.second);
  };
  if (before_init_.empty() || !std::ranges::all_of(before_init_, lay_still)) return;
  for (const auto& [thread, used] : threads) {
    if (!before_init_.contains(thread)) librarys_threads_.insert(thread);
  }
  librarys_handlers_ = present_handlers();
  for (int signal = 1; signal < NSIG; ++signal) {
    if (librarys_handlers_[signal] == handlers_before_init_[signal]) librarys_handlers_[signal] = SIG_DFL;
  }
}

bool ThreadWatch::program_handles_signals() const {
  const Handlers handlers = present_handlers();
  for (int signal = 1; signal < NSIG; ++signal) {
    // UCX installs one for debugging as it is loaded.
    if (handlers[signal] != SIG_DFL && handlers[signal] != librarys_handlers_[signal] &&
        std::strstr(module_at(to_word(handlers[signal])).path, "/libucs.so") == nullptr)
      return true;
  }
  return false;
}

// Joins, locks, condition variables and OpenMP's barriers all wait on a futex. Without a timeout, a private one is
// woken only from within the process, which may be by a signal handler's sem_post(). A join waits while a word holds
// the id of its thread.
bool ThreadWatch::waits_for_thread(pid_t thread, const ProcessorTimes& threads) const {
  const std::string call = system_call_of(thread);
  long number = 0;
  unsigned long address = 0;
  unsigned long operation = 0;
  unsigned long value = 0;
  unsigned long timeout = 0;
  if (std::sscanf(call.c_str(), "%ld %lx %lx %lx %lx", &number, &address, &operation, &value, &timeout) != 5)
    return false;
  const int command = static_cast<int>(operation) & FUTEX_CMD_MASK;
  if (number != SYS_futex || (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) || timeout != 0) return false;
  if ((operation & FUTEX_PRIVATE_FLAG) != 0) return !program_handles_signals();
  const auto joined = static_cast<pid_t>(value);
  return threads.contains(joined) && !librarys_threads_.contains(joined);
}

// Threads cannot be looked at all at once. But those that are seen asleep twice, and used no processor in between, were
// all asleep together.
bool ThreadWatch::others_wait(const std::set<pid_t>& in_mpi) {
  const ProcessorTimes threads = list_threads();
  std::erase_if(librarys_threads_, [&](pid_t thread) { return !threads.contains(thread); });
  const ProcessorTimes earlier = std::exchange(sleepers_, {});
  if (threads.empty()) return false;
  ProcessorTimes sleepers = threads;
  for (auto& [thread, used] : sleepers) {
    if (thread == this_thread_id() || in_mpi.contains(thread) || librarys_threads_.contains(thread)) {
      used = {};
    } else if (!waits_for_thread(thread, threads)) {
      return false;
    }
  }
  sleepers_ = std::move(sleepers);
  // The time was read before the look, so a thread that has run since shows only now.
  const auto lies_still = [](const auto& sleeper) {
    return sleeper.second == Duration{} || sleeper.second == processor_time_of(sleeper.first);
  };
  return sleepers_ == earlier && std::ranges::all_of(sleepers_, lies_still);
}

}  // namespace mpirewind::recorder
