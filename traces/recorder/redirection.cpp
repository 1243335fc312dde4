// How calls reach the wrappers. If the recorder exported MPI's names, a program would find functions that its library
// lacks, and MPI where there is none. So it exports none. Instead, when a library that defines such a name is loaded,
// its own symbol is moved to the wrapper, as are the references that the loader has already filled from it. Weak
// references, dlsym() and the scope of dlopen() then work as they do without the recorder.
#include <dlfcn.h>

#include <cerrno>

#include "traces/recorder/linked_in.hpp"
#include "traces/recorder/state.hpp"
#include "traces/recorder/system.hpp"
#include "traces/recorder/wrappers.hpp"

namespace mpirewind::recorder {
namespace {

// The object can be changed from the first open() until this is destroyed.
class Alteration {
 public:
  explicit Alteration(const LoadedObject& object) : object_(object) {}
  Alteration(const Alteration&) = delete;
  ~Alteration() {
    if (opened_) object_.set_writable(false);
  }

  // A trace that lacks some calls would mislead, so a refusal turns the recorder off.
  bool open() {
    if (std::exchange(opened_, true)) return writable_;
    writable_ = object_.set_writable(true);
    if (!writable_ && phase.exchange(Phase::off) != Phase::off)
      say(std::string("the process runs unrecorded: cannot redirect the MPI calls of '") + object_.path() +
          "': " + std::strerror(errno));
    return writable_;
  }

 private:
  const LoadedObject& object_;
  bool opened_ = false;
  bool writable_ = false;
};

// An executable's functions are the program's own, unless it has sent its calls to us through the linker.
bool may_be_library(const LoadedObject& object) { return !object.is_executable() || is_linked_in(); }

bool is_redirected(const Wrapper& wrapper) {
  bool found = false;
  if (*wrapper.real == nullptr) return false;
  for_each_loaded_object([&](const LoadedObject& object) {
    const LoadedObject::Symbol* symbol = object.definition_of(wrapper.name);
    return found = symbol != nullptr && object.address_of(*symbol) == to_word(wrapper.entry);
  });
  return found;
}

struct AddressRange {
  Word lowest = ~Word{0};
  Word highest = 0;
};

// Only the first definition of a name is wrapped, so a profiling tool in front of the library stays in the chain.
void redirect_definitions(const LoadedObject& object, AddressRange& moved) {
  if (!may_be_library(object)) return;
  Alteration alteration(object);
  for (const Wrapper& wrapper : all_wrappers()) {
    LoadedObject::Symbol* symbol = object.definition_of(wrapper.name);
    if (symbol == nullptr || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || is_redirected(wrapper)) continue;
    if (!alteration.open()) return;
    const Word real = object.address_of(*symbol);
    const bool was_unloaded = wrapper.real->exchange(reinterpret_cast<Entry>(real)) != nullptr;
    if (was_unloaded && phase != Phase::dormant) phase = Phase::off;  // what we know is of the library before
    object.move(*symbol, to_word(wrapper.entry));
    moved = {std::min(moved.lowest, real), std::max(moved.highest, real)};
  }
}

void redirect_references(const LoadedObject& object, AddressRange moved) {
  Alteration alteration(object);
  object.for_each_reference([&](Word& reference, const char* name) {
    if (reference < moved.lowest || reference > moved.highest) return;
    for (const Wrapper& wrapper : all_wrappers()) {
      if (to_word(wrapper.real->load()) != reference || std::strcmp(wrapper.name.text, name) != 0) continue;
      if (alteration.open()) reference = to_word(wrapper.entry);
      return;
    }
  });
}

void for_each_of_last(std::uint64_t count, const auto& visit) {
  std::uint64_t left = 0;
  for_each_loaded_object([&](const LoadedObject&) { return ++left == 0; });
  for_each_loaded_object([&](const LoadedObject& object) {
    if (left-- <= count) visit(object);
    return false;
  });
}

// Also a constructor, since a program that is built for gprof takes over the hook below.
[[gnu::constructor]] void redirect_new_objects() {
  static constinit std::atomic<std::uint64_t> seen = 0;
  const std::uint64_t loaded = objects_ever_loaded();
  if (loaded <= seen || yields_to_linked_copy()) return;
  // This waits for a dlopen() in another thread, whose objects are not ready yet and which sees to them itself.
  Dl_info unused;
  dladdr(nullptr, &unused);
  if (loaded <= seen) return;
  const std::uint64_t count = loaded - seen.exchange(loaded);
  AddressRange moved;
  for_each_of_last(count, [&](const LoadedObject& object) { redirect_definitions(object, moved); });
  if (moved.highest != 0)
    for_each_of_last(count, [&](const LoadedObject& object) { redirect_references(object, moved); });
}

}  // namespace

// An executable holds the copy of a library's variable that everybody uses.
void* find_real(const char* name) {
  const HashedName wanted(name);
  Word found = 0;
  for_each_loaded_object([&](const LoadedObject& object) {
    const LoadedObject::Symbol* symbol = object.definition_of(wanted);
    if (symbol == nullptr || (!may_be_library(object) && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)) return false;
    found = object.address_of(*symbol);
    return true;
  });
  for (const Wrapper& wrapper : all_wrappers()) {
    if (to_word(wrapper.entry) == found) return reinterpret_cast<void*>(wrapper.real->load());
  }
  return reinterpret_cast<void*>(found);
}

}  // namespace mpirewind::recorder

// glibc's start-up code in each shared library calls this hook of gprof's, if it exists: after the loader has relocated
// all that it loads together, and before their constructors. That holds for dlopen() too.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void __gmon_start__() { mpirewind::recorder::redirect_new_objects(); }
