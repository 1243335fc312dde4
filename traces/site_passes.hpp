#pragma once

#include <cstdint>

#include "traces/function.hpp"
#include "traces/units.hpp"

namespace mpirewind {

// How often one process has finished a call at one site, and when for the first time and the last.
struct SitePasses {
  Function function = Function::Other;
  SiteId site = SiteId::none;
  std::uint64_t count = 0;
  Duration first{};
  Duration last{};

  // On average, if it was passed more than once.
  Duration interval() const { return count > 1 ? (last - first) / static_cast<std::int64_t>(count - 1) : Duration{}; }
};

}  // namespace mpirewind
