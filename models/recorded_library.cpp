// Recognises the library that a trace was recorded on, and applies the settings that it ran under.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <compare>
#include <utility>

#include "models/built_in.hpp"
#include "models/library.hpp"
#include "traces/log/records.hpp"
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

// Those of the family on this layer, or if there are none, on their usual ones.
std::vector<std::string_view> candidates(std::string_view prefix, std::string_view layer) {
  std::vector<std::string_view> usual;
  std::vector<std::string_view> on_layer;
  for (const std::string_view name : built_in_libraries()) {
    if (!name.starts_with(prefix)) continue;
    if (name == without_layer(name)) usual.push_back(name);
    if (!layer.empty() && load_library(std::string(name)).layer == layer) on_layer.push_back(name);
  }
  return on_layer.empty() ? usual : on_layer;
}

// The oldest model that is no older than the recording, or else the newest: an older one's defects may be mended.
Nearest nearest_release(std::string_view prefix, const Release& recorded, std::string_view layer) {
  std::vector<std::string_view> names = candidates(prefix, layer);
  if (std::ranges::find(names, prefix) != names.end()) return {prefix, true};
  std::ranges::stable_sort(names, {}, [](std::string_view name) { return release_in(name).first; });
  for (const std::string_view name : names) {
    const auto order = compare_releases(release_in(name), recorded);
    if (std::is_gteq(order)) return {name, std::is_eq(order)};
  }
  return {names.back(), false};
}

Nearest nearest_library(std::string_view version, std::string_view layer) {
  for (const std::string_view name : built_in_libraries()) {
    if (equals_ignoring_case(name, version)) return {name, true};
  }
  const std::string lowered = lower_case(version);
  for (const Family& family : families) {
    const std::size_t found = lowered.find(family.mark);
    if (found == std::string::npos) continue;
    const Release release = release_in(std::string_view(lowered).substr(found + family.mark.size()));
    return nearest_release(family.prefix, release, layer);
  }
  return {};
}

std::optional<std::string_view> recorded_setting(const Trace& trace, const std::string& variable) {
  for (const auto& [name, value] : trace.settings) {
    if (!variable.empty() && name == variable) return trim(value);
  }
  return std::nullopt;
}

// Moves the limits of one channel as the recorded settings say, and notes each that makes a difference.
class LimitSettings {
 public:
  LimitSettings(const Trace& trace, Transport transport, Library& library)
      : trace_(trace), transport_(transport), channel_(library.channels[index(transport)]), notes_(library.notes) {}

  // `asked`: the settings are the library's own word, and the model is of that very library.
  void apply(bool asked) {
    if (const auto size = size_in(channel_.eager_setting)) {
      set_limit(channel_.eager_setting, *size, channel_.eager_overhead, "eager limit");
      channel_.nonblocking_limit = Bytes::unlimited();
      channel_.known_for_blocking = channel_.known_for_nonblocking = asked;
    } else if (const auto blocking = size_in(channel_.blocking_setting)) {
      set_limit(channel_.blocking_setting, *blocking, channel_.eager_overhead, "eager limit of blocking sends");
      channel_.known_for_blocking = asked;
    }
    if (const auto size = size_in(channel_.single_copy_setting); size && size <= channel_.eager_limit)
      set_limit(channel_.single_copy_setting, *size, Bytes{1}, "eager limit");
  }

 private:
  std::string spelled(const std::string& variable) const {
    return fmt::format("{}={}", variable, printable(recorded_setting(trace_, variable).value_or("")));
  }

  // UCX takes a list such as "intra:8k,inter:auto", in which an entry without a key serves for the rest.
  std::string_view own_entry(std::string_view list) const {
    const std::string_view key = transport_ == Transport::network ? "inter:" : "intra:";
    std::string_view rest = "auto";
    for (const std::string_view entry : split(list, ',')) {
      if (entry.starts_with(key)) return entry.substr(key.size());
      if (entry.find(':') == std::string_view::npos) rest = entry;
    }
    return rest;
  }

