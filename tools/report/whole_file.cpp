#include "tools/report/whole_file.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <iostream>

#include "tools/report/output_file.hpp"

namespace mpirewind {

void write_stream(std::ostream& out, const std::filesystem::path& name, const StreamWriter& write) {
  if (out) write(out);
  if (!out.flush()) throw std::system_error(errno, std::generic_category(), name.string() + ": cannot write");
}

Unfinished::Unfinished(const std::filesystem::path& target)
    : path_(fmt::format("{}.{}.part", target.string(), getpid())) {}

Unfinished::~Unfinished() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

void write_whole_file(const std::filesystem::path& path, const StreamWriter& write) {
  if (is_standard_output(path)) return write_stream(std::cout, "standard output", write);
  if (exists(path) && !is_regular_file(path)) {
    std::ofstream device(path, std::ios::binary);
    return write_stream(device, path, write);
  }
  const std::filesystem::path target = weakly_canonical(path);
  const Unfinished draft(target);
  std::ofstream file(draft.path(), std::ios::binary);
  write_stream(file, path, write);
  rename(draft.path(), target);
}

}  // namespace mpirewind
