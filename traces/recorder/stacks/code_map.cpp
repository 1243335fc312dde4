#include "traces/recorder/stacks/code_map.hpp"

#include <link.h>

#include <cstdio>

#include "traces/recorder/build_id.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {

CodeMap::CodeMap(Memory& memory) : memory_(memory) {
  constexpr std::string_view removed = " (deleted)";
  const std::string maps = read_small_file("/proc/self/maps");
  Code file;
  for (std::size_t at = 0, line_end = 0; (line_end = maps.find('\n', at)) != std::string::npos; at = line_end + 1) {
    const std::string line = maps.substr(at, line_end - at);
    unsigned long start = 0;
    unsigned long end = 0;
    unsigned long offset = 0;
    char executable = 0;
    int path_at = 0;
    if (std::sscanf(line.c_str(), "%lx-%lx %*2c%c%*c %lx %*s %*s %n", &start, &end, &executable, &offset, &path_at) !=
        4)
      continue;
    std::string path = line.substr(path_at);
    if (path.ends_with(removed)) path.resize(path.size() - removed.size());
    if (offset == 0 && !path.empty()) file = {.header = start, .path = path};
    if (executable == 'x' && !path.empty() && path == file.path) code_[end] = {start, file.header, path};
  }
}

MappedBinary CodeMap::read_binary(const Code& code) {
  constexpr std::size_t notes_size_max = 4096;
  MappedBinary binary{{code.path}};
  const auto header = memory_.at<ElfW(Ehdr)>(code.header);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return binary;
  std::vector<ElfW(Phdr)> segments(header.e_phnum);
  for (std::size_t nth = 0; nth < segments.size(); ++nth)
    segments[nth] = memory_.at<ElfW(Phdr)>(code.header + header.e_phoff + nth * sizeof(ElfW(Phdr)));
  const auto first = std::ranges::find(segments, PT_LOAD, &ElfW(Phdr)::p_type);
  if (first == segments.end()) return binary;
  binary.bias = code.header + first->p_offset - first->p_vaddr;
  for (const auto& segment : segments) {
    const Word start = binary.bias + segment.p_vaddr;
    if (segment.p_type == PT_GNU_EH_FRAME) binary.frame_index = start;
    if (segment.p_type != PT_NOTE || !binary.identity.build_id.empty()) continue;
    const std::string notes = memory_.bytes(start, std::min<std::size_t>(segment.p_memsz, notes_size_max));
    binary.identity.build_id = build_id_in(notes, segment.p_align);
  }
  return binary;
}

const MappedBinary* CodeMap::binary_at(Word address) {
  const auto code = code_.upper_bound(address);
  if (code == code_.end() || address < code->second.start) return nullptr;
  const auto [entry, is_new] = binaries_.try_emplace(code->second.header);
  if (is_new) entry->second = read_binary(code->second);
  return &entry->second;
}

}  // namespace mpirewind::recorder
