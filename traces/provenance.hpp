// Where an extrapolated trace comes from. It is kept among the trace's settings, which every release stores.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

struct Scale {
  std::uint64_t ranks = 0;
  std::uint64_t size = 0;  // of the problem, in the user's unit; 0 if not given

  friend auto operator<=>(const Scale&, const Scale&) = default;
};

struct Provenance {
  struct Source {
    Scale scale;
    std::string path;
  };

  Scale target;
  std::vector<Source> sources;
};

bool is_extrapolated(const Trace& trace);
bool is_provenance_setting(std::string_view name);

// Nothing for a trace that is not extrapolated. What cannot be read is left out.
std::optional<Provenance> provenance_of(const Trace& trace);
void set_provenance(const Provenance& provenance, Trace& trace);

}  // namespace mpirewind
