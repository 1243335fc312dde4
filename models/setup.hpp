#pragma once

#include "models/library.hpp"
#include "models/placement.hpp"
#include "models/what_if.hpp"

namespace mpirewind {

// The models that a WhatIf names, loaded and checked.
struct Setup {
  WhatIf what_if;
  Library recorded;
  Library chosen;
  Placement placement;

  double scale() const { return what_if.scale_messages.value_or(1); }
  // The library that thresholds and forecasts speak of: the named one, or else the recorded one.
  const Library& concrete() const { return chosen.portable ? recorded : chosen; }
};

// As a library's name, the recorded one under its recorded settings.
inline constexpr const char* recorded_library_name = "recorded";

enum class DefaultLibrary : std::uint8_t { recorded, portable };

Bytes largest_message(const Trace& trace);

Setup load_setup(const Trace& trace, const WhatIf& what_if, DefaultLibrary fallback);

}  // namespace mpirewind
