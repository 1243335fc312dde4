// A block is a mark, its kind, the length and CRC-32 of its body, and as its body one zstd frame.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>

namespace mpirewind {

enum class BlockKind : char { tables = 'T', chunks = 'C' };

void write_block(std::ostream& out, BlockKind kind, std::string_view content);

class BlockReader {
 public:
  // Reads on from the stream's position, which must be able to go back.
  explicit BlockReader(std::istream& in);

  // Moves to the next intact block, past any damage. False at the end of the file.
  bool next();
  BlockKind kind() const { return kind_; }
  // Throws InputError if it would pass the limit for its kind.
  std::string_view content();

  // Where the first bytes were that belong to no intact block.
  std::optional<std::uint64_t> damage() const { return damage_; }

 private:
  bool read_block();
  void skip_to_mark();

  std::istream* in_;
  std::uint64_t offset_;
  std::uint64_t size_;
  BlockKind kind_ = BlockKind::tables;
  std::string body_;
  std::string content_;
  std::optional<std::uint64_t> damage_;
  int failures_ = 0;
};

}  // namespace mpirewind
