#include "models/faults/spec.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "models/resources.hpp"
#include "models/toml_table.hpp"
#include "models/words.hpp"
#include "traces/error.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

constexpr std::uint64_t fault_format = 1;

constexpr auto fault_names = std::to_array<std::string_view>(
    {"crash", "node-loss", "pause", "slow", "link-down", "link-flap", "link-degraded", "partition", "lose-message",
     "delay-message", "stuck-transfer", "jitter", "fail-spawn", "fail-connect", "error", "ceiling"});
static_assert(fault_names.size() == index(FaultKind::ceiling) + 1);

// Beside those that say when, which every fault takes. A bar parts keys of which one will do.
struct FaultKeys {
  std::string_view required;
  std::string_view optional;
};

constexpr std::string_view when_keys = "rank,at,in,nth,cycle,probability";
constexpr std::string_view message_keys = "from,to,tag,above,transport";

constexpr std::array<FaultKeys, fault_names.size()> fault_keys{{
    {"rank", ""},                       // crash
    {"node|rank", ""},                  // node-loss
    {"rank", "for"},                    // pause
    {"factor", "for"},                  // slow
    {"node|rank", "peer,for"},          // link-down
    {"node|rank,down,up", "peer,for"},  // link-flap
    {"node|rank,factor", "peer,for"},   // link-degraded
    {"nodes", "for"},                   // partition
    {"", "for"},                        // lose-message
    {"for", ""},                        // delay-message
    {"", "for"},                        // stuck-transfer
    {"max", "for"},                     // jitter
    {"", ""},                           // fail-spawn
    {"", ""},                           // fail-connect
    {"rank", "class"},                  // error
    {"", ""},                           // ceiling
}};

std::vector<std::string_view> keys_taken_by(FaultKind kind) {
  std::vector<std::string_view> keys;
  if (kind == FaultKind::ceiling) {
    for (std::size_t resource = 0; resource < resource_count; ++resource)
      keys.push_back(key_of(as<Resource>(resource)));
  }
  const FaultKeys& own = fault_keys[index(kind)];
  for (const std::string_view list :
       {own.required, own.optional, strikes_messages(kind) ? message_keys : "", when_keys}) {
    for (const std::string_view alternatives : split(list, ',')) {
      for (const std::string_view key : split(alternatives, '|')) {
        if (std::ranges::find(keys, key) == keys.end()) keys.push_back(key);
      }
    }
  }
  return keys;
}

FaultSpec start_spec(std::string_view kind, const std::string& place) {
  const auto position = find_word(kind, fault_names);
  if (!position)
    throw InputError(fmt::format("{}: unknown fault {}{}", place, in_quotes(kind), hint_for(kind, fault_names)));
  return {as<FaultKind>(*position), {}, place};
}

void add_setting(FaultSpec& spec, std::string_view key, std::string_view value) {
  const std::vector<std::string_view> keys = keys_taken_by(spec.kind);
  const auto position = find_word(key, keys);
  if (!position) spec.fail(fmt::format("unknown key {}{}", in_quotes(key), hint_for(key, keys)));
  if (spec.get(keys[*position])) spec.fail(fmt::format("'{}' is given twice", keys[*position]));
  if (value.empty()) spec.fail(fmt::format("'{}' has no value", keys[*position]));
  spec.set(keys[*position], std::string(value));
}

void check_keys(const FaultSpec& spec) {
  const auto given = [&](std::string_view key) { return spec.get(key).has_value(); };
  for (const std::string_view needed : split(fault_keys[index(spec.kind)].required, ',')) {
    const std::vector<std::string_view> alternatives = split(needed, '|');
    if (std::ranges::none_of(alternatives, given))
      spec.fail(fmt::format("'{}' is missing", fmt::join(alternatives, "' or '")));
  }
  const auto is_resource = [](const auto& setting) { return find_resource(setting.first).has_value(); };
  if (spec.kind == FaultKind::ceiling && std::ranges::none_of(spec.settings, is_resource)) {
    spec.fail("name a resource and its ceiling, as in ceiling:descriptors=64");
  }
  if (given("at") && given("cycle")) spec.fail("give either 'at' or 'cycle'");
}

bool is_toml(const std::vector<std::string_view>& lines) {
  return std::ranges::any_of(lines, [](std::string_view line) {
    return line.starts_with('[') || line.starts_with("format") || line.starts_with("faults");
  });
}

FaultSpec read_fault_table(TomlTable& table) {
  FaultSpec spec = start_spec(table.required("kind", &TomlTable::text), table.place("kind"));
  const std::string place = spec.place;
  for (const std::string& key : table.keys()) {
    if (key == "kind") continue;
    spec.place = table.place(key);
    add_setting(spec, key, table.required(key, &TomlTable::scalar));
  }
  spec.place = place;
  check_keys(spec);
  return spec;
}

}  // namespace

