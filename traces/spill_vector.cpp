#include "traces/spill_vector.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "traces/files.hpp"

namespace mpirewind {
namespace {

// Of one array: how large it gets before it goes to a file, and how much of it is then used before its pages are
// dropped.
constexpr std::size_t array_bytes_in_memory = 1 << 20;
// What the kernel maps at once.
constexpr std::size_t block_bytes = 64 << 10;

}  // namespace

void SpillBuffer::grow(std::size_t size) {
  size = std::max(size, bytes_.size() + bytes_.size() / (file_ >= 0 ? 8 : 1));
  if (size > array_bytes_in_memory && may_spill_ && (may_spill_ = grow_file(size))) return;
  std::vector<std::byte> larger(size);
  std::ranges::copy(bytes_, larger.begin());
  close_file();
  bytes_ = memory_ = std::move(larger);
}

// The file's blocks are taken beforehand, since a write to a mapping cannot report that the disk is full.
bool SpillBuffer::grow_file(std::size_t size) {
  if (!may_file_reach({size})) return false;
  const int file = file_ >= 0 ? file_ : open_nameless_file();
  void* const mapping = posix_fallocate(file, 0, static_cast<off_t>(size)) == 0
                            ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                            : MAP_FAILED;
  if (mapping == MAP_FAILED) {
    if (file != file_) close(file);
    return false;
  }
  if (std::exchange(file_, file) >= 0) munmap(bytes_.data(), bytes_.size());
  bytes_ = {static_cast<std::byte*>(mapping), size};
  std::ranges::copy(std::exchange(memory_, {}), bytes_.begin());
  return true;
}

void SpillBuffer::close_file() {
  if (file_ < 0) return;
  munmap(bytes_.data(), bytes_.size());
  close(std::exchange(file_, -1));
}

// A page that is dropped comes back from the file by itself, so no reader has to know, and the counts need not be
// exact. Readers that stay in a few places drop nothing, and those in very many first do enough work to pay for the
// faults.
void SpillBuffer::note_use(std::size_t offset, std::size_t size) const {
  constexpr auto relaxed = std::memory_order_relaxed;
  const std::size_t block = offset / block_bytes;
  if (std::atomic<std::size_t>& recent = recent_blocks_[block % recent_blocks_.size()]; recent.load(relaxed) != block) {
    recent.store(block, relaxed);
    other_blocks_.store(other_blocks_.load(relaxed) + 1, relaxed);
  }
  const std::size_t used = bytes_used_.load(relaxed);
  if (used < array_bytes_in_memory) return bytes_used_.store(used + size, relaxed);
  if (other_blocks_.load(relaxed) * block_bytes < array_bytes_in_memory) return;
  other_blocks_ = bytes_used_ = 0;
  madvise(bytes_.data(), bytes_.size(), MADV_DONTNEED);
}

}  // namespace mpirewind
