// Where a call comes from. Programs reach MPI through bindings and helpers, so a site is a short stack. Unwinding costs
// microseconds, so its result is cached together with the stack words that it rested on: each return address, and
// each frame pointer, without which a stale address under a variable-length array would pass. A hit re-reads them.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "traces/log/records.hpp"
#include "traces/recorder/library.hpp"
#include "traces/recorder/word_map.hpp"

namespace mpirewind::recorder {

// Needs no allocation, so that a signal handler can use it.
struct LoadedModule {
  const char* path = "";
  std::string_view build_id;
  Word bias = 0;
};
LoadedModule module_at(Word address);

// The executable's path, which the loader does not give. The first call allocates.
const std::string& executable_path();

enum class ModuleKind : std::uint8_t { program, binding, library };
ModuleKind kind_of_module_at(Word address);

struct CallSite {
  static constexpr std::uint32_t unlogged = UINT32_MAX;

  Function function = Function::Other;
  std::vector<Word> addresses;  // inside each call instruction, from the program's innermost frame outwards
  bool internal = false;        // the library calls itself
  bool through_binding = false;
  std::uint32_t number = unlogged;
  std::uint64_t uses = 0;  // counted only where usage is sampled
};

class CallSites {
 public:
  // The result lasts for ever.
  CallSite& find(Function function, const void* frame) {
    const auto* words = static_cast<const Word*>(frame);
    std::uint64_t key = mix(words[1] + index(function), to_word(frame));
    for (std::int32_t at = 0; (at = cached_at_.find(key)) != WordMap::missing;) {
      const Cached& cached = cached_[at];
      if (cached.frame != frame || cached.site->function != function) {
        key = mix(key, 1);
        continue;
      }
      const auto differs = std::ranges::find_if(cached.checks, [](Check check) { return *check.word != check.value; });
      if (differs == cached.checks.end()) return *cached.site;
      key = mix(key + 1, *differs->word);
    }
    return unwind(function, frame, key);
  }

  struct Check {
    const Word* word;
    Word value;
  };

 private:
  struct Cached {
    const void* frame;
    CallSite* site;
    std::vector<Check> checks;  // innermost first, so that none is read unless its frame is there
  };

  CallSite& unwind(Function function, const void* frame, std::uint64_t key);

  std::map<std::pair<Function, std::vector<Word>>, CallSite> sites_;
  std::vector<Cached> cached_;
  WordMap cached_at_;
};

}  // namespace mpirewind::recorder
