#include "traces/load.hpp"

#include <fmt/format.h>

#include <fstream>
#include <set>
#include <sstream>

#include "traces/error.hpp"
#include "traces/files.hpp"
#include "traces/formats/native.hpp"
#include "traces/formats/otf2.hpp"
#include "traces/formats/simgrid.hpp"
#include "traces/formats/text.hpp"
#include "traces/limits.hpp"
#include "traces/log/file_names.hpp"
#include "traces/log/recording.hpp"
#include "traces/text.hpp"
#include "traces/validate.hpp"

namespace mpirewind {
namespace {

namespace fs = std::filesystem;

constexpr Bytes simgrid_list_max{256 << 20};

[[noreturn]] void refuse_trace(const fs::path& path, std::string_view cause) {
  throw InputError(fmt::format("{}: {}", printable(path.string()), cause));
}

// For steps whose errors do not name the file.
template <typename Step>
auto naming(const fs::path& path, const Step& step) {
  try {
    return step();
  } catch (const InputError& error) {
    refuse_trace(path, error.what());
  }
}

// Goes by the start, so that a file of another kind is refused before it is read whole, which a pipe may never be.
Trace read_text_formats(const fs::path& path, InputFile& file, std::string bytes) {
  const bool goes_on = file.fill(bytes, {1 << 20});
  const std::string start = normalise_text(bytes);
  if (trim(start).empty() && !goes_on) refuse_trace(path, "the file is empty");
  const bool actions = is_simgrid_actions(start);
  const bool list = !actions && is_simgrid_list(start, path);
  if (goes_on && !file.is_regular() && !actions && !list && !starts_like_text_trace(start))
    refuse_trace(path, "this is not a trace: its first megabyte names no process");
  if (goes_on) file.finish(bytes, list ? simgrid_list_max : trace_limits::text_file);
  if (actions) return parse_simgrid_actions(std::move(bytes), path.string());
  if (list) return read_simgrid_list(std::move(bytes), path);
  return parse_text_trace(normalise_text(std::move(bytes)), path.string());
}

Trace read_native_format(const fs::path& path, std::istream&& in) {
  return naming(path, [&] { return read_native_trace(in); });
}

Trace read_otf2_format(const fs::path& anchor) {
  return naming(anchor, [&] { return read_otf2_trace(anchor); });
}

// Score-P and EZTrace each leave a folder with one anchor file in it.
Trace read_folder(const fs::path& folder) {
  std::vector<fs::path> anchors;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
    if (entry.path().extension() == ".otf2") anchors.push_back(entry.path());
    if (is_recording_file_name(entry.path().filename().string())) note_input(entry.path());
  }
  if (anchors.size() != 1 || is_recording(folder) || !is_regular_file(anchors.front(), unreadable))
    return read_recording(folder);
  note_input(anchors.front());
  return read_otf2_format(anchors.front());
}

Trace read_any_format(const fs::path& path) {
  if (std::error_code absent; fs::is_directory(path, absent)) return read_folder(path);
  InputFile file(path);
  std::string bytes;
  file.fill(bytes, {64});
  if (is_native_trace(bytes)) {
    if (file.is_regular()) return read_native_format(path, std::ifstream(path, std::ios::binary));
    file.finish(bytes, trace_limits::text_file);
    return read_native_format(path, std::istringstream(std::move(bytes)));
  }
  if (is_otf2_anchor(bytes) && file.is_regular()) return read_otf2_format(path);
  require_text(bytes, path);
  return read_text_formats(path, file, std::move(bytes));
}

// Lines are looked up in the binaries, and reports quote the sources.
void note_program_files(const Trace& trace) {
  std::set<std::string_view> files;
  for (std::size_t site = 0; site < trace.sites.size(); ++site) {
    for (const Frame& frame : trace.sites[as<SiteId>(site)])
      files.insert({std::string_view(frame.file), std::string_view(frame.module)});
  }
  for (const std::string_view file : files) note_input(file);
}

}  // namespace

Trace load_trace(const std::filesystem::path& path) {
  Trace trace = read_any_format(path);
  naming(path, [&] { validate(trace); });
  note_program_files(trace);
  return trace;
}

}  // namespace mpirewind
