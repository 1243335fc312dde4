// The small files that `record` puts beside the logs. Each is one encoded record behind a version and a checksum.
#pragma once

#include <filesystem>
#include <string>

#include "traces/error.hpp"
#include "traces/log/records.hpp"

namespace mpirewind {

// Replaces the file in one step. False, with errno set, if it cannot.
bool write_side_file(const std::filesystem::path& path, const std::string& content);

// Throws InputError with a cause such as "is damaged".
std::string read_side_file(const std::filesystem::path& path);

template <typename Record>
Record read_side_record(const std::filesystem::path& path) {
  try {
    return Decoder(read_side_file(path)).take<Record>();
  } catch (const Undecodable&) {
    throw InputError("is damaged");
  }
}

}  // namespace mpirewind
