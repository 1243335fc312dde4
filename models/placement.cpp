#include "models/placement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim_all.hpp>
#include <map>

#include "traces/error.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

struct HostSlots {
  std::string name;
  std::uint64_t slots = 1;
};

std::uint64_t read_slots(std::string_view text, const std::string& place) {
  const auto slots = parse_integer(text);
  if (!slots || *slots < 1) throw InputError(fmt::format("{}: {} is no number of slots", place, in_quotes(text)));
  return static_cast<std::uint64_t>(*slots);
}

// Hydra writes "host:4", and Open MPI "host slots=4 max_slots=8".
HostSlots read_host_line(std::string line, const std::string& place) {
  std::ranges::replace(line, '\t', ' ');
  boost::trim_all(line);
  for (const std::string_view spaced : {" =", "= ", " :", ": "}) boost::replace_all(line, spaced, trim(spaced));
  const std::vector<std::string_view> words = split(line, ' ');
  const std::size_t colon = words[0].find(':');
  HostSlots host{std::string(words[0].substr(0, colon))};
  if (host.name.empty() || host.name.find('=') != std::string::npos) {
    throw InputError(fmt::format("{}: the line must start with a host's name", place));
  }
  if (colon != std::string_view::npos) host.slots = read_slots(words[0].substr(colon + 1), place);
  for (const std::string_view word : std::span(words).subspan(1)) {
    const std::string setting = lower_case(word);
    if (setting.starts_with("slots=")) {
      host.slots = read_slots(word.substr(word.find('=') + 1), place);
    } else if (!setting.starts_with("max_slots=") && !setting.starts_with("max-slots=")) {
      throw InputError(fmt::format("{}: expected slots=N after the host, not {}", place, in_quotes(word)));
    }
  }
  return host;
}

std::vector<HostSlots> read_host_file(const std::filesystem::path& file) {
  const std::string text = read_text_file(file);
  std::vector<HostSlots> hosts;
  std::size_t number = 0;
  for (const std::string_view whole : split(text, '\n')) {
    ++number;
    const std::string_view line = trim(whole.substr(0, whole.find('#')));
    if (line.empty()) continue;
    hosts.push_back(read_host_line(std::string(line), fmt::format("{}:{}", printable(file.string()), number)));
  }
  if (hosts.empty()) throw InputError(fmt::format("{}: the host file names no host", printable(file.string())));
  return hosts;
}

}  // namespace

// `host_of` is called once for each process, in order.
template <typename HostOf>
Placement::Placement(const Trace& trace, HostOf host_of) {
  std::map<std::string, NodeId> known;
  nodes_.reserve(trace.processes.size());
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    const auto [entry, added] = known.try_emplace(host_of(process), as<NodeId>(names_.size()));
    if (added) names_.push_back(entry->first);
    nodes_.push_back(entry->second);
    jobs_.push_back(trace.processes[process].job);
  }
}

Placement Placement::recorded(const Trace& trace) {
  return {trace, [&](std::size_t process) {
            const std::string& host = trace.texts[trace.processes[process].host];
            return host.empty() ? "node0" : host;
          }};
}

Placement Placement::packed(const Trace& trace, std::uint32_t ranks_per_node) {
  if (ranks_per_node == 0) throw InputError("--ranks-per-node takes a number above zero");
  return {trace, [&](std::size_t process) { return fmt::format("node{}", process / ranks_per_node); }};
}

Placement Placement::from_host_file(const Trace& trace, const std::filesystem::path& file) {
  const std::vector<HostSlots> hosts = read_host_file(file);
  std::size_t current = 0;
  std::uint64_t taken = 0;
  return {trace, [&](std::size_t /*process*/) {
            if (taken == hosts[current].slots) {
              current = (current + 1) % hosts.size();
              taken = 0;
            }
            ++taken;
            return hosts[current].name;
          }};
}

}  // namespace mpirewind
