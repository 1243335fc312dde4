// The packed chunks of one sequence. A process keeps a bounded amount of all its traces in memory, and the rest in a
// temporary file that has no name, so that its memory follows the number of threads and not the length of the run.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "traces/units.hpp"

namespace mpirewind {

// Copies share their bytes.
class PackedChunks {
 public:
  // Returns the bound that held before.
  static Bytes keep_in_memory(Bytes most);

  std::size_t size() const { return size_; }
  // The view lasts until the next change, of these chunks or of `buffer`.
  std::string_view read(std::size_t chunk, std::string& buffer) const;

  void push_back(std::string_view packed);
  void truncate(std::size_t size);
  void shrink_to_fit();

 private:
  static constexpr std::size_t page_chunks = 16;

  struct Resident;
  class SpillFile;

  struct Page {
    std::shared_ptr<Resident> resident;  // null if it is in the file
    std::uint64_t offset = 0;
    std::array<std::uint16_t, page_chunks> sizes{};
  };

  void close(Page& page);

  std::vector<Page> pages_;
  std::shared_ptr<SpillFile> file_;
  std::size_t size_ = 0;
};

}  // namespace mpirewind
