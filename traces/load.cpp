#include "traces/load.hpp"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

#include "traces/error.hpp"
#include "traces/formats/native.hpp"
#include "traces/formats/otf2.hpp"
#include "traces/formats/simgrid.hpp"
#include "traces/formats/text.hpp"
#include "traces/limits.hpp"
#include "traces/log/recording.hpp"
#include "traces/text.hpp"
#include "traces/validate.hpp"

namespace mpirewind {
namespace {

namespace fs = std::filesystem;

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

Trace read_text_formats(const fs::path& path, std::string bytes) {
  const std::string start = normalise_text(bytes.substr(0, 1 << 20));
  if (trim(start).empty() && bytes.size() <= 1 << 20) refuse_trace(path, "the file is empty");
  if (is_simgrid_actions(start)) return parse_simgrid_actions(std::move(bytes), path.string());
  if (is_simgrid_list(start, path)) return read_simgrid_list(std::move(bytes), path);
  return parse_text_trace(normalise_text(std::move(bytes)), path.string());
}

Trace read_native_format(const fs::path& path, std::istream& in) {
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
  }
  return anchors.size() == 1 ? read_otf2_format(anchors.front()) : read_recording(folder);
}

// A pipe can be read only once.
Trace read_stream(const fs::path& path) {
  std::string bytes = read_file(path, trace_limits::text_file);
  if (!is_native_trace(bytes)) return read_text_formats(path, std::move(bytes));
  std::istringstream in(std::move(bytes));
  return read_native_format(path, in);
}

Trace read_any_format(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return read_folder(path);
  if (!fs::is_regular_file(path, ignored)) return read_stream(path);
  std::ifstream file(path, std::ios::binary);
  std::string start(64, '\0');
  start.resize(static_cast<std::size_t>(file.read(start.data(), std::ssize(start)).gcount()));
  file.clear();
  if (is_native_trace(start)) return read_native_format(path, file.seekg(0));
  if (is_otf2_anchor(start)) return read_otf2_format(path);
  if (normalise_text(start).find('\0') != std::string::npos)
    refuse_trace(path, "this is not a trace: it is no native file or OTF2 anchor, and no text, as it holds a NUL byte");
  return read_text_formats(path, read_file(path, trace_limits::text_file));
}

}  // namespace

Trace load_trace(const std::filesystem::path& path) {
  Trace trace = read_any_format(path);
  naming(path, [&] { validate(trace); });
  return trace;
}

}  // namespace mpirewind
