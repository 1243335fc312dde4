#include "traces/recorder/buffer_digest.hpp"

#include <cstring>

#include "traces/log/traffic.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

class MemoryDigest {
 public:
  std::uint64_t value() const { return value_; }

  bool add(std::int64_t address, std::int64_t length, std::span<const BlockRepeat> repeats) {
    if (repeats.empty()) return add(address, length);
    for (std::int64_t nth = 0; nth < repeats.back().count; ++nth) {
      if (!add(address + nth * repeats.back().stride, length, repeats.first(repeats.size() - 1))) return false;
    }
    return true;
  }

 private:
  static constexpr std::int64_t page = 4096;

  bool add(std::int64_t address, std::int64_t length) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(address);
    const auto size = static_cast<std::size_t>(length);
    const std::int64_t last_page = (address + length - 1) / page;
    const bool is_known = address / page == readable_page_ && last_page == readable_page_;
    if (address <= 0 || (!is_known && readable_bytes(bytes, size) < size)) return false;
    readable_page_ = last_page;
    std::size_t at = 0;
    for (std::uint64_t word = 0; at + sizeof word <= size; at += sizeof word) {
      std::memcpy(&word, bytes + at, sizeof word);
      value_ = mix(value_, word);
    }
    for (; at < size; ++at) value_ = mix(value_, bytes[at]);
    return true;
  }

  std::uint64_t value_ = 1;
  std::int64_t readable_page_ = -1;
};

}  // namespace

std::optional<std::uint64_t> digest_of_memory(const Footprint& bytes) {
  MemoryDigest digest;
  for (const StridedBlock& block : bytes.blocks()) {
    if (!digest.add(block.offset, block.length, block.repeats)) return std::nullopt;
  }
  return digest.value();
}

}  // namespace mpirewind::recorder
