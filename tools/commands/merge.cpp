#include "tools/report/merge.hpp"

#include "tools/cli/command.hpp"
#include "tools/cli/outputs.hpp"
#include "tools/report/report_json.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

constexpr Bytes report_size_max{1 << 30};

class MergeCommand : public Command {
 public:
  About about() const override {
    return {.name = "merge",
            .summary = "Join the reports of a search that was spread over shards",
            .usage = {"REPORT.json... [OPTIONS]"},
            .description =
                "Reads what the shards of one check wrote with --json, and gives the verdict of the whole search. If "
                "a shard is missing and the others found no error, the verdict is inconclusive.",
            .examples = {{"Join all shards", "mpirewind merge shard-*.json --junit report.xml"}}};
  }

  void declare(Options& options) override {
    options.argument("REPORT.json", "The JSON report of a shard", files_);
    declare_outputs(options, outputs_);
  }

  int run() override {
    prepare_outputs(outputs_);
    std::vector<ShardReport> shards;
    for (const std::filesystem::path& file : files_) {
      shards.push_back({file, report_from_json(read_text_file(file, report_size_max), file.string())});
    }
    return publish(merge(std::move(shards)), outputs_, {});
  }

 private:
  std::vector<std::filesystem::path> files_;
  Outputs outputs_;
};

const Registration<MergeCommand> merge_registration;

}  // namespace
}  // namespace mpirewind
