#include "traces/recorder/bus_errors.hpp"

#include <unistd.h>

#include <cerrno>

#include "traces/recorder/next_in_libc.hpp"
#include "traces/recorder/signal_action.hpp"
#include "traces/recorder/state.hpp"

namespace mpirewind::recorder {
namespace {

using RealSigaction = NextInLibc<"sigaction", int(int, const struct sigaction*, struct sigaction*)>;
using MaskSetter = int(int, const sigset_t*, sigset_t*);

std::atomic<pid_t> guarded_process = 0;  // a child of vfork() shares our memory, but not our handlers
struct sigaction programs_bus_action {};
thread_local bool thread_is_guarded = false;
thread_local bool program_blocks_bus = false;

void on_bus_error(int signal, siginfo_t* info, void* context) {
  const int programs_errno = errno;
  const bool ours = is_fault(info) && guarded_process == getpid() && state->journal.file().detach(info->si_addr);
  errno = programs_errno;
  if (ours || run_handler(programs_bus_action, signal, info, context)) return;
  if (programs_bus_action.sa_handler == SIG_IGN && !is_fault(info)) return;
  const struct sigaction fatal {};
  RealSigaction::call(SIGBUS, &fatal, nullptr);
  if (!is_fault(info)) raise(SIGBUS);
}

void stand_in_front() {
  RealSigaction::call(SIGBUS, nullptr, &programs_bus_action);
  const struct sigaction ours = in_front_of(programs_bus_action, on_bus_error);
  RealSigaction::call(SIGBUS, &ours, nullptr);
}

// Lets libc read or change the action while the program's own is in place.
template <SymbolName name, typename Result, typename... Arguments>
Result change_action(int signal, Arguments... arguments) {
  using Real = NextInLibc<name, Result(int, Arguments...)>;
  if (signal != SIGBUS || guarded_process != getpid()) return Real::call(signal, arguments...);
  RealSigaction::call(SIGBUS, &programs_bus_action, nullptr);
  const Result result = Real::call(signal, arguments...);
  stand_in_front();
  return result;
}

template <SymbolName name>
int change_mask(int how, const sigset_t* change, sigset_t* before) {
  using Real = NextInLibc<name, MaskSetter>;
  const bool names_bus = change != nullptr && thread_is_guarded && sigismember(change, SIGBUS) == 1;
  if ((!names_bus && !program_blocks_bus) || guarded_process != getpid()) return Real::call(how, change, before);
  sigset_t allowed;
  if (change != nullptr) allowed = *change;
  if (how != SIG_UNBLOCK) sigdelset(&allowed, SIGBUS);
  const int result = Real::call(how, change != nullptr ? &allowed : nullptr, before);
  if (result != 0) return result;
  if (before != nullptr && program_blocks_bus) sigaddset(before, SIGBUS);
  if (names_bus || (change != nullptr && how == SIG_SETMASK)) program_blocks_bus = names_bus && how != SIG_UNBLOCK;
  return 0;
}

}  // namespace

void guard_against_bus_errors() {
  if (thread_is_guarded || !state->journal.file().mapped()) return;
  if (guarded_process.exchange(state->pid) == 0) stand_in_front();
  sigset_t bus;
  sigset_t blocked;
  sigemptyset(&bus);
  sigaddset(&bus, SIGBUS);
  NextInLibc<"pthread_sigmask", MaskSetter>::call(SIG_UNBLOCK, &bus, &blocked);
  program_blocks_bus = sigismember(&blocked, SIGBUS) == 1;
  thread_is_guarded = true;
}

}  // namespace mpirewind::recorder

#pragma GCC visibility push(default)
extern "C" {
using mpirewind::recorder::change_action;
using mpirewind::recorder::change_mask;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
int sigaction(int number, const struct sigaction* action, struct sigaction* before) noexcept {
  return change_action<"sigaction", int>(number, action, before);
}
sighandler_t signal(int number, sighandler_t handler) noexcept {
  return change_action<"signal", sighandler_t>(number, handler);
}
// What signal() is called in strict ISO C.
sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  return change_action<"__sysv_signal", sighandler_t>(number, handler);
}
int sigprocmask(int how, const sigset_t* change, sigset_t* before) noexcept {
  return change_mask<"sigprocmask">(how, change, before);
}
int pthread_sigmask(int how, const sigset_t* change, sigset_t* before) noexcept {
  return change_mask<"pthread_sigmask">(how, change, before);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
}
#pragma GCC visibility pop
