#include "models/calibration.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "models/library.hpp"
#include "models/words.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

void read_path_line(const std::vector<std::string_view>& words, Calibration::Path& path) {
  if (words[0] == "eager") path.eager_limit = words[2];
  if (words[0] == "inline") path.inline_limit = words[2];
  if (words[0] == "time" && words.size() == 4) {
    path.one_way[parse_bytes(words[2]).value_or(Bytes{})] =
        Duration(std::max<std::int64_t>(parse_integer(words[3]).value_or(1), 1));
  }
}

std::string measured_key(std::string_view key, const std::string& value, const std::string& source) {
  return fmt::format("{} = {{ value = {}, measured = {} }}\n", key, parse_integer(value) ? value : '"' + value + '"',
                     source);
}

// As a TOML string, without the build's details that follow a comma.
std::string source_of(const Calibration& calibration) {
  std::string version = calibration.version.substr(0, calibration.version.find(','));
  std::ranges::replace(version, '\t', ' ');
  std::erase(version, '\'');
  return fmt::format("'by calibrate, on {}'", printable(version));
}

std::string write_path(std::string_view key, const Calibration::Path& path, const std::string& source) {
  std::string text =
      fmt::format("\n[transport.{}]\n", key) + measured_key("eager_limit", path.eager_limit.value_or("none"), source);
  text += "detached = false\n";
  if (path.one_way.empty()) return text;
  text += measured_key("inline_limit", path.inline_limit, source);
  text += fmt::format("\n[transport.{}.times]\nmeasured = {}\none_way = [\n", key, source);
  for (const auto& [size, time] : path.one_way)
    text += fmt::format("  {{ size = {}, time = \"{}\" }},\n", size.count, format_duration_exact(time));
  return text + "]\n";
}

}  // namespace

Calibration parse_calibration(std::string_view text) {
  Calibration calibration;
  for (const std::string_view line : split(text.substr(0, text.rfind('\n') + 1), '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (words.size() < 2) continue;
    if (words[0] == "library") calibration.version = trim(line.substr(words[0].size()));
    if (words[0] == "ranks") calibration.ranks = static_cast<std::uint64_t>(parse_integer(words[1]).value_or(0));
    if (words[0] == "tags") calibration.tag_bound = words[1];
    if (words[0] == "communicators") calibration.communicators = words[1];
    const auto transport = find_word(words[1], transport_keys);
    if (transport && words.size() > 2) read_path_line(words, calibration.paths[*transport]);
  }
  return calibration;
}

std::string write_library(const Calibration& calibration) {
  const Library nearest = library_for({.library = calibration.version});
  const std::string source = source_of(calibration);
  std::string text = fmt::format(
      "# Written by mpirewind calibrate. What is not here, such as the collectives' algorithms, is as in {0}.\n"
      "format = 1\nextends = \"{0}\"\ntitle = \"{1} (calibrated)\"\n",
      nearest.name, nearest.stands_in ? "your MPI" : nearest.title);
  if (calibration.tag_bound) text += measured_key("tag_bound", *calibration.tag_bound, source);
  if (calibration.communicators)
    text += "\n[resources.communicators]\n" + measured_key("ceiling", *calibration.communicators, source);
  for (const Transport transport : transports) {
    const Calibration::Path& path = calibration.paths[index(transport)];
    if (path.eager_limit) text += write_path(transport_keys[index(transport)], path, source);
  }
  return text;
}

}  // namespace mpirewind
