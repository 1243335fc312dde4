// Which binary lies at an address. The loader is not asked: a thread that hangs may hold its lock, and a child that is
// forked while we hold it would never get it.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "traces/log/records.hpp"
#include "traces/recorder/stacks/memory.hpp"

namespace mpirewind::recorder {

struct MappedBinary {
  LoggedModule identity;
  Word bias = 0;
  Word frame_index = 0;  // its .eh_frame_hdr
};

class CodeMap {
 public:
  explicit CodeMap(Memory& memory);

  // Null unless the address is in the code of a file.
  const MappedBinary* binary_at(Word address);

 private:
  struct Code {
    Word start = 0;
    Word header = 0;  // where the file's first byte is mapped
    std::string path;
  };

  MappedBinary read_binary(const Code& code);

  Memory& memory_;
  std::map<Word, Code> code_;              // by their ends
  std::map<Word, MappedBinary> binaries_;  // by their headers
};

}  // namespace mpirewind::recorder
