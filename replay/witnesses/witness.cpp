#include "replay/witnesses/witness.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "replay/diagnosis/kinds.hpp"
#include "replay/witnesses/json_input.hpp"
#include "traces/error.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

using WitnessJson = nlohmann::ordered_json;

constexpr int witness_version = 2;
constexpr Bytes witness_size_max{1U << 30U};

// Calls `visit` with the name and the member of each setting.
template <typename Settings, typename Visit>
void for_each_setting(Settings& what_if, Visit visit) {
  visit("library", what_if.library);
  visit("fabric", what_if.fabric);
  visit("ranks-per-node", what_if.ranks_per_node);
  visit("host-file", what_if.host_file);
  visit("scale-messages", what_if.scale_messages);
  visit("eager-limit", what_if.eager_limit);
  visit("cycles", what_if.cycles);
  visit("cycle-at", what_if.cycle_at);
  visit("limits", what_if.limits);
  visit("faults", what_if.faults);
  visit("fault-file", what_if.fault_file);
  visit("seed", what_if.seed);
}

template <typename Value>
void put_setting(WitnessJson& model, const char* name, const std::optional<Value>& value) {
  if (!value) return;
  if constexpr (std::is_arithmetic_v<Value>) {
    model[name] = *value;
  } else {
    model[name] = valid_utf8(std::string(*value));
  }
}
void put_setting(WitnessJson& model, const char* name, const std::optional<Bytes>& size) {
  if (size) model[name] = size->count;
}
void put_setting(WitnessJson& model, const char* name, const std::vector<std::string>& values) {
  if (!values.empty()) model[name] = values;
}
template <typename Value>
void get_setting(const InputJson& stored, std::optional<Value>& value) {
  if constexpr (std::is_integral_v<Value>) {
    value = whole_number_in<Value>(stored);
  } else if constexpr (std::is_floating_point_v<Value>) {
    value = stored.get<Value>();
  } else {
    value = unescaped(stored.get<std::string>());
  }
}
void get_setting(const InputJson& stored, std::optional<Bytes>& size) {
  size = Bytes{whole_number_in<std::uint64_t>(stored)};
}
void get_setting(const InputJson& stored, std::vector<std::string>& values) { stored.get_to(values); }

WitnessJson choice_to_json(const Trace& trace, const Choice& choice) {
  const ProcessId process = trace[choice.event.thread].process;
  const std::vector<ThreadId>& threads = trace[process].threads;
  return {{"freedom", traits_of(choice.freedom).name},
          {"job", raw(trace[process].job)},
          {"rank", raw(trace[process].rank)},
          {"thread", std::find(threads.begin(), threads.end(), choice.event.thread) - threads.begin()},
          {"position", choice.event.position},
          {"function", name_of(trace.call(choice.event).function)},
          {"part", choice.part},
          {"answer", choice.answer}};
}

std::optional<Choice> choice_from_json(const Trace& trace, const InputJson& stored) {
  const std::optional<Freedom> freedom = find_freedom(stored.at("freedom").get<std::string>());
  const auto job = whole_number_in<std::size_t>(stored.at("job"));
  const auto rank = whole_number_in<std::size_t>(stored.at("rank"));
  if (!freedom || job >= trace.jobs.size() || rank >= trace.jobs[job].size) return std::nullopt;
  const std::vector<ThreadId>& threads = trace.processes[index(trace.jobs[job].first) + rank].threads;
  const auto thread = whole_number_in<std::size_t>(stored.at("thread"));
  if (thread >= threads.size()) return std::nullopt;
  const EventRef event{threads[thread], whole_number_in<Position>(stored.at("position"))};
  if (event.position >= trace[event.thread].events.size() ||
      stored.at("function").get<std::string>() != name_of(trace.call(event).function)) {
    return std::nullopt;
  }
  return Choice{*freedom, event, whole_number_in<std::uint32_t>(stored.at("part")),
                whole_number_in<std::int64_t>(stored.at("answer"))};
}

WhatIf model_from_json(const InputJson& document, const std::string& origin) {
  WhatIf what_if;
  for (const auto& setting : document.at("model").items()) {
    bool known = false;
    for_each_setting(what_if, [&](const char* name, auto& member) {
      if (setting.key() == name) get_setting(setting.value(), member);
      known |= setting.key() == name;
    });
    if (!known)
      throw InputError(fmt::format("{}: the witness has an unknown setting {}", origin, in_quotes(setting.key())));
  }
  return what_if;
}

