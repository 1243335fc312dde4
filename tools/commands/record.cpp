#include <fmt/core.h>
#include <sys/prctl.h>

#include <csignal>

#include "models/what_if.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/request_options.hpp"
#include "tools/job/allocation.hpp"
#include "tools/job/job.hpp"
#include "tools/report/phrases.hpp"
#include "traces/error.hpp"
#include "traces/log/file_names.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

class RecordCommand : public Command {
 public:
  About about() const override {
    return {.name = "record",
            .summary = "Run an unmodified MPI program and record its calls",
            .usage = {"-o TRACE [OPTIONS] -- LAUNCHER ARGS..."},
            .description =
                "Runs the command with the recorder preloaded, and writes one log for each MPI process into the folder "
                "TRACE. The logs can be read even if the job hangs or is killed. The command's streams, signals and "
                "exit status pass through, and the job is never ended unless --hang-timeout asks for it.",
            .examples = {{"Record a run", "mpirewind record -o run -- mpirun -n 4 ./app"},
                         {"End the job once nothing has moved for ten minutes",
                          "mpirewind record -o run --hang-timeout 600 -- mpirun -n 4 ./app"},
                         {"Record from inside the launcher", "srun mpirewind record -o run -- ./app"}}};
  }

  void declare(Options& options) override {
    options.option("-o,--output", "TRACE", "The folder to record into, which must be new or empty", job_.folder)
        .required = true;
    options.option("--hang-timeout", "S",
                   "End the job, with status 124, after S seconds in which no process finished a call",
                   job_.hang_timeout);
    options.custom("--max-size", "SIZE",
                   "The most that the log of one process may take; past it, old calls make way for new",
                   [this](const std::string& word) { job_.log_size_max = read_log_size(word); });
    options.flag("--check-buffers", "Also look for buffers that overlap or are reused too early, which slows the job",
                 job_.checks_buffers);
    options.flag("--join", "Add this job to the recording in TRACE, as a client to that of its server", job_.join);
    declare_real_faults(options, what_if_);
    options.launcher(job_.command);
  }

  int run() override {
    job_.faults = real_faults_of(what_if_);
    // Without a recording no fault would strike.
    job_.must_record = !job_.faults.empty();
    if (job_.join && !job_.faults.empty() && launch_of_command().rank < 0 && exists(job_.folder / plan_file))
      throw InputError("only one of the jobs that share a recording can be given faults");
    const JobResult result = run_recorded(job_);
    if (launch_of_command().rank <= 0 && result.recorded) sum_up(result);
    // Inside a launcher, the other ranks may outlive one that fails.
    const Launch launch = launch_of_command();
    if (!job_.faults.empty() && result.recorded && (launch.rank < 0 || (launch.rank == 0 && result.status == 0)))
      tell_of_idle_faults(job_.folder);
    if (result.signal != 0) die_as_the_job_did(result.signal);
    return result.status;
  }

 private:
  static Bytes read_log_size(const std::string& word) {
    const std::optional<Bytes> size = parse_bytes(word);
    if (size && size->count >= log_size_min) return *size;
    throw InputError(fmt::format("{} is not a size of at least 64KiB, such as 100MB or unlimited", in_quotes(word)));
  }

  void sum_up(const JobResult& result) const {
    const std::string folder = printable(job_.folder.string());
    const std::string ended =
        result.end != JobEnd::timed_out
            ? ""
            : fmt::format("ended the job, as no call had finished for {}; ", format_duration(*job_.hang_timeout));
    if (result.processes == 0) {
      fmt::print(stderr,
                 "mpirewind: {}no MPI process was recorded: a program must call MPI_Init in a shared MPI "
                 "library or be linked with libmpirewind.a, on a host that sees {}\n",
                 ended, folder);
    } else if (!ended.empty()) {
      fmt::print(stderr, "mpirewind: {}see why with: mpirewind check {}\n", ended, shell_word(job_.folder.string()));
    }
  }

  // So that a shell or a launcher around us sees what it would have seen of the job. The core dump is the job's.
  static void die_as_the_job_did(int signal) {
    prctl(PR_SET_DUMPABLE, 0);
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }

  WhatIf what_if_;
  JobOptions job_{.may_be_rank = true, .must_record = false};
};

const Registration<RecordCommand> record_registration;

}  // namespace
}  // namespace mpirewind
