// Where a call comes from. Programs reach MPI through bindings and helpers, so a site is a short stack. Unwinding costs
// microseconds, so its result is cached together with the stack words that it rested on. A hit re-reads them.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <unordered_map>
#include <vector>

#include "traces/log/records.hpp"
#include "traces/recorder/library.hpp"
#include "traces/recorder/python.hpp"
#include "traces/recorder/stack_checks.hpp"
#include "traces/recorder/word_map.hpp"

namespace mpirewind::recorder {

// Needs no allocation, so that a signal handler can use it.
struct LoadedModule {
  const char* path = "";
  std::string_view build_id;
  Word bias = 0;
  Word segment_start = 0;  // of the part that holds the address
  Word segment_size = 0;
};
LoadedModule module_at(Word address);

// The executable's path, which the loader does not give. The first call allocates.
const std::string& executable_path();

enum class ModuleKind : std::uint8_t { program, binding, library };
ModuleKind kind_of_module_at(Word address);

struct Invocation;

struct CallSite {
  static constexpr std::uint32_t unlogged = UINT32_MAX;

  Function function = Function::Other;
  std::vector<Word> addresses;     // inside each call instruction, from the program's innermost frame outwards
  std::vector<SourceLine> script;  // in their place, for a call from Python
  bool internal = false;           // the library calls itself
  bool through_binding = false;
  std::uint32_t number = unlogged;
  Invocation* last = nullptr;  // see repeats.hpp
  std::uint64_t uses = 0;      // see usage_sampler.hpp
  std::uint64_t next_sampled_use = 0;
};

class CallSites {
 public:
  // The result lasts for ever. In a loop it is the one that followed the last one before.
  CallSite& find(Function function, const void* frame) {
    CallSite* const guess = expected(function, frame);
    if (guess == nullptr) return look_up(function, frame);
    go_on_as_expected();
    return *guess;
  }
  // The two halves of that guess.
  [[gnu::always_inline]] CallSite* expected(Function function, const void* frame) const {
    const Cached& guess = *last_->successor;
    return guess.frame == frame && guess.function == function && guess.first_difference() == nullptr ? guess.site
                                                                                                     : nullptr;
  }
  void go_on_as_expected() { last_ = last_->successor; }

  CallSite& find(Function function, const ScriptStack& stack);

 private:
  struct Cached {
    const void* frame = nullptr;
    Function function = Function::Other;
    CallSite* site = nullptr;
    std::vector<StackCheck> checks;
    Cached* successor = this;

    const StackCheck* first_difference() const {
      for (const StackCheck& check : checks) {
        if (*check.word != check.value) return &check;
      }
      return nullptr;
    }
  };

  CallSite& look_up(Function function, const void* frame);
  CallSite& unwind(Function function, const void* frame, std::uint64_t key);

  std::map<std::pair<Function, std::vector<Word>>, CallSite> sites_;
  std::unordered_map<std::string, CallSite> script_sites_;
  std::string script_key_;
  std::deque<Cached> cached_ = std::deque<Cached>(1);
  Cached* last_ = &cached_.front();
  WordMap cached_at_;
};

}  // namespace mpirewind::recorder
