#include "tools/report/output_file.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <iostream>

#include "traces/error.hpp"

namespace mpirewind {
namespace {

[[noreturn]] void refuse_output(const std::filesystem::path& path, int error) {
  const std::string name = is_standard_output(path) ? "standard output" : path.string();
  throw InputError(fmt::format("{}: cannot write: {}", name, std::strerror(error)));
}

}  // namespace

bool is_standard_output(const std::filesystem::path& path) { return path == "-"; }

void prepare_output(const std::filesystem::path& path) {
  if (is_standard_output(path)) return;
  std::error_code error;
  if (!path.has_filename() || is_directory(path, error)) refuse_output(path, EISDIR);
  const std::filesystem::path folder = absolute(path).parent_path();
  create_directories(folder, error);
  if (error) refuse_output(path, error.value());
  if (access((exists(path, error) ? path : folder).c_str(), W_OK) != 0) refuse_output(path, errno);
}

OutputFile::OutputFile(std::filesystem::path path) : path_(std::move(path)) {
  if (is_standard_output(path_)) return;
  prepare_output(path_);
  file_.open(path_, std::ios::binary);
  if (!file_) refuse_output(path_, errno);
}

void OutputFile::write(std::string_view text) { stream() << text; }

void OutputFile::close() {
  stream().flush();
  if (file_.is_open()) file_.close();
  if (!stream()) refuse_output(path_, errno);
}

std::ostream& OutputFile::stream() { return is_standard_output(path_) ? std::cout : file_; }

void write_output(const std::filesystem::path& path, std::string_view content) {
  OutputFile file(path);
  file.write(content);
  file.close();
}

}  // namespace mpirewind
