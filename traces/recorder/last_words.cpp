#include "traces/recorder/last_words.hpp"

#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

#include <cerrno>
#include <csetjmp>
#include <csignal>

#include "traces/recorder/bus_errors.hpp"
#include "traces/recorder/heartbeat.hpp"
#include "traces/recorder/linked_in.hpp"
#include "traces/recorder/next_in_libc.hpp"
#include "traces/recorder/signal_action.hpp"
#include "traces/recorder/state.hpp"

namespace mpirewind::recorder {
namespace {

constexpr std::array fatal_signals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

std::array<struct sigaction, NSIG> earlier_actions{};
sigset_t mask_at_init{};
std::atomic<bool> noting_fault = false;
thread_local sigjmp_buf* unwinding_escape = nullptr;
thread_local bool handles_noted_fault = false;  // the program's handler is running

// Not in a child of fork() or vfork(), nor once the log is closed.
bool has_log() {
  if (state == nullptr || state->pid != getpid()) return false;
  guard_against_bus_errors();
  return state->header().seal == 0;
}

bool append_field(LoggedFault& fault, std::size_t& size, std::uint64_t number, std::string_view bytes = {}) {
  if (size + number_size_max + bytes.size() > fault.stack.size()) return false;
  size = std::ranges::copy(bytes, put_number(&fault.stack[size], number)).out - fault.stack.data();
  return true;
}

// Frames are skipped up to the one that the signal interrupted, whose address is exact.
_Unwind_Reason_Code note_frame(_Unwind_Context* context, void* /*unused*/) {
  LoggedFault& fault = state->header().fault;
  int interrupted = 0;
  const Word address = _Unwind_GetIPInfo(context, &interrupted) - (interrupted != 0 ? 0 : 1);
  if (fault.size == 0 && interrupted == 0) return _URC_NO_REASON;
  if (address == ~Word{0}) return _URC_END_OF_STACK;
  const LoadedModule module = module_at(address);
  const bool ours = is_linked_in() ? is_linked_code(address) : module.bias == module_at(to_word(&note_frame)).bias;
  if (fault.size > 0 && ours) return _URC_NO_REASON;
  const std::string_view path = module.path;
  std::size_t size = fault.size;
  if (!append_field(fault, size, path.size(), path) ||
      !append_field(fault, size, module.build_id.size(), module.build_id) ||
      !append_field(fault, size, address - module.bias)) {
    return _URC_END_OF_STACK;
  }
  fault.size = size;
  return _URC_NO_REASON;
}

// A smashed stack can make the unwinder fault in turn, which must not keep the program's own handler from running.
void note_fault(int signal) {
  LoggedFault& fault = state->header().fault;
  fault.size = 0;
  fault.ticks = state->clock.now();
  publish(fault.signal, signal);
  sigset_t faults;
  sigset_t blocked;
  sigemptyset(&faults);
  sigaddset(&faults, SIGSEGV);
  sigaddset(&faults, SIGBUS);
  pthread_sigmask(SIG_UNBLOCK, &faults, &blocked);
  sigjmp_buf escape;
  if (sigsetjmp(escape, 0) == 0) {
    unwinding_escape = &escape;
    _Unwind_Backtrace(note_frame, nullptr);
  }
  unwinding_escape = nullptr;
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  state->journal.file().flush();
}

void forget_fault() {
  if (std::exchange(handles_noted_fault, false) && has_log()) state->header().fault.signal = 0;
}

void on_fatal_signal(int signal, siginfo_t* info, void* context);

void watch_signal(int signal) {
  struct sigaction& earlier = earlier_actions[signal];
  if (sigaction(signal, nullptr, &earlier) != 0 || earlier.sa_handler == SIG_IGN) return;
  const struct sigaction ours = in_front_of(earlier, on_fatal_signal);
  sigaction(signal, &ours, nullptr);
}

// A handler that gives up restores the default action, and lets the signal come again. It is noted anew then. Only
// abort() ends the process without our seeing it.
void after_handler(int signal, const siginfo_t* info) {
  if (signal == SIGABRT && (info == nullptr || info->si_code != SI_USER)) {
    handles_noted_fault = false;
    return;
  }
  if (struct sigaction now{}; sigaction(signal, nullptr, &now) == 0 && now.sa_handler == SIG_DFL) watch_signal(signal);
  forget_fault();
}

void on_fatal_signal(int signal, siginfo_t* info, void* context) {
  if (unwinding_escape != nullptr) siglongjmp(*unwinding_escape, 1);
  const int programs_errno = errno;
  // The first fault stands, also when its handler goes on to abort(), unless the process has lived on since.
  const bool notes = has_log() &&
                     (state->header().fault.signal == 0 || state->header().fault.ticks < state->header().progress) &&
                     !noting_fault.exchange(true);
  if (notes) {
    note_fault(signal);
    noting_fault = false;
  }
  errno = programs_errno;
  handles_noted_fault |= notes;
  if (run_handler(earlier_actions[signal], signal, info, context)) {
    if (notes) after_handler(signal, info);
    return;
  }
  std::signal(signal, SIG_DFL);
  if (!is_fault(info)) raise(signal);
}

// A program that jumps out of its handler has recovered.
template <SymbolName name>
[[noreturn]] void jump(void* place, int value) {
  if (handles_noted_fault && unwinding_escape == nullptr) forget_fault();
  NextInLibc<name, void(void*, int)>::call(place, value);
  __builtin_unreachable();
}

// Without one, a stack overflow would leave no word.
void provide_signal_stack() {
  stack_t stack{};
  if (sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0) return;
  stack = {.ss_size = 1 << 20};
  stack.ss_sp = mmap(nullptr, stack.ss_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack.ss_sp != MAP_FAILED) sigaltstack(&stack, nullptr);
}

// When its launcher has gone, the library ends the process from a thread of its own. That is not the program's exit.
void note_exit(int status, bool by_library_thread) {
  if (!has_log() || (by_library_thread && phase == Phase::recording)) return;
  if (phase != Phase::finalised && is_being_terminated()) return;
  state->header().exit_status = status & 0xff;
  state->mark(log_mark::exited);
  state->journal.file().flush();
}

void on_normal_exit(int status, void* /*unused*/) {
  note_exit(status, false);
  if (!has_log() || phase != Phase::finalised) return;
  const auto lock = lock_state();
  phase = Phase::off;
  state->journal.file().close();
}

// Registered before the program's own handlers, so that it runs after them: they may call MPI_Finalize.
[[gnu::constructor]] void prepare_for_exit() { on_exit(on_normal_exit, nullptr); }

[[noreturn]] void exit_at_once(int status, const void* caller) {
  // Code that is linked into the program may be the library's too.
  const auto may_be_librarys = [&] {
    return is_linked_in() || kind_of_module_at(to_word(caller)) != ModuleKind::program;
  };
  if (has_log()) note_exit(status, current_thread == nullptr && may_be_librarys());
  NextInLibc<"_exit", void(int)>::call(status);
  __builtin_unreachable();
}

}  // namespace

void note_error(int code) {
  ThreadState* thread = current_thread;
  if (code == 0 || thread == nullptr || thread->depth == 0 || thread->busy || !has_log()) return;
  Invocation& call = *thread->calls[thread->depth - 1];
  if (call.raised != ErrorClass::injected) call.raised = state->abi.inner_error_class(code);
  thread->slot->error = raw(call.raised);
  const auto lock = lock_state();
  state->journal.file().flush();
}

// A signal is blocked while its handler runs. Other threads often block all signals, so only the first can tell.
bool is_being_terminated() {
  sigset_t blocked;
  if (current_thread == nullptr || current_thread->number != 0 || pthread_sigmask(SIG_BLOCK, nullptr, &blocked) != 0)
    return false;
  return std::ranges::any_of(std::array{SIGTERM, SIGINT, SIGHUP, SIGXCPU}, [&](int signal) {
    struct sigaction action {};
    return sigismember(&blocked, signal) == 1 && sigismember(&mask_at_init, signal) == 0 &&
           sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
  });
}

void watch_fatal_signals() {
  pthread_sigmask(SIG_BLOCK, nullptr, &mask_at_init);
  provide_signal_stack();
  for (const int signal : fatal_signals) watch_signal(signal);
}

}  // namespace mpirewind::recorder

#pragma GCC visibility push(default)
extern "C" {
void _exit(int status) { mpirewind::recorder::exit_at_once(status, __builtin_return_address(0)); }
void _Exit(int status) noexcept { mpirewind::recorder::exit_at_once(status, __builtin_return_address(0)); }

// Named for the assembler alone, since libc's header may rename these functions.
#define MPIREWIND_JUMP(name)                                           \
  [[noreturn]] void jump_by_##name(void* place, int value) asm(#name); \
  void jump_by_##name(void* place, int value) { mpirewind::recorder::jump<#name>(place, value); }
MPIREWIND_JUMP(longjmp)
MPIREWIND_JUMP(_longjmp)
MPIREWIND_JUMP(siglongjmp)
MPIREWIND_JUMP(__longjmp_chk)
}
#pragma GCC visibility pop