std::string_view name_of(FaultKind kind) { return fault_names[index(kind)]; }

bool can_be_struck(Function function) {
  const Semantics& meaning = semantics(function);
  return meaning.action != Action::init && meaning.action != Action::unmodelled &&
         meaning.variant != Variant::opens_session && meaning.variant != Variant::tag_bound &&
         function != Function::Comm_rank && function != Function::Comm_size;
}

bool can_be_made_to_fail(Function function) {
  const Semantics& meaning = semantics(function);
  return can_be_struck(function) && meaning.action != Action::finalize && meaning.action != Action::abort &&
         !name_of(function).starts_with("MPI_Session_");
}

bool is_set_off_by(FaultKind kind, std::optional<Function> named, Function called) {
  const Action action = semantics(called).action;
  if (named && called != *named) return false;
  if (kind == FaultKind::error) return can_be_made_to_fail(called);
  if (kind == FaultKind::fail_spawn) return action == Action::spawn;
  if (kind != FaultKind::fail_connect) return true;
  return action == Action::connect || action == Action::join || (named && action == Action::accept);
}

Unit unit_of(std::string_view key) {
  if (key == "rank" || key == "from" || key == "to") return Unit::process;
  if (key == "node" || key == "nodes" || key == "peer") return Unit::node;
  if (key == "nth" || key == "cycle") return Unit::ordinal;
  if (key == "at" || key == "for" || key == "down" || key == "up" || key == "max") return Unit::time;
  if (key == "in") return Unit::function;
  if (key == "class") return Unit::error;
  if (key == "tag") return Unit::tag;
  if (key == "factor") return Unit::factor;
  if (key == "probability") return Unit::probability;
  return key == "transport" ? Unit::transport : Unit::size;
}

std::optional<std::string> FaultSpec::get(std::string_view key) const {
  for (const auto& [name, value] : settings) {
    if (name == key) return value;
  }
  return std::nullopt;
}

void FaultSpec::set(std::string_view key, std::string value) {
  const auto found = std::ranges::find_if(settings, [&](const auto& setting) { return setting.first == key; });
  (found != settings.end() ? *found : settings.emplace_back(key, "")).second = std::move(value);
}

void FaultSpec::erase(std::string_view key) {
  std::erase_if(settings, [&](const auto& setting) { return setting.first == key; });
}

std::string FaultSpec::text() const {
  std::string text(name_of(kind));
  char separator = ':';
  for (const auto& [key, value] : settings) text += fmt::format("{}{}={}", std::exchange(separator, ','), key, value);
  return text;
}

void FaultSpec::fail(std::string_view cause) const {
  throw InputError(fmt::format("{}: {}: {}", place, name_of(kind), cause));
}

FaultSpec parse_fault(std::string_view text, const std::string& place) {
  text = trim(text);
  const std::size_t end_of_kind = std::min(text.find_first_of(":, \t"), text.size());
  FaultSpec spec = start_spec(text.substr(0, end_of_kind), place);
  std::string_view rest = trim(text.substr(end_of_kind));
  if (rest.starts_with(':')) rest.remove_prefix(1);
  for (const std::string_view piece : split(rest, ',')) {
    const std::size_t equals = piece.find('=');
    if (equals != std::string_view::npos) {
      add_setting(spec, trim(piece.substr(0, equals)), trim(piece.substr(equals + 1)));
    } else if (!piece.empty() && !spec.settings.empty()) {
      // The comma belongs to the value, as in above=80,000 or nodes=0,2.
      spec.settings.back().second += fmt::format(",{}", piece);
    } else if (!piece.empty()) {
      spec.fail(fmt::format("expected KEY=VALUE, not {}", in_quotes(piece)));
    }
  }
  check_keys(spec);
  return spec;
}

std::vector<FaultSpec> load_faults(const std::filesystem::path& file) {
  const std::string text = read_text_file(file);
  const std::vector<std::string_view> lines = split(text, '\n');
  std::vector<FaultSpec> specs;
  if (is_toml(lines)) {
    TomlTable::parse(text, file.string(), [&](TomlTable& table) {
      table.check_format(fault_format);
      for (const std::string& line : table.texts("faults").value_or(std::vector<std::string>{})) {
        specs.push_back(parse_fault(line, table.place("faults")));
      }
      table.tables("fault", [&](TomlTable& one) { specs.push_back(read_fault_table(one)); });
    });
  } else {
    for (std::size_t number = 0; number < lines.size(); ++number) {
      const std::string_view line = trim(lines[number].substr(0, lines[number].find('#')));
      if (!line.empty()) specs.push_back(parse_fault(line, fmt::format("{}:{}", printable(file.string()), number + 1)));
    }
  }
  if (specs.empty()) throw InputError(fmt::format("{}: the file names no fault", printable(file.string())));
  return specs;
}

}  // namespace mpirewind
