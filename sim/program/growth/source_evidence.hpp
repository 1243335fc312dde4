// What the source says of the lines between a loop and a call in it that makes an object.
#pragma once

#include <optional>

#include "sim/program/loops/loop.hpp"

namespace mpirewind {

bool may_fill_cache(const Trace& trace, const Stack& stack, const LoopSource& loop);
// Whether a condition between the loop and the call may turn false for good.
bool may_stop_running(const Trace& trace, const Stack& stack, const LoopSource& loop);

// Whether a recorded program's own code lies there, and its text was not at hand.
bool lacks_source(const Trace& trace, const Stack& stack, const LoopSource& loop);
// Whether the source does not show that a tag which has counted the cycles so far goes on to.
bool may_wrap_tag(const Trace& trace, const Stack& stack, const LoopSource& loop);

// Whether the call, last made in this cycle, stands under conditions that turn true again and have not done so since.
bool is_due_again(const Trace& trace, const Stack& stack, const Loop& loop, std::size_t cycle);

// Whether those conditions guard no call that would free the object of their last turn.
bool stands_where_none_is_freed(const Trace& trace, const Stack& stack, const LoopSource& loop);

// Of those in this loop of which the fact holds.
std::optional<std::uint32_t> first_line_in(const Trace& trace, const LoopSource& loop, LineFact::Kind kind);

}  // namespace mpirewind
