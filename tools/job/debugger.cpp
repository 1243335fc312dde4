#include "tools/job/debugger.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <system_error>
#include <thread>

#include "tools/job/child.hpp"

namespace mpirewind {
namespace {

// Our terminal, if we are in its foreground. It is ours again when this goes.
class LentTerminal {
 public:
  LentTerminal() : file_(open("/dev/tty", O_RDWR | O_CLOEXEC)), is_ours_(tcgetpgrp(file_) == getpgrp()) {}
  LentTerminal(const LentTerminal&) = delete;
  LentTerminal& operator=(const LentTerminal&) = delete;
  ~LentTerminal() {
    take();
    if (file_ >= 0) close(file_);
  }

  // For the caller's process group, which as one in the background would be stopped for it.
  void take() const {
    if (!is_ours_) return;
    const sighandler_t before = std::signal(SIGTTOU, SIG_IGN);
    tcsetpgrp(file_, getpgrp());
    std::signal(SIGTTOU, before);
  }
  // Input that is redirected is the job's.
  void read_from_it() const {
    if (is_ours_) dup2(file_, STDIN_FILENO);
  }

 private:
  int file_;
  bool is_ours_;
};

[[noreturn]] void become_debugger(const std::string& script, const std::string& pid, const LentTerminal& terminal) {
  setpgid(0, 0);
  terminal.take();
  terminal.read_from_it();
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execl("/bin/sh", "sh", "-c", script.c_str(), "mpirewind", pid.c_str(), nullptr);
  _exit(127);
}

bool is_asked_to_end() {
  sigset_t pending;
  sigpending(&pending);
  return std::ranges::any_of(std::array{SIGINT, SIGTERM, SIGHUP, SIGQUIT},
                             [&](int signal) { return sigismember(&pending, signal) == 1; });
}

}  // namespace

int run_debugger(const std::string& command, pid_t debugged) {
  constexpr Duration interval = std::chrono::milliseconds(50);
  // The shell must outlive a Ctrl-C that the debugger handles.
  const std::string script = "trap : INT; " + command + " \"$1\"";
  const LentTerminal terminal;
  const pid_t shell = fork();
  if (shell < 0) throw std::system_error(errno, std::generic_category(), "cannot start the debugger");
  if (shell == 0) become_debugger(script, std::to_string(debugged), terminal);
  int status = 0;
  for (Duration ending_for{};; std::this_thread::sleep_for(interval)) {
    const pid_t changed = waitpid(shell, &status, WNOHANG | WUNTRACED);
    if (changed < 0 || (changed > 0 && !WIFSTOPPED(status))) break;
    // After Ctrl-Z the terminal would belong to a stopped group, which no shell knows of.
    if (changed > 0) kill(-shell, SIGCONT);
    if (!is_asked_to_end()) continue;
    kill(-shell, ending_for < cleanup_time ? SIGTERM : SIGKILL);
    ending_for += interval;
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace mpirewind
