#include "traces/limits.hpp"

#include "traces/error.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {

void TraceLimit::check(std::uint64_t amount) const {
  if (amount > most) throw InputError("a trace may have at most " + format_count(most) + " " + std::string(what));
}

}  // namespace mpirewind
