#include "traces/load.hpp"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

#include "traces/error.hpp"
#include "traces/formats/native.hpp"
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

Trace read_text_format(const fs::path& path, std::string bytes) {
  const std::string text = normalise_text(std::move(bytes));
  if (trim(text).empty()) refuse_trace(path, "the file is empty");
  return parse_text_trace(text, path.string());
}

Trace read_any_format(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return read_recording(path);
  std::ifstream file(path, std::ios::binary);
  std::string start(64, '\0');
  start.resize(static_cast<std::size_t>(file.read(start.data(), std::ssize(start)).gcount()));
  file.clear();
  if (is_native_trace(start)) return naming(path, [&] { return read_native_trace(file.seekg(0)); });
  return read_text_format(path, read_file(path, trace_limits::text_file));
}

}  // namespace

Trace load_trace(const std::filesystem::path& path) {
  Trace trace = read_any_format(path);
  naming(path, [&] { validate(trace); });
  return trace;
}

}  // namespace mpirewind
