#pragma once

#include <link.h>

#include <cstring>
#include <string_view>

namespace mpirewind::recorder {

// The build id among the notes of one segment, or nothing.
inline std::string_view build_id_in(std::string_view notes, std::size_t alignment) {
  const auto padded = [&](std::size_t size) { return alignment == 8 ? (size + 7) & ~7UL : (size + 3) & ~3UL; };
  for (ElfW(Nhdr) note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    notes.remove_prefix(std::min(padded(sizeof note + note.n_namesz), notes.size()));
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4) return notes.substr(0, note.n_descsz);
    notes.remove_prefix(std::min(padded(note.n_descsz), notes.size()));
  }
  return {};
}

}  // namespace mpirewind::recorder
