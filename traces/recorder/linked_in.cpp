#include "traces/recorder/linked_in.hpp"

#include <cstdlib>

#include "traces/recorder/system.hpp"

// From archive/whole.ld. The program exports them, so a preloaded recorder sees them too.
extern "C" [[gnu::weak, gnu::visibility("default")]] const char mpirewind_code_start[];
extern "C" [[gnu::weak, gnu::visibility("default")]] const char mpirewind_code_end[];

namespace mpirewind::recorder {

bool is_linked_code(Word address) {
  return address >= to_word(&mpirewind_code_start[0]) && address < to_word(&mpirewind_code_end[0]);
}

bool is_linked_in() { return is_linked_code(to_word(&is_linked_in)); }

bool yields_to_linked_copy() { return mpirewind_code_start != nullptr && !is_linked_in(); }

void end_for_lack_of(Function function) {
  say(std::string(name_of(function)) +
      " is called, but the program was linked with libmpirewind.a and does not export it: its MPI library lacks it, or "
      "the link hid it");
  std::abort();
}

}  // namespace mpirewind::recorder
