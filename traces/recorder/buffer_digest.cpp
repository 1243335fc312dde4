#include "traces/recorder/buffer_digest.hpp"

#include <algorithm>
#include <cstring>

#include "traces/log/traffic.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

// Shows `take` each run of bytes, once the kernel has said that it can be read.
template <typename Take>
class MemoryReader {
 public:
  explicit MemoryReader(Take take) : take_(take) {}

  bool read(const Footprint& bytes) {
    return std::ranges::all_of(
        bytes.blocks(), [&](const StridedBlock& block) { return read(block.offset, block.length, block.repeats); });
  }

 private:
  static constexpr std::int64_t page = 4096;

  bool read(std::int64_t address, std::int64_t length, std::span<const BlockRepeat> repeats) {
    if (repeats.empty()) return read(address, length);
    for (std::int64_t nth = 0; nth < repeats.back().count; ++nth) {
      if (!read(address + nth * repeats.back().stride, length, repeats.first(repeats.size() - 1))) return false;
    }
    return true;
  }

  bool read(std::int64_t address, std::int64_t length) {
    const std::string_view run(reinterpret_cast<const char*>(address), static_cast<std::size_t>(length));
    const std::int64_t last_page = (address + length - 1) / page;
    const bool is_known = address / page == readable_page_ && last_page == readable_page_;
    if (address <= 0 || (!is_known && readable_bytes(run.data(), run.size()) < run.size())) return false;
    readable_page_ = last_page;
    take_(run);
    return true;
  }

  Take take_;
  std::int64_t readable_page_ = -1;
};

}  // namespace

std::optional<std::uint64_t> digest_of_memory(const Footprint& bytes) {
  std::uint64_t digest = 1;
  MemoryReader reader([&](std::string_view run) {
    std::size_t at = 0;
    for (std::uint64_t word = 0; at + sizeof word <= run.size(); at += sizeof word) {
      std::memcpy(&word, run.data() + at, sizeof word);
      digest = mix(digest, word);
    }
    for (; at < run.size(); ++at) digest = mix(digest, static_cast<unsigned char>(run[at]));
  });
  return reader.read(bytes) ? std::optional(digest) : std::nullopt;
}

std::optional<std::string> copy_of_memory(const Footprint& bytes) {
  std::string copy;
  MemoryReader reader([&](std::string_view run) { copy += run; });
  return reader.read(bytes) ? std::optional(std::move(copy)) : std::nullopt;
}

}  // namespace mpirewind::recorder
