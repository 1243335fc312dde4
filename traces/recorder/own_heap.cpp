#include "traces/recorder/own_heap.hpp"

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace mpirewind::recorder {
namespace {

// Each block has its size in front, since the program may bring an allocator that cannot be asked.
constexpr std::size_t block_header = alignof(std::max_align_t);

std::atomic<std::size_t> own_heap_bytes = 0;

}  // namespace

Bytes own_heap_size() { return {own_heap_bytes.load(std::memory_order_relaxed)}; }

}  // namespace mpirewind::recorder

// These are not exported, so they serve the recorder and its copy of the C++ runtime alone.
[[gnu::noinline]] void* operator new(std::size_t size) {
  using namespace mpirewind::recorder;
  auto* block = static_cast<char*>(std::malloc(block_header + size));
  if (block == nullptr) throw std::bad_alloc();
  // The allocator has a header too.
  own_heap_bytes.fetch_add(*new (block) std::size_t(size + 2 * block_header), std::memory_order_relaxed);
  return block + block_header;
}

[[gnu::noinline]] void operator delete(void* object) noexcept {
  using namespace mpirewind::recorder;
  if (object == nullptr) return;
  void* block = static_cast<char*>(object) - block_header;
  own_heap_bytes.fetch_sub(*static_cast<std::size_t*>(block), std::memory_order_relaxed);
  std::free(block);
}

void operator delete(void* object, std::size_t /*size*/) noexcept { operator delete(object); }
