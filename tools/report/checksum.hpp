#pragma once

#include <fmt/core.h>

#include <boost/crc.hpp>
#include <string>
#include <string_view>

namespace mpirewind {

// Eight hexadecimal digits that name some content, the same on every machine.
inline std::string checksum(std::string_view content) {
  boost::crc_32_type crc;
  crc.process_bytes(content.data(), content.size());
  return fmt::format("{:08x}", crc.checksum());
}

}  // namespace mpirewind
