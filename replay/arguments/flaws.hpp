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

// The classes by which a library says that an argument is at fault (MPI 3.1, section 8.4).
constexpr bool is_about_an_argument(ErrorClass error) {
  return (error >= ErrorClass::buffer && error <= ErrorClass::argument) || error == ErrorClass::window ||
         error == ErrorClass::synchronisation;
}

}  // namespace mpirewind
