#include "traces/packed_chunks.hpp"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <mutex>
#include <numeric>
#include <optional>
#include <system_error>

#include "traces/files.hpp"

namespace mpirewind {
namespace {

std::atomic<std::uint64_t> resident_bytes_max = 32 << 20;
std::atomic<std::uint64_t> resident_bytes = 0;  // of full pages

}  // namespace

struct PackedChunks::Resident {
  Resident() = default;
  Resident(const Resident&) = delete;
  Resident& operator=(const Resident&) = delete;
  ~Resident() { resident_bytes -= counted; }

  std::string bytes;
  std::uint64_t counted = 0;
};

class PackedChunks::SpillFile {
 public:
  SpillFile() = default;
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;
  ~SpillFile() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  // One for the process, for as long as any sequence uses it.
  static std::shared_ptr<SpillFile> shared() {
    static std::mutex mutex;
    static std::weak_ptr<SpillFile> latest;
    const std::scoped_lock lock(mutex);
    std::shared_ptr<SpillFile> file = latest.lock();
    if (!file) latest = file = std::make_shared<SpillFile>();
    return file;
  }

  // Where they went. Nothing if there is no room.
  std::optional<std::uint64_t> append(std::string_view bytes) {
    const std::uint64_t offset = end_.fetch_add(bytes.size());
    const bool written =
        may_file_reach({offset + bytes.size()}) &&
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset)) == std::ssize(bytes);
    return written ? std::optional(offset) : std::nullopt;
  }

  void read(std::uint64_t offset, std::string& bytes) const {
    if (pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset)) != std::ssize(bytes))
      throw std::system_error(errno, std::generic_category(), "reading a long trace's temporary file");
  }

 private:
  int descriptor_ = open_nameless_file();
  std::atomic<std::uint64_t> end_ = 0;
};

Bytes PackedChunks::keep_in_memory(Bytes most) { return {resident_bytes_max.exchange(most.count)}; }

std::string_view PackedChunks::read(std::size_t chunk, std::string& buffer) const {
  const Page& page = pages_[chunk / page_chunks];
  const auto* const size = page.sizes.begin() + chunk % page_chunks;
  const std::size_t offset = std::accumulate(page.sizes.begin(), size, std::size_t{0});
  if (page.resident) return std::string_view(page.resident->bytes).substr(offset, *size);
  buffer.resize(*size);
  file_->read(page.offset + offset, buffer);
  return buffer;
}

void PackedChunks::push_back(std::string_view packed) {
  packed = packed.substr(0, UINT16_MAX);  // no chunk needs more
  if (size_ % page_chunks == 0) pages_.emplace_back();
  Page& page = pages_.back();
  if (page.resident.use_count() != 1) {
    auto own = std::make_shared<Resident>();
    if (page.resident) own->bytes = page.resident->bytes;
    page.resident = std::move(own);
  }
  page.resident->bytes += packed;
  page.sizes.at(size_ % page_chunks) = static_cast<std::uint16_t>(packed.size());
  if (++size_ % page_chunks == 0) close(page);
}

void PackedChunks::close(Page& page) {
  std::string& bytes = page.resident->bytes;
  if (resident_bytes + bytes.size() > resident_bytes_max) {
    if (!file_) file_ = SpillFile::shared();
    if (const std::optional<std::uint64_t> offset = file_->append(bytes)) {
      page.offset = *offset;
      page.resident.reset();
      return;
    }
  }
  bytes.shrink_to_fit();
  resident_bytes += page.resident->counted = bytes.size();
}

void PackedChunks::truncate(std::size_t size) {
  if (size >= size_) return;
  std::vector<std::string> kept;
  std::string buffer;
  for (std::size_t chunk = size - size % page_chunks; chunk < size; ++chunk) kept.emplace_back(read(chunk, buffer));
  pages_.resize(size / page_chunks);
  size_ = pages_.size() * page_chunks;
  for (const std::string& packed : kept) push_back(packed);
}

void PackedChunks::shrink_to_fit() {
  pages_.shrink_to_fit();
  if (!pages_.empty() && pages_.back().resident.use_count() == 1) pages_.back().resident->bytes.shrink_to_fit();
}

}  // namespace mpirewind
