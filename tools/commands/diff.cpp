#include "tools/cli/command.hpp"
#include "tools/cli/progress.hpp"
#include "tools/report/comparison_text.hpp"
#include "tools/report/output_file.hpp"

namespace mpirewind {
namespace {

class DiffCommand : public Command {
 public:
  About about() const override {
    return {
        .name = "diff",
        .summary = "Find where two runs part",
        .usage = {"GOOD BAD [--all]"},
        .description =
            "Compares each rank with its namesake, and shows for each group of ranks the first call that differs. "
            "Times and failed polls do not count. The status is 0 if the runs are the same, 1 if they differ, and 3 if "
            "a trace has a gap and the rest is the same.",
        .examples = {{"See where the run that hung left the one that finished", "mpirewind diff monday tuesday"}}};
  }

  void declare(Options& options) override {
    options.argument("GOOD", "A trace of a run that went well", good_);
    options.argument("BAD", "A trace of the same program, in any format", bad_);
    options.flag("--all", "Show every group of ranks, and not only what fits one screen", all_);
  }

  int run() override {
    constexpr std::size_t groups_on_a_screen = 5;
    const Trace good = load_attended(good_);
    const Trace bad = load_attended(bad_);
    const Comparison comparison = compare_runs(good, bad);
    write_output("-", comparison_text(good, bad, comparison, all_ ? SIZE_MAX : groups_on_a_screen));
    if (!comparison.differs_only_in_gaps()) return exit_status::fail;
    return comparison.same() && good.gaps.empty() && bad.gaps.empty() ? exit_status::pass : exit_status::inconclusive;
  }

 private:
  std::filesystem::path good_;
  std::filesystem::path bad_;
  bool all_ = false;
};

const Registration<DiffCommand> diff_registration;

}  // namespace
}  // namespace mpirewind