template <typename Read>
auto with_document(std::string_view text, const std::string& origin, Read read) {
  try {
    const InputJson document = InputJson::parse(text);
    if (!document.contains("mpirewind-witness")) throw InputError(origin + ": not a witness file");
    if (const int version = whole_number_in<int>(document["mpirewind-witness"]);
        version < 1 || version > witness_version) {
      throw InputError(fmt::format("{}: the witness has format version {}, and this release reads up to version {}",
                                   origin, version, witness_version));
    }
    return read(document);
  } catch (const NumberOutOfRange& error) {
    throw InputError(fmt::format("{}: not a whole witness file: {}", origin, error.what()));
  } catch (const InputJson::exception& error) {
    throw InputError(fmt::format("{}: not a whole witness file: {}", origin, complaint_of(error)));
  }
}

}  // namespace

std::string write_witness(const Trace& trace, const Witness& witness, const StoredPlan& stored) {
  WitnessJson document{{"mpirewind-witness", witness_version},
                       {"trace", {{"processes", trace.processes.size()}, {"calls", trace.census.calls}}},
                       {"model", WitnessJson::object()},
                       {"explores", witness.explores},
                       {"choices", WitnessJson::array()}};
  for_each_setting(witness.what_if,
                   [&](const char* name, const auto& member) { put_setting(document["model"], name, member); });
  for (const Choice& choice : witness.choices) document["choices"].push_back(choice_to_json(trace, choice));
  if (const ForcedRunPlan& plan = stored.plan; !plan.text.empty()) {
    document["forecast"] = {{"kind", name_of(plan.kind)},
                            {"summary", stored.summary},
                            {"places", plan.places},
                            {"story", stored.story},
                            {"steps", plan.steps},
                            {"decisive-steps", plan.decisive_steps},
                            {"may-be-barred", plan.may_be_barred},
                            {"tries-faults", plan.tries_faults},
                            {"plan", plan.text}};
  }
  return document.dump(1, ' ', false, WitnessJson::error_handler_t::replace) + "\n";
}

WhatIf read_witness_model(const std::filesystem::path& file) {
  return with_document(read_text_file(file, witness_size_max), file,
                       [&](const InputJson& document) { return model_from_json(document, file); });
}

Witness parse_witness(const Trace& trace, std::string_view text, const std::string& origin) {
  return with_document(text, origin, [&](const InputJson& document) {
    const auto processes = whole_number_in<std::uint64_t>(document.at("trace").at("processes"));
    const auto calls = whole_number_in<std::uint64_t>(document.at("trace").at("calls"));
    if (processes != trace.processes.size() || calls != trace.census.calls) {
      throw InputError(
          fmt::format("{}: the witness is of a trace with {} processes and {} calls, and this one has {} and {}",
                      origin, processes, calls, trace.processes.size(), trace.census.calls));
    }
    Witness witness{.what_if = model_from_json(document, origin), .explores = document.value("explores", false)};
    for (const InputJson& stored : document.at("choices")) {
      const std::optional<Choice> choice = choice_from_json(trace, stored);
      if (!choice)
        throw InputError(fmt::format("{}: choice {} names a call that this trace does not hold", origin,
                                     witness.choices.size() + 1));
      witness.choices.push_back(*choice);
    }
    return witness;
  });
}

Witness read_witness(const Trace& trace, const std::filesystem::path& file) {
  return parse_witness(trace, read_text_file(file, witness_size_max), file);
}

StoredPlan read_plan(const std::filesystem::path& file) {
  const std::string origin = file;
  return with_document(read_text_file(file, witness_size_max), origin, [&](const InputJson& document) {
    if (!document.contains("forecast") || document["forecast"].at("plan").get<std::string>().empty())
      throw InputError(origin + ": this witness rests on a model that a real run cannot be given, such as a dead link");
    const InputJson& stored = document["forecast"];
    const std::optional<Kind> kind = find_named<Kind>(stored.at("kind").get<std::string>());
    const ForcedRunPlan plan{stored.at("plan"),
                             whole_number_in<std::size_t>(stored.at("steps")),
                             stored.at("decisive-steps"),
                             kind.value_or(Kind::deadlock),
                             stored.at("places"),
                             stored.value("may-be-barred", false),
                             stored.value("tries-faults", false)};
    const auto is_outside = [&](std::size_t step) { return step >= plan.steps; };
    if (!kind || plan.steps > plan.text.size() || std::ranges::any_of(plan.decisive_steps, is_outside))
      throw InputError(origin + ": the witness's forecast is damaged");
    return StoredPlan{plan, stored.at("summary"), stored.at("story")};
  });
}

}  // namespace mpirewind
