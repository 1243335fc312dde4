// What a force plan may do to a call without changing anything that MPI promises the program.
#pragma once

#include <optional>
#include <vector>

#include "traces/recorder/held_receives.hpp"
#include "traces/recorder/invocation.hpp"

namespace mpirewind::recorder {

bool is_active(const Invocation& call, std::size_t position);

// MPI 3.1, 3.7.3: a test of requests that are null or inactive succeeds.
bool may_fail(const Invocation& call);

// A call with a bad argument is left to the library, so that its error is the same as ever.
bool can_receive_from(const Invocation& call, Rank source);

// Another thread might be blocked in the library already.
bool can_hold(const Invocation& call, Rank source);

bool meets_on_communicator(const Invocation& call);

bool is_on_intercommunicator(const Invocation& call);

bool is_local(const Semantics& meaning);

// What the persistent receives accept that the call starts. We know no communicator's handle from a request.
std::vector<Envelope> receives_started_by(const Invocation& call);

// The handle that the call frees or cancels.
std::optional<Word> handle_ended_by(const Invocation& call);

// See subject_of_poll().
std::int64_t subject_of(const Invocation& call);

// Lets the library move messages on, and takes none.
void drive_progress();

}  // namespace mpirewind::recorder
