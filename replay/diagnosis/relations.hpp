// The tests in the table of precedence. Each says whether its first diagnosis explains its second. Both are of one
// trace, and of the kinds that the row names.
#pragma once

#include "replay/diagnosis/diagnosis.hpp"

namespace mpirewind {

// The same fault at the same lines, shown no better.
bool says_the_same(const Diagnosis& cause, const Diagnosis& effect);
bool was_injected(const Diagnosis& cause, const Diagnosis& effect);

// Crashes
bool fails_in_fatal_call(const Diagnosis& cause, const Diagnosis& crash);
bool leaves_members_out_of_step(const Diagnosis& mismatch, const Diagnosis& crash);
bool kills_first(const Diagnosis& cause, const Diagnosis& crash);

// Hangs
bool may_be_awaited(const Diagnosis& hang, const Diagnosis& stall);
bool hangs_when_less_is_buffered(const Diagnosis& known, const Diagnosis& deadlock);
bool also_lacks_later_collective(const Diagnosis& mismatch, const Diagnosis& deadlock);
bool holds_up_its_members(const Diagnosis& mismatch, const Diagnosis& stall);
bool has_the_raced_send(const Diagnosis& cause, const Diagnosis& race);

// Arguments
bool fails_at_the_same_call(const Diagnosis& cause, const Diagnosis& argument);
bool fails_there_or_made_its_window(const Diagnosis& cause, const Diagnosis& failure);
bool passes_the_bad_value(const Diagnosis& argument, const Diagnosis& effect);

// Resources
bool has_happened_already(const Diagnosis& cause, const Diagnosis& prediction);
bool ends_the_cycles(const Diagnosis& cause, const Diagnosis& forecast);
bool ran_out_before_release(const Diagnosis& exhaustion, const Diagnosis& leak);
bool misses_the_collective_free(const Diagnosis& hang, const Diagnosis& leak);

// In rule_consequences.cpp
bool follows_from_broken_rule(const Diagnosis& rule, const Diagnosis& effect);

// Whether the recorded run hung or crashed here.
bool is_failure(const Diagnosis& diagnosis);

}  // namespace mpirewind
