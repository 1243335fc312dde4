#include "traces/recorder/linked_in.hpp"

#include <cstdlib>

#include "traces/recorder/loaded_object.hpp"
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

// The standard's names for them (MPI 4.1, section 19.1.5) as compilers spell them, and those of the libraries' helpers.
bool is_linked_binding(Word address, Function function) {
  if (!is_linked_in()) return false;
  const std::string stem(name_of(function).substr(std::size("MPI") - 1));
  const std::string lower = in_lower_case("mpi" + stem);
  std::vector<std::string> names{"o" + lower + "_f", "MPIR" + stem + "_cdesc", "MPIR" + stem + "_cdesc_large"};
  for (const char* ending : {"_", "_f08_", "_f08ts_", "_f08_large_", "_f08ts_large_"}) names.push_back(lower + ending);
  bool found = false;
  for_each_loaded_object([&](const LoadedObject& executable) {
    found = std::ranges::any_of(names, [&](const std::string& name) {
      const LoadedObject::Symbol* symbol = executable.definition_of(name.c_str());
      return symbol != nullptr && address - executable.address_of(*symbol) < symbol->st_size;
    });
    return true;
  });
  return found;
}

void end_for_lack_of(Function function) {
  say(std::string(name_of(function)) +
      " is called, but the program was linked with libmpirewind.a and does not export it: its MPI library lacks it, or "
      "the link hid it");
  std::abort();
}

}  // namespace mpirewind::recorder
