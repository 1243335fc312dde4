#include "traces/recorder/sites_under_python.hpp"

#include <algorithm>

namespace mpirewind::recorder {
namespace {

// Past so many, a new stack keeps only its native frames.
constexpr std::size_t joined_sites_max = 16384;

}  // namespace

[[gnu::noinline]] CallSite& SitesUnderPython::find(CallSite& native, const PythonThreads& python) {
  const Word thread_state = native.internal ? 0 : python.own_state();
  if (thread_state == 0) return native;
  const auto read = [&]() -> CallSite& {
    Memory memory;
    return join(native, python.stack_at(thread_state, memory), python.interpreter());
  };
  const std::optional<std::uint64_t> digest = python.digest_of_own_stack(thread_state);
  if (!digest) return read();
  if (by_digest_.size() == 4 * joined_sites_max) by_digest_.clear();
  CallSite*& known = by_digest_[mix(*digest, to_word(&native))];
  if (known == nullptr) known = &read();
  return *known;
}

CallSite& SitesUnderPython::join(CallSite& native, std::vector<SourceLine> script, Word interpreter) {
  if (script.empty()) return native;
  const LoadedModule code = module_at(interpreter);
  const auto is_interpreters = [&](Word address) { return address - code.segment_start < code.segment_size; };
  std::vector<Word> addresses(native.addresses.begin(), std::ranges::find_if(native.addresses, is_interpreters));
  const auto runner = std::ranges::find_if(script, is_test_runner, &SourceLine::file);
  if (runner != script.end()) script.erase(runner + 1, script.end());
  const std::size_t room = place_size_max - (2 * addresses.size() + 8) * number_size_max;
  while (encoded(script).size() > room) script.pop_back();

  std::tuple key(native.function, addresses, encoded(script));
  if (sites_.size() == joined_sites_max && !sites_.contains(key)) return native;
  return sites_
      .try_emplace(std::move(key), CallSite{.function = native.function,
                                            .addresses = std::move(addresses),
                                            .script = std::move(script),
                                            .through_binding = native.through_binding})
      .first->second;
}

}  // namespace mpirewind::recorder
