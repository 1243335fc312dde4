// What MPI forbids in the arguments of one call.
#pragma once

#include <optional>
#include <vector>

#include "replay/diagnosis/causes.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

// Whether the trace may just not know better, so that a call with this flaw that returned is let off.
constexpr bool is_uncertain(Flaw flaw) {
  using enum Flaw;
  constexpr std::array uncertain{null_handle,          stale_handle,     high_tag,
                                 stale_type,           uncommitted_type, in_place_across,
                                 in_place_beside_root, assertion,        negative_displacement};
  return std::ranges::count(uncertain, flaw) > 0;
}

// `peers` is nothing where the communicator is not known.
std::vector<InvalidArgument> flaws_in(const Trace& trace, const Call& call, std::optional<PeerGroup> peers,
                                      std::int64_t tag_bound);

// Whether the library refused the call with a class that puts an argument at fault (MPI 4.1, 9.4). Open MPI also says
// MPI_ERR_WIN when it cannot make a window, though that call is passed none.
constexpr bool refuses_an_argument(const Call& call) {
  if (call.outcome != Outcome::rejected) return false;
  if (call.error == ErrorClass::window) return semantics(call.function).makes != Object::window;
  return (call.error >= ErrorClass::buffer && call.error <= ErrorClass::argument) ||
         call.error == ErrorClass::synchronisation;
}

}  // namespace mpirewind
