// A function of libc's that one of the recorder's exports hides.
#pragma once

#include <dlfcn.h>

#include <atomic>

#include "traces/recorder/library.hpp"

namespace mpirewind::recorder {

// It is looked up at start-up, since a signal handler must not enter the loader, or else at a call that comes earlier.
template <SymbolName name, typename Signature>
class NextInLibc {
 public:
  static auto call(auto... arguments) {
    if (!found_at_start) look_up();
    return entry.load()(arguments...);
  }

 private:
  static bool look_up() {
    if (entry == nullptr) entry = reinterpret_cast<Signature*>(dlsym(RTLD_NEXT, name.text.data()));
    return true;
  }

  static constinit inline std::atomic<Signature*> entry{};
  static inline const bool found_at_start = look_up();
};

}  // namespace mpirewind::recorder
