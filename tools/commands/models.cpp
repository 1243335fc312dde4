#include <fmt/core.h>

#include "models/built_in.hpp"
#include "models/fabric.hpp"
#include "models/words.hpp"
#include "tools/cli/command.hpp"
#include "tools/report/output_file.hpp"
#include "traces/error.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

std::string eager_limit_of(const Library& library, Transport transport) {
  const std::optional<Bytes> limit = library.eager_limit(transport);
  if (!limit) return "none";
  return *limit == Bytes::unlimited() ? "unlimited" : format_bytes(*limit);
}

std::string list_models() {
  constexpr std::string_view row = "{:<16} {:<28} {:>18} {:>18}\n";
  std::string text = fmt::format(row, "--library", "", "eager in a node", "between nodes");
  for (const std::string_view name : built_in_libraries()) {
    const Library library = load_library(std::string(name));
    text += fmt::format(row, name, library.title, eager_limit_of(library, Transport::shared_memory),
                        eager_limit_of(library, Transport::network));
  }
  text += '\n' + fmt::format(row, "--fabric", "", "latency of a cable", "bandwidth");
  for (const std::string_view name : built_in_fabrics()) {
    const Fabric fabric = load_fabric(std::string(name));
    text += fmt::format(row, name, fabric.title, format_duration(fabric.network.latency),
                        format_rate(fabric.network.bandwidth));
  }
  return text + "\n'mpirewind models NAME' prints one, with the source of each value\n";
}

std::vector<std::string_view> all_model_names() {
  std::vector<std::string_view> names = built_in_libraries();
  for (const std::string_view name : built_in_fabrics()) names.push_back(name);
  return names;
}

std::string_view model_text(const std::string& name) {
  for (const ModelKind kind : {ModelKind::libraries, ModelKind::fabrics}) {
    if (const auto text = built_in_text(kind, name)) return *text;
  }
  throw InputError(fmt::format("no built-in model is named {}{}", in_quotes(name), hint_for(name, all_model_names())));
}

class ModelsCommand : public Command {
 public:
  About about() const override {
    return {.name = "models",
            .summary = "List the built-in libraries and fabrics, or print one",
            .usage = {"[NAME]"},
            .description = "A model is printed as the TOML file that --library or --fabric takes, to copy and change.",
            .examples = {{"Start a model of your own", "mpirewind models openmpi-4.1 > mine.toml"}}};
  }

  void declare(Options& options) override {
    const std::vector<std::string_view> names = all_model_names();
    options.argument("NAME", "The library or fabric to print", name_).suggestions = {names.begin(), names.end()};
  }

  int run() override {
    write_output("-", name_ ? model_text(*name_) : list_models());
    return exit_status::pass;
  }

 private:
  std::optional<std::string> name_;
};

const Registration<ModelsCommand> models_registration;

}  // namespace
}  // namespace mpirewind
