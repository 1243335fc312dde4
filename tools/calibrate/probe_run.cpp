#include "tools/calibrate/probe_run.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <system_error>

#include "tools/cli/progress.hpp"
#include "tools/report/output_file.hpp"
#include "traces/error.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

constexpr std::string_view probe_source =
#include "probe.inc"
    ;

// The statuses of timeout(1).
constexpr int status_of_timeout = 124;
constexpr int cannot_run_status = 126;
constexpr int not_found_status = 127;

class ProbeFolder {
 public:
  explicit ProbeFolder(const std::filesystem::path& parent) {
    std::string name = std::filesystem::absolute(parent / ".mpirewind-probe-XXXXXX");
    if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category(), parent.string());
    path_ = name;
  }
  ProbeFolder(const ProbeFolder&) = delete;
  ProbeFolder& operator=(const ProbeFolder&) = delete;
  ~ProbeFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string file(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// Returns the status as a shell would. Both of the command's streams go to `log`.
int run_logged(std::vector<std::string> words, Duration time_limit, const std::string& log) {
  const std::string seconds = fmt::format("{:f}", std::chrono::duration<double>(time_limit).count());
  words.insert(words.begin(), {"timeout", "--foreground", "--kill-after=5", seconds});
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                   S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments.front(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "timeout");
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    if (Interruption::asked()) kill(child, SIGTERM);
  }
  if (Interruption::asked()) throw InputError("the calibration was interrupted, so nothing was written");
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

// The first line that has words, since Open MPI frames its messages with dashes.
std::string failure_of(const std::string& command, int status, const std::string& log) {
  const std::string text = read_file(log, Bytes::unlimited());
  if (text.starts_with("timeout: ")) return fmt::format("cannot run {}", in_quotes(command));
  const std::vector<std::string_view> lines = split(text, '\n');
  const auto said = std::ranges::find_if(
      lines, [](std::string_view line) { return line.find_first_not_of("-= ") != std::string_view::npos; });
  return fmt::format("{} {}{}", in_quotes(command),
                     status == status_of_timeout ? "met the --time-limit" : fmt::format("ended with status {}", status),
                     said == lines.end() ? "" : ": " + printable(*said));
}

}  // namespace

std::string compiler_for(const std::vector<std::string>& launcher) {
  for (const std::filesystem::path word : launcher) {
    const std::string stem = word.stem();
    if (stem != "mpirun" && stem != "mpiexec") continue;
    const bool names_library = word.extension() != ".hydra" && word.extension() != ".gforker";
    return word.parent_path() / ("mpicc" + (names_library ? word.extension().string() : ""));
  }
  return "mpicc";
}

Calibration run_probe(const ProbeRun& run) {
  const Interruption interruption;
  const ProbeFolder folder(run.folder);
  const std::string log = folder.file("log");
  const std::string results = folder.file("results");
  write_output(folder.file("probe.c"), probe_source);
  write_output(results, "");
  const std::vector<std::string> build{run.compiler,           "-O2", "-std=c99",
                                       folder.file("probe.c"), "-o",  folder.file("probe")};
  if (const int status = run_logged(build, run.time_limit, log); status != 0) {
    throw InputError(fmt::format("the probe was not built: {}; name your MPI's C compiler with --compiler",
                                 failure_of(run.compiler, status, log)));
  }

  std::vector<std::string> launch = run.launcher;
  launch.insert(launch.end(), {folder.file("probe"), results});
  const int status = run_logged(launch, run.time_limit, log);
  Calibration calibration = parse_calibration(read_file(results, Bytes::unlimited()));
  if (calibration.ranks == 1) {
    throw InputError(
        fmt::format("the probe ran as one rank: ask the launcher for two or more, or if you did, {} "
                    "belongs to another MPI, so name the right one with --compiler",
                    in_quotes(run.compiler)));
  }
  if (std::ranges::all_of(calibration.paths, [](const Calibration::Path& path) { return path.one_way.empty(); })) {
    throw InputError(fmt::format("nothing was measured: {}{}", failure_of(run.launcher.front(), status, log),
                                 status == 0 ? "; give the launcher and its options, but no program" : ""));
  }
  return calibration;
}

}  // namespace mpirewind
