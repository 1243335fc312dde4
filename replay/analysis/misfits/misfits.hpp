// Calls that do not fit each other, whether or not anybody hangs because of it.
#pragma once

#include <optional>
#include <vector>

#include "replay/diagnosis/diagnosis.hpp"

namespace mpirewind {

// A truncation or a type mismatch. Nothing if it rests on a guess.
std::optional<Diagnosis> message_misfit(const Machine& machine, const Violation& violation);
// A message that the run has left for another round of an exchange.
std::optional<Diagnosis> crossed_message(const Machine& machine);
// The messages that wait at processes which have reached MPI_Finalize, although their senders went on.
std::vector<Diagnosis> unreceived_messages(const Machine& machine);
// Collectives whose members disagree, or that some never joined although the others went on. They are graded if they
// come after a match that is not as recorded.
std::vector<Diagnosis> collective_mismatches(const Machine& machine);

}  // namespace mpirewind
