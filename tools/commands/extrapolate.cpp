#include <fmt/core.h>

#include <algorithm>

#include "tools/cli/command.hpp"
#include "tools/cli/outputs.hpp"
#include "tools/cli/progress.hpp"
#include "tools/report/output_file.hpp"
#include "tools/report/whole_file.hpp"
#include "tools/report/wording/extrapolated.hpp"
#include "traces/error.hpp"
#include "traces/files.hpp"
#include "traces/formats/native.hpp"
#include "traces/load.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"
#include "traces/validate.hpp"

namespace mpirewind {
namespace {

std::uint64_t read_scale(std::string_view word) {
  constexpr std::int64_t scale_max = std::int64_t{1} << 40;
  const std::int64_t value = parse_integer(word).value_or(0);
  if (value < 1 || value > scale_max) throw InputError(in_quotes(word) + " is not a whole number from 1 to 2^40");
  return static_cast<std::uint64_t>(value);
}

class ExtrapolateCommand : public Command {
 public:
  About about() const override {
    return {
        .name = "extrapolate",
        .summary = "Write the trace for more ranks or a larger problem, from a few small recordings",
        .usage = {"TRACE... --ranks N -o OUT", "TRACE... --sizes A,B,... --size S [--ranks N] -o OUT"},
        .description =
            "Fits laws for who makes each call, with which peers and sizes, and how often, and tests each on a "
            "recording that did not go into it. It takes at least three values of whatever is to grow. What fits no "
            "law is named, and is a gap in OUT; the status is then 3.",
        .examples = {{"Would it hang on 400 ranks", "mpirewind extrapolate run9 run16 run25 --ranks 400 -o run400"},
                     {"And on the real mesh", "mpirewind extrapolate a b c --sizes 10,20,30 --size 2000 -o large"}}};
  }

  void declare(Options& options) override {
    options.argument("TRACE", "Runs of one program that finished, in any order", paths_);
    options.custom("--ranks", "N", "The number of ranks to reach",
                   [this](const std::string& word) { target_.ranks = read_scale(word); });
    options.custom("--sizes", "A,B,...", "The problem size of each TRACE, such as the cells along an edge",
                   [this](const std::string& word) {
                     sizes_.clear();
                     for (const std::string_view size : split(word, ',')) sizes_.push_back(read_scale(size));
                   });
    options.custom("--size", "S", "The problem size to reach",
                   [this](const std::string& word) { target_.size = read_scale(word); });
    options.option("-o,--output", "OUT", "The file to write, in the native format", output_).required = true;
    options.flag("-v,--verbose", "Print the laws, and every gap", verbose_);
  }

  int run() override {
    check_options();
    claim_output(output_);
    prepare_output(output_);
    const auto [text, is_whole] = extrapolate();
    write_output("-", text);
    return is_whole ? exit_status::pass : exit_status::inconclusive;
  }

 private:
  void check_options() const {
    if (target_ == Scale{}) throw InputError("say what to reach, with --ranks N or --size S");
    if (target_.size != 0 && sizes_.empty())
      throw InputError("--size needs --sizes, with the problem size of each recording");
    if (!sizes_.empty() && sizes_.size() != paths_.size()) {
      throw InputError(fmt::format("--sizes has {} for {}; give one for each, in the same order",
                                   format_count(sizes_.size(), "size"), format_count(paths_.size(), "recording")));
    }
    if (is_standard_output(output_)) throw InputError("-o needs a file, since standard output takes the summary");
  }

  std::pair<std::string, bool> extrapolate() const {
    Progress progress("reading the recordings");
    std::vector<RecordingAtSize> recordings;
    Provenance provenance;
    for (const std::filesystem::path& path : paths_) {
      const RecordingAtSize& added = recordings.emplace_back(
          RecordingAtSize{path.string(), load_trace(path), sizes_.empty() ? 0 : sizes_[recordings.size()]});
      provenance.sources.push_back({{added.trace.processes.size(), added.problem_size}, real_path(path).string()});
    }
    progress.show("fitting laws");
    const Extrapolation extrapolation(std::move(recordings), target_);
    progress.show("writing");
    Extrapolated result = extrapolation.at(provenance.target = extrapolation.target());
    set_provenance(provenance, result.trace);
    add_gaps(result);
    validate(result.trace);
    write_whole_file(output_, [&](std::ostream& out) { write_native_trace(result.trace, out); });
    return {(verbose_ ? laws_text(extrapolation) + '\n' : "") + extrapolation_text(result, verbose_),
            result.trace.gaps.empty()};
  }

  std::vector<std::filesystem::path> paths_;
  std::vector<std::uint64_t> sizes_;
  Scale target_;
  std::filesystem::path output_;
  bool verbose_ = false;
};

const Registration<ExtrapolateCommand> extrapolate_registration;

}  // namespace
}  // namespace mpirewind
