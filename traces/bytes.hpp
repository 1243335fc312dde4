// Numbers and text in as few bytes as they need, for packed chunks and the native file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mpirewind {

// Seven bits a byte, lowest first.
inline void pack_number(std::string& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
  out += static_cast<char>(number);
}

// The sign goes in the lowest bit, so that small negative numbers stay short.
inline void pack_signed(std::string& out, std::int64_t number) {
  pack_number(out, static_cast<std::uint64_t>(number) << 1 ^ static_cast<std::uint64_t>(number >> 63));
}

inline void pack_text(std::string& out, std::string_view text) {
  pack_number(out, text.size());
  out += text;
}

// Reads any bytes safely: past their end it gives zeros, and remembers that it did.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  std::uint64_t number() {
    std::uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(rest_.front());
      rest_.remove_prefix(1);
      number |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return number;
    }
    overrun_ = true;
    return 0;
  }

  std::int64_t signed_number() {
    const std::uint64_t folded = number();
    return static_cast<std::int64_t>(folded >> 1 ^ (0 - (folded & 1)));
  }

  std::string_view text() {
    const std::uint64_t length = number();
    overrun_ |= length > rest_.size();
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(text.size());
    return text;
  }

  std::string_view rest() const { return rest_; }
  bool overrun() const { return overrun_; }

 private:
  std::string_view rest_;
  bool overrun_ = false;
};

}  // namespace mpirewind
