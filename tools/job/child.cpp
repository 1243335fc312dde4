#include "tools/job/child.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <map>
#include <sstream>
#include <system_error>

#include "traces/error.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

std::multimap<pid_t, pid_t> children_by_parent() {
  std::multimap<pid_t, pid_t> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const pid_t pid = std::atoi(entry.path().filename().c_str());
    std::string line;
    if (pid <= 0 || !std::getline(std::ifstream(entry.path() / "stat"), line, '\0')) continue;
    char state = 0;
    pid_t parent = 0;
    if (std::istringstream(line.substr(line.rfind(')') + 1)) >> state >> parent) children.emplace(parent, pid);
  }
  return children;
}

// Returns only if the command cannot run.
void become_command(const JobOptions& options, const JobVariables& variables, const sigset_t& mask) {
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  if (options.output_to_stderr) dup2(STDERR_FILENO, STDOUT_FILENO);
  if (options.leaves_terminal && isatty(STDIN_FILENO) == 1) dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  if (options.silent) {
    const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing, stream);
  }
  if (!options.transcript.empty()) {
    struct stat input {};
    const bool is_file = fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode);
    dup2(open(is_file ? "/proc/self/fd/0" : "/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    const int output = open(options.transcript.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(output, stream);
  }
  std::vector<char*> words;
  for (const std::string& word : options.command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  execvp(words[0], words.data());
}

}  // namespace

SignalQueue::SignalQueue() {
  sigemptyset(&queued_);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU}) {
    struct sigaction action {};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) sigaddset(&queued_, signal);  // nohup
  }
  sigaddset(&queued_, SIGCHLD);
  const struct sigaction by_default {};
  sigaction(SIGCHLD, &by_default, &earlier_child_action_);  // ignoring it would discard the job's status
  sigaction(SIGXFSZ, nullptr, &earlier_size_action_);
  sigprocmask(SIG_BLOCK, &queued_, &earlier_mask_);
}

SignalQueue::~SignalQueue() {
  sigaction(SIGXFSZ, &earlier_size_action_, nullptr);
  sigaction(SIGCHLD, &earlier_child_action_, nullptr);
  sigprocmask(SIG_SETMASK, &earlier_mask_, nullptr);
}

std::optional<siginfo_t> SignalQueue::next(Duration patience) const {
  const timespec limit{patience / std::chrono::seconds(1), (patience % std::chrono::seconds(1)).count()};
  siginfo_t signal{};
  if (sigtimedwait(&queued_, &signal, &limit) < 0 || signal.si_signo == SIGCHLD) return std::nullopt;
  return signal;
}

// Not posix_spawnp(), which unlike a shell refuses a script that has no #! line.
Child::Child(const JobOptions& options, const JobVariables& variables, const SignalQueue& signals) : signals_(signals) {
  if (siginfo_t any{}; waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) == 0) {
    const std::vector<pid_t> earlier = family();
    strangers_.insert(earlier.begin(), earlier.end());
  }
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::array<int, 2> failure{};
  std::fflush(nullptr);
  if (pipe2(failure.data(), O_CLOEXEC) != 0 || (pid_ = fork()) < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start the job");
  }
  int cause = 0;
  if (pid_ == 0) {
    become_command(options, variables, signals.earlier_mask());
    cause = errno;
    _exit(write(failure[1], &cause, sizeof cause) > 0 ? 127 : 126);
  }
  std::signal(SIGXFSZ, SIG_IGN);  // under `ulimit -f`, our own files must not cost the job its status
  close(failure[1]);
  const bool failed = read(failure[0], &cause, sizeof cause) > 0;
  close(failure[0]);
  if (!failed) return;
  waitpid(pid_, nullptr, 0);
  throw InputError(fmt::format("cannot run {}: {}", in_quotes(options.command[0]), std::strerror(cause)));
}

std::optional<int> Child::status() {
  int status = 0;
  for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (ended == pid_) status_ = status;
    strangers_.erase(ended);
  }
  return status_;
}

std::vector<pid_t> Child::family() const {
  const std::multimap<pid_t, pid_t> children = children_by_parent();
  std::vector<pid_t> found{getpid()};
  for (std::size_t at = 0; at < found.size(); ++at) {
    for (auto [child, end] = children.equal_range(found[at]); child != end; ++child) {
      if (!strangers_.contains(child->second)) found.push_back(child->second);
    }
  }
  found.erase(found.begin());
  return found;
}

bool Child::wait_for_all(Duration patience, int signal) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  do {
    status();
    const std::vector<pid_t> left = family();
    if (left.empty()) return true;
    for (const pid_t process : left) kill(process, signal);
    signals_.next(std::chrono::milliseconds(50));
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

void Child::end_all(const std::set<pid_t>& ranks) {
  const std::vector<pid_t> all = family();
  const auto send = [&](bool to_ranks, int signal) {
    for (const pid_t process : all) {
      if (ranks.contains(process) == to_ranks) kill(process, signal);
    }
  };
  send(true, SIGSTOP);
  send(false, SIGTERM);
  send(true, SIGKILL);
  if (!wait_for_all(cleanup_time, 0)) wait_for_all(cleanup_time, SIGKILL);
}

}  // namespace mpirewind
