#include "traces/log/side_file.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <fstream>

#include "traces/limits.hpp"
#include "traces/text.hpp"

namespace mpirewind {

bool write_side_file(const std::filesystem::path& path, const std::string& content) {
  const auto draft = path.parent_path() / fmt::format(".{}.{}", path.filename().string(), getpid());
  std::ofstream file(draft, std::ios::binary);
  file << encoded(std::pair<std::uint64_t, std::uint64_t>(log_version, log_checksum(content))) << content;
  file.close();
  if (file && std::rename(draft.c_str(), path.c_str()) == 0) return true;
  const int cause = errno;
  std::remove(draft.c_str());
  errno = cause;
  return false;
}

std::string read_side_file(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error) || access(path.c_str(), R_OK) != 0) {
    throw InputError("cannot be read");
  }
  const std::string bytes = read_file(path, {trace_limits::table_bytes.most});
  Decoder decoder(bytes);
  const auto [version, sum] = decoder.take<std::pair<std::uint64_t, std::uint64_t>>();
  std::string content = bytes.substr(decoder.position());
  if (sum != log_checksum(content) || version == 0) throw Undecodable();
  if (version > log_version) {
    throw InputError(fmt::format("has format version {}, which is newer than this mpirewind reads", version));
  }
  return content;
}

}  // namespace mpirewind
