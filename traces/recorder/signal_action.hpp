// For a handler of the recorder's that stands in front of the program's action for a fatal signal.
#pragma once

#include <csignal>

namespace mpirewind::recorder {

// The recorder's action, which runs under the mask that the program's asks for.
inline struct sigaction in_front_of(struct sigaction programs, void (*handler)(int, siginfo_t*, void*)) {
  programs.sa_sigaction = handler;
  programs.sa_flags = (programs.sa_flags & (SA_NODEFER | SA_RESTART)) | SA_SIGINFO | SA_ONSTACK;
  return programs;
}

// Runs the program's handler as the kernel would. False if it has none.
inline bool run_handler(struct sigaction& programs, int signal, siginfo_t* info, void* context) {
  const struct sigaction action = programs;
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return false;
  if ((action.sa_flags & SA_RESETHAND) != 0) programs.sa_handler = SIG_DFL;
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(signal, info, context);
  } else {
    action.sa_handler(signal);
  }
  return true;
}

// Whether an instruction raised the signal, and so raises it again once the handler returns.
inline bool is_fault(const siginfo_t* info) { return info != nullptr && info->si_code > 0; }

}  // namespace mpirewind::recorder
