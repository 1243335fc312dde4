#include "traces/formats/native/blocks.hpp"

#include <zlib.h>
#include <zstd.h>

#include <array>
#include <bit>
#include <istream>
#include <ostream>

#include "traces/error.hpp"
#include "traces/limits.hpp"

namespace mpirewind {
namespace {

constexpr std::array<char, 7> block_mark{'\xb1', 'b', 'l', 'o', 'c', 'k', '\x8e'};
constexpr TraceLimit chunk_block_bytes{1 << 20, "bytes in a block of calls once decompressed"};
// Each false mark may cost a pass over the rest of the file.
constexpr int failures_max = 1000;

struct BlockHead {
  std::array<char, 7> mark = block_mark;
  BlockKind kind = BlockKind::tables;
  std::uint32_t length = 0;
  std::uint32_t checksum = 0;
};
using BlockHeadBytes = std::array<char, sizeof(BlockHead)>;

std::uint32_t block_checksum(BlockKind kind, std::string_view body) {
  return static_cast<std::uint32_t>(
      crc32_z(index(kind), static_cast<const Bytef*>(static_cast<const void*>(body.data())), body.size()));
}

const TraceLimit& limit_of(BlockKind kind) {
  return kind == BlockKind::tables ? trace_limits::table_bytes : chunk_block_bytes;
}

}  // namespace

void write_block(std::ostream& out, BlockKind kind, std::string_view content) {
  limit_of(kind).check(content.size());
  std::string body(ZSTD_compressBound(content.size()), '\0');
  const std::size_t length =
      ZSTD_compress(body.data(), body.size(), content.data(), content.size(), ZSTD_CLEVEL_DEFAULT);
  ensure(ZSTD_isError(length) == 0, "a block fits the room that zstd asks for");
  body.resize(length);
  const auto head = std::bit_cast<BlockHeadBytes>(
      BlockHead{block_mark, kind, static_cast<std::uint32_t>(length), block_checksum(kind, body)});
  out.write(head.data(), head.size()) << body;
}

BlockReader::BlockReader(std::istream& in)
    : in_(&in),
      offset_(static_cast<std::uint64_t>(in.tellg())),
      size_(static_cast<std::uint64_t>(in.seekg(0, std::ios::end).tellg())) {}

bool BlockReader::next() {
  while (offset_ < size_ && failures_ < failures_max) {
    if (read_block()) return true;
    if (!damage_) damage_ = offset_;
    ++failures_;
    skip_to_mark();
  }
  return false;
}

bool BlockReader::read_block() {
  BlockHeadBytes bytes{};
  in_->clear();
  if (!in_->seekg(static_cast<std::streamoff>(offset_)).read(bytes.data(), bytes.size())) return false;
  const auto head = std::bit_cast<BlockHead>(bytes);
  if (head.mark != block_mark || offset_ + sizeof head + head.length > size_ ||
      head.length > ZSTD_compressBound(limit_of(head.kind).most))
    return false;
  body_.resize(head.length);
  if (!in_->read(body_.data(), head.length) || block_checksum(head.kind, body_) != head.checksum) return false;
  kind_ = head.kind;
  offset_ += sizeof head + head.length;
  return true;
}

// The mark's first byte occurs in it only once, so a failed match never hides the start of another.
void BlockReader::skip_to_mark() {
  in_->clear();
  in_->seekg(static_cast<std::streamoff>(++offset_));
  std::size_t matched = 0;
  for (std::istreambuf_iterator<char> byte(*in_), end; byte != end && matched < block_mark.size(); ++byte, ++offset_) {
    matched = *byte == block_mark.at(matched) ? matched + 1 : static_cast<std::size_t>(*byte == block_mark[0]);
  }
  offset_ = matched == block_mark.size() ? offset_ - matched : size_;
}

std::string_view BlockReader::content() {
  const auto size = ZSTD_getFrameContentSize(body_.data(), body_.size());
  if (size < ZSTD_CONTENTSIZE_ERROR) {
    limit_of(kind_).check(size);
    content_.resize(size);
    if (ZSTD_decompress(content_.data(), size, body_.data(), body_.size()) == size) return content_;
  }
  throw InputError("a block cannot be decompressed although its checksum is right");
}

}  // namespace mpirewind
