// The process's own memory, as seen while its other threads run on and change it. It is read through /proc, where an
// address that has gone gives an error and no fault.
#pragma once

#include <cstring>
#include <map>
#include <string>

#include "traces/recorder/library.hpp"

namespace mpirewind::recorder {

class Memory {
 public:
  Memory();
  ~Memory();
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  // As they are now. Fewer bytes if the mapping ends first.
  std::string copy(Word address, std::size_t size) const;
  // Likewise, but as they were when their page was first read.
  std::string bytes(Word address, std::size_t size);

  // Zero if it cannot be read.
  template <typename Plain = Word>
  Plain at(Word address) {
    Plain value{};
    if (const std::string found = bytes(address, sizeof value); found.size() == sizeof value)
      std::memcpy(&value, found.data(), sizeof value);
    return value;
  }

 private:
  int file_;
  std::map<Word, std::string> pages_;
};

}  // namespace mpirewind::recorder
