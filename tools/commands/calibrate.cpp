#include <fmt/core.h>
#include <unistd.h>

#include "models/library.hpp"
#include "tools/calibrate/probe_run.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/outputs.hpp"
#include "tools/cli/progress.hpp"
#include "tools/report/output_file.hpp"
#include "tools/report/phrases.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

std::string summarise_channel(const Channel& channel) {
  std::string text = "no send is buffered";
  if (channel.eager_limit == Bytes::unlimited()) {
    text = "every send tried is buffered";
  } else if (channel.eager_limit) {
    text = "eager up to " + format_bytes(*channel.eager_limit);
  }
  if (channel.times.empty()) return text;
  if (channel.inline_limit != Bytes::unlimited())
    text += fmt::format(" ({} while the receiver is outside MPI)", format_bytes(channel.inline_limit));
  const TransferTime& largest = channel.times.back();
  return text + fmt::format(", latency {}, {}", format_duration(channel.times.front().time),
                            format_rate(static_cast<double>(largest.size.count) /
                                        std::chrono::duration<double>(largest.time).count()));
}

std::string summarise_calibration(const Calibration& calibration, const Library& library) {
  std::string text = library.title + '\n';
  const auto add = [&](std::string_view label, const std::string& value) {
    text += fmt::format("  {:<14} {}\n", label, value);
  };
  for (const Transport transport : transports) {
    const std::string how = transport == Transport::network         ? "; that takes ranks on two nodes"
                            : transport == Transport::shared_memory ? "; that takes two ranks on the first node"
                                                                    : "";
    add(name_of(transport), calibration.paths[index(transport)].eager_limit
                                ? summarise_channel(library.channel(transport))
                                : "not measured" + how);
  }
  add("tags", "up to " + format_count(static_cast<std::uint64_t>(library.tag_bound)));
  const std::optional<std::uint64_t>& ceiling = library.resources[Resource::communicators].ceiling;
  add("communicators", !calibration.communicators ? "not measured: the job ended first"
                       : ceiling                  ? "up to " + format_count(*ceiling)
                                                  : "no ceiling was met");
  return text;
}

class CalibrateCommand : public Command {
 public:
  About about() const override {
    return {.name = "calibrate",
            .summary = "Measure your MPI library into a model",
            .usage = {"-o FILE [OPTIONS] -- LAUNCHER ARGS..."},
            .description =
                "Builds a small probe and runs it under the launcher, which is given no program of yours. It measures "
                "the eager limits, the time of a message by size, the tag bound and the ceiling on communicators. With "
                "two ranks on one node and a third on another it measures both shared memory and the network.",
            .examples = {{"Measure this machine", "mpirewind calibrate -o mine.toml -- mpirun -n 2"},
                         {"Measure a cluster", "mpirewind calibrate -o cluster.toml --compiler cc -- srun -N 2 -n 4"}}};
  }

  void declare(Options& options) override {
    options.option("-o,--output", "FILE", "Write the library model here", output_).required = true;
    options.option("--compiler", "COMMAND", "Build the probe with this, and not with the launcher's mpicc", compiler_);
    options.option("--time-limit", "S", "End the job after S seconds, 300 by default", time_limit_);
    options.launcher(launcher_);
  }

  int run() override {
    note_inputs_of_launcher(launcher_);
    claim_output(output_);
    prepare_output(output_);
    const Calibration calibration = measure();
    const std::string model = write_library(calibration);
    const Library library = parse_library(model, output_);
    write_output(output_, model);
    if (is_standard_output(output_)) return exit_status::pass;
    write_output("-", fmt::format("{}use it with --library {}\n", summarise_calibration(calibration, library),
                                  shell_word(output_.string())));
    return exit_status::pass;
  }

 private:
  Calibration measure() const {
    const Progress progress("measuring");
    // The launcher's nodes must see the working folder anyway, which need not be so for the output's.
    const std::filesystem::path folder = access(".", W_OK) == 0 ? "." : absolute(output_).parent_path();
    return run_probe({launcher_, compiler_.value_or(compiler_for(launcher_)), folder, time_limit_});
  }

  std::filesystem::path output_;
  std::optional<std::string> compiler_;
  Duration time_limit_ = std::chrono::minutes(5);
  std::vector<std::string> launcher_;
};

const Registration<CalibrateCommand> calibrate_registration;

}  // namespace
}  // namespace mpirewind
