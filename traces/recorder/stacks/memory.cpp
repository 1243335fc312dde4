#include "traces/recorder/stacks/memory.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

namespace mpirewind::recorder {

Memory::Memory() : file_(open("/proc/self/mem", O_RDONLY | O_CLOEXEC)) {}

Memory::~Memory() {
  if (file_ >= 0) close(file_);
}

std::string Memory::copy(Word address, std::size_t size) const {
  std::string content(size, '\0');
  content.resize(std::max<ssize_t>(pread(file_, content.data(), size, static_cast<off_t>(address)), 0));
  return content;
}

std::string Memory::bytes(Word address, std::size_t size) {
  constexpr Word page_size = 4096;
  std::string content;
  while (content.size() < size) {
    const Word next = address + content.size();
    const auto [page, is_new] = pages_.try_emplace(next / page_size);
    if (is_new) page->second = copy(page->first * page_size, page_size);
    if (page->second.size() < page_size) break;
    content.append(page->second, next % page_size, size - content.size());
  }
  return content;
}

}  // namespace mpirewind::recorder
