// Recognises the library that a trace was recorded on, and applies the settings that it ran under.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <compare>

#include "models/library.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"
#include "traces/usage.hpp"

namespace mpirewind {
namespace {

// It has no ceiling and no defect, so it cannot blame a library that we know nothing about.
constexpr std::string_view neutral_library = "smpi";

struct Family {
  std::string_view mark;    // in the version string
  std::string_view prefix;  // of the models' names
};

// The derivatives of MPICH come before it, since some of them mention it.
constexpr std::array families{
    Family{"open mpi", "openmpi"},   Family{"intel(r) mpi", "intel"},    Family{"mvapich2", "mvapich"},
    Family{"mvapich", "mvapich"},    Family{"cray mpich", "slingshot"},  Family{"mpich", "mpich"},
    Family{"smpi", neutral_library}, Family{"simgrid", neutral_library}, Family{"openmpi", "openmpi"},
    Family{"intel", "intel"},
};

struct Release {
  unsigned first = 0;
  std::optional<unsigned> second;  // a model named by a year covers all its updates
};

// The first dotted number in the text.
Release release_in(std::string_view text) {
  Release release;
  const char* const end = text.data() + text.size();
  const char* next = text.data() + std::min(text.find_first_of("0123456789"), text.size());
  next = std::from_chars(next, end, release.first).ptr;
  if (next != end && *next == '.') std::from_chars(next + 1, end, release.second.emplace());
  return release;
}

std::strong_ordering compare_releases(const Release& model, const Release& recorded) {
  if (model.first != recorded.first || !model.second) return model.first <=> recorded.first;
  return *model.second <=> recorded.second.value_or(0);
}

struct Nearest {
  std::string_view name = neutral_library;
  bool exact = false;
};

// The oldest model that is no older than the recording, or else the newest: an older one's defects may be mended.
Nearest nearest_release(std::string_view prefix, const Release& recorded) {
  std::vector<std::string_view> names = built_in_libraries();
  if (std::ranges::find(names, prefix) != names.end()) return {prefix, true};
  std::erase_if(names, [&](std::string_view name) { return !name.starts_with(prefix); });
  std::ranges::stable_sort(names, {}, [](std::string_view name) { return release_in(name).first; });
  for (const std::string_view name : names) {
    const auto order = compare_releases(release_in(name), recorded);
    if (std::is_gteq(order)) return {name, std::is_eq(order)};
  }
  return {names.back(), false};
}

Nearest nearest_library(std::string_view version) {
  for (const std::string_view name : built_in_libraries()) {
    if (equals_ignoring_case(name, version)) return {name, true};
  }
  const std::string lowered = lower_case(version);
  for (const Family& family : families) {
    const std::size_t found = lowered.find(family.mark);
    if (found == std::string::npos) continue;
    return nearest_release(family.prefix, release_in(std::string_view(lowered).substr(found + family.mark.size())));
  }
  return {};
}

std::optional<std::string_view> recorded_setting(const Trace& trace, const std::string& variable) {
  for (const auto& [name, value] : trace.settings) {
    if (!variable.empty() && name == variable) return trim(value);
  }
  return std::nullopt;
}

void apply_eager_setting(const Trace& trace, Channel& channel, std::vector<std::string>& notes) {
  const auto value = recorded_setting(trace, channel.eager_setting);
  if (!value || equals_ignoring_case(*value, "auto")) return;
  const std::string setting = fmt::format("{}={}", channel.eager_setting, printable(*value));
  const auto size = equals_ignoring_case(*value, "inf") ? Bytes::unlimited() : parse_bytes(*value);
  if (!size) {
    notes.push_back(fmt::format("the recorded {} is no plain size, so the default eager limit stands", setting));
  } else if (*size == Bytes::unlimited()) {
    channel.eager_limit = size;
    notes.push_back(fmt::format("the recorded {} lifts the eager limit over {}", setting, channel.title));
  } else if (*size < channel.eager_overhead) {
    channel.eager_limit.reset();
    notes.push_back(fmt::format("the recorded {} leaves no eager sends over {}", setting, channel.title));
  } else {
    channel.eager_limit = *size - channel.eager_overhead;
    notes.push_back(fmt::format("the recorded {} sets the eager limit over {} to {}", setting, channel.title,
                                format_bytes(*channel.eager_limit)));
  }
}

// A list names the transports to use, or after a caret those to avoid. Intel's parts its names with a colon.
bool list_selects(std::string_view list, const Channel& channel) {
  const bool avoids = list.starts_with('^');
  std::string names = lower_case(list.substr(avoids ? 1 : 0));
  std::ranges::replace(names, ':', ',');
  const bool named = std::ranges::any_of(split(names, ','), [&](std::string_view name) {
    return std::ranges::find(channel.selector_names, name) != channel.selector_names.end();
  });
  return list.empty() || named != avoids;
}

void apply_settings(const Trace& trace, Library& library) {
  Channel& network = library.channels[index(Transport::network)];
  Channel& shared = library.channels[index(Transport::shared_memory)];
  apply_eager_setting(trace, library.channels[index(Transport::self)], library.notes);
  apply_eager_setting(trace, network, library.notes);
  const auto list = recorded_setting(trace, shared.selector);
  if (!list || list_selects(*list, shared)) {
    apply_eager_setting(trace, shared, library.notes);
    return;
  }
  library.notes.push_back(fmt::format("the recorded {}={} turns shared memory off, so processes on one node use {}",
                                      shared.selector, printable(*list), network.title));
  shared = network;
  library.shares_memory = false;
}

// What a process holds beside its files depends on the machine, the number of ranks and the program.
void apply_measured_descriptors(const Trace& trace, Library& library) {
  if (!trace.census.functions[index(Function::File_open)] || !trace.census.usage_samples) return;
  std::int64_t most = -1;
  for (const Process& process : trace.processes) {
    std::optional<std::int64_t> with_one_file;
    trace[process.threads.front()].events.visit_distinct([&](const Call& call, Position /*chunk*/) {
      if (call.function == Function::File_open && !with_one_file)
        with_one_file = usage_after(trace, call, Usage::descriptors);
    });
    most = std::max(most, with_one_file.value_or(-1));
  }
  Supply& supply = library.resources[Resource::descriptors];
  if (most < supply.costs[Holding::file]) return;
  supply.base =
      static_cast<std::uint64_t>(most - supply.costs[Holding::file]) + library.resources.descriptors_while_opening;
}

}  // namespace

Library library_for(const Trace& trace) {
  const std::string_view version = trim(trace.library);
  const Nearest nearest = nearest_library(version);
  Library library = load_library(std::string(nearest.name));
  library.stands_in = !nearest.exact;
  if (version.empty()) {
    library.notes.push_back(fmt::format("the trace does not name its library, so {} stands in", library.title));
  } else if (library.stands_in) {
    library.notes.push_back(
        fmt::format("the recorded library {} has no model, so {} stands in", in_quotes(version), library.title));
  }
  apply_settings(trace, library);
  apply_measured_descriptors(trace, library);
  return library;
}

}  // namespace mpirewind
