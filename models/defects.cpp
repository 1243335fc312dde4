#include "models/defects.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "models/toml_table.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

// Nothing if the trace does not have the variable.
std::optional<bool> setting_holds(const Trace& trace, const SettingIs& wanted) {
  const auto setting = std::ranges::find(trace.settings, wanted.name, [](const auto& pair) { return pair.first; });
  if (setting == trace.settings.end()) return std::nullopt;
  std::string listed = lower_case(setting->second);
  std::ranges::replace(listed, ':', ',');
  return std::ranges::any_of(split(listed, ','), [&](std::string_view value) {
    const bool switched_on = value == "on" || value == "yes" || value == "true" || value == "enable";
    return equals_ignoring_case(value, wanted.value) || (switched_on && wanted.value == "1");
  });
}

// Reads text and looks it up, where `expected` says what would have been found.
template <typename Value>
void read_named(TomlTable& table, std::string_view key, std::string_view expected, std::optional<Value>& target,
                std::optional<Value> (*find)(std::string_view)) {
  const auto text = table.text(key);
  if (!text) return;
  target = find(*text);
  if (!target) table.fail(key, fmt::format("'{}' takes {}, not {}", key, expected, in_quotes(*text)));
}

std::optional<SettingIs> parse_setting(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '=');
  if (parts.size() != 2 || parts[0].empty()) return std::nullopt;
  return SettingIs{std::string(parts[0]), std::string(parts[1])};
}

void read_trigger(TomlTable& table, Trigger& trigger) {
  if (const auto calls = table.texts("calls")) {
    trigger.calls.clear();
    for (const std::string& name : *calls) {
      const auto function = find_function(name);
      if (!function) {
        table.fail("calls",
                   fmt::format("unknown call {}{}", in_quotes(name), did_you_mean(name, function_table::names)));
      }
      trigger.calls.push_back(*function);
    }
  }
  set_if(trigger.after, table.count("after"));
  set_if(trigger.nodes_from, table.count("nodes_from"));
  set_if(trigger.shifted_type, table.flag("shifted_type"));
  read_named(table, "algorithm", "the name of an algorithm", trigger.algorithm, find_algorithm);
  read_named(table, "exhausts", "the name of a resource", trigger.exhausts, find_resource);
  read_named(table, "with", "NAME=VALUE", trigger.with, parse_setting);
  read_named(table, "unless", "NAME=VALUE", trigger.unless, parse_setting);
}

}  // namespace

bool Trigger::names(Function function) const { return std::ranges::find(calls, function) != calls.end(); }

bool Trigger::allowed_by(const Trace& trace) const {
  if (with && !setting_holds(trace, *with).value_or(true)) return false;
  return !unless || !setting_holds(trace, *unless).value_or(false);
}

void read_defect(TomlTable& table, std::vector<KnownDefect>& defects) {
  const std::string name = table.required("name", &TomlTable::text);
  auto defect = std::ranges::find(defects, name, &KnownDefect::name);
  if (table.flag("fixed").value_or(false)) {
    if (defect == defects.end()) table.fail("name", fmt::format("no defect is named {}", in_quotes(name)));
    defects.erase(defect);
    return;
  }
  if (defect == defects.end()) defect = defects.insert(defect, {.name = name});
  set_if(defect->versions, table.text("versions"));
  set_if(defect->effect, table.text("effect"));
  set_if(defect->workaround, table.text("workaround"));
  set_if(defect->source, table.text("source"));
  set_if(defect->fatal, table.flag("fatal"));
  table.table("trigger", [&](TomlTable& trigger) { read_trigger(trigger, defect->trigger); });
  if (defect->effect.empty()) table.fail("effect", "a defect needs an 'effect'");
  if (defect->trigger.calls.empty()) table.fail("trigger", "a defect needs a trigger with 'calls'");
}

}  // namespace mpirewind
