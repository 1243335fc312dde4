// What MPI forbids in the arguments of one call.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// The ranks that a call may name: in an intercommunicator, those of the other group.
struct PeerGroup {
  std::uint32_t size = 0;
  bool remote = false;
};

struct ArgumentFlaw {
  ErrorClass error = ErrorClass::argument;  // by which libraries report it
  std::string what;                         // completes "passes ...": "rank 7"
  std::string rule;
  bool certain = true;  // false if the trace may just not know better, so that a call that returned is let off
};

// `peers` is nothing where the communicator is not known.
std::vector<ArgumentFlaw> flaws_in(const Trace& trace, const Call& call, std::optional<PeerGroup> peers,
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