  std::optional<Bytes> size_in(const std::string& variable) {
    const auto list = recorded_setting(trace_, variable);
    if (!list) return std::nullopt;
    const std::string_view value = list->find(':') == std::string_view::npos ? *list : own_entry(*list);
    if (equals_ignoring_case(value, "auto")) return std::nullopt;
    const auto size = equals_ignoring_case(value, "inf") ? Bytes::unlimited() : parse_bytes(value);
    if (!size)
      note(fmt::format("the recorded {} is no plain size, so the default eager limit stands", spelled(variable)));
    return size;
  }

  void set_limit(const std::string& variable, Bytes size, Bytes overhead, std::string_view what) {
    std::optional<Bytes> limit;
    if (size >= overhead) limit = size == Bytes::unlimited() ? size : size - overhead;
    if (std::exchange(channel_.eager_limit, limit) == limit) return;
    const std::string cause = "the recorded " + spelled(variable);
    if (!limit) return note(fmt::format("{} leaves no eager sends over {}", cause, channel_.title));
    if (*limit == Bytes::unlimited()) return note(fmt::format("{} lifts the {} over {}", cause, what, channel_.title));
    note(fmt::format("{} sets the {} over {} to {}", cause, what, channel_.title, format_bytes(*limit)));
  }

  void note(std::string text) {
    if (std::ranges::find(notes_, text) == notes_.end()) notes_.push_back(std::move(text));
  }

  const Trace& trace_;
  Transport transport_;
  Channel& channel_;
  std::vector<std::string>& notes_;
};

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

// The layer treats all its networks alike, and each has a variable with its name in place of the usual one's.
void apply_network(const Trace& trace, Channel& network) {
  const auto name = recorded_setting(trace, answer::network);
  if (!name || network.selector_names.empty() || *name == network.selector_names.front()) return;
  const std::string& usual = network.selector_names.front();
  if (const std::size_t at = network.eager_setting.find(usual); at != std::string::npos)
    network.eager_setting.replace(at, usual.size(), *name);
  network.title = printable(*name);
}

void apply_settings(const Trace& trace, bool asked, Library& library) {
  if (const auto bound = parse_integer(recorded_setting(trace, answer::tag_bound).value_or("")); bound > 0)
    library.tag_bound = *bound;
  Channel& network = library.channels[index(Transport::network)];
  Channel& shared = library.channels[index(Transport::shared_memory)];
  apply_network(trace, network);
  if (const auto list = recorded_setting(trace, shared.selector); list && !list_selects(*list, shared)) {
    library.notes.push_back(fmt::format("the recorded {}={} turns shared memory off, so processes on one node use {}",
                                        shared.selector, printable(*list), network.title));
    shared = network;
    library.shares_memory = false;
  }
  // A model may call its network "TCP", which nobody has said of the recorded one.
  const bool network_fits = recorded_setting(trace, answer::network) || network.title == name_of(Transport::network);
  for (const Transport transport : transports) {
    const bool on_network = library.title_of(transport) == network.title;
    LimitSettings(trace, transport, library).apply(asked && (network_fits || !on_network));
  }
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
  const std::optional<std::string_view> layer = recorded_setting(trace, answer::layer);
  // Recordings of release 0.1.0 have only the environment.
  const Nearest nearest =
      nearest_library(version, layer.value_or(recorded_setting(trace, "OMPI_MCA_pml").value_or("")));
  Library library = load_library(std::string(nearest.name));
  library.stands_in = !nearest.exact;
  if (version.empty()) {
    library.notes.push_back(fmt::format("the trace does not name its library, so {} stands in", library.title));
  } else if (library.stands_in) {
    library.notes.push_back(
        fmt::format("the recorded library {} has no model, so {} stands in", in_quotes(version), library.title));
  }
  if (layer && *layer != library.layer) {
    library.notes.push_back(
        fmt::format("the recorded library sent through {}, which has no model, so the eager limits of {} stand in",
                    in_quotes(*layer), library.title));
  }
  apply_settings(trace, nearest.exact && layer == library.layer, library);
  apply_measured_descriptors(trace, library);
  return library;
}

}  // namespace mpirewind
