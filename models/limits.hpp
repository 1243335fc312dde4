#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "models/setup.hpp"

namespace mpirewind {

// The library under the recording's `ulimit -n` and the user's --limit options. Throws InputError for a bad one.
Library with_limits(Library library, const Trace& recording, const WhatIf& what_if);

// `first`, and then likewise each other built-in library whose ceilings are known.
std::vector<Library> libraries_to_compare(const Library& first, const Trace& recording, const WhatIf& what_if);

// Whether the recording ran on this very library, so that what it survived is no fault of the library's.
bool was_recorded_on(const Library& library, const Setup& setup);

struct Ceiling {
  const Library* library = nullptr;
  Resource resource = Resource::communicators;

  const Supply& supply() const { return library->resources[resource]; }
  std::uint64_t limit() const { return *supply().ceiling; }
  bool is_exceeded_by(const Holdings& held) const { return supply().use(held) > limit(); }
  friend bool operator==(const Ceiling&, const Ceiling&) = default;
};

// The libraries must outlive them.
std::vector<Ceiling> ceilings_of(std::span<const Library> libraries);
bool counts_messages(std::span<const Ceiling> ceilings);

}  // namespace mpirewind
