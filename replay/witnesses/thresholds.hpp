// Why only at this size: the size from which a deadlock keeps holding on each library and transport, and the islands
// of smaller sizes at which it holds too.
#pragma once

#include <vector>

#include "models/setup.hpp"
#include "replay/diagnosis/diagnosis.hpp"
#include "sim/mpi/machine.hpp"

namespace mpirewind {

// The sends that could be buffered, and the collectives that could be left, by those at fault in this deadlock.
std::vector<Choice> ways_out(const Machine& stuck, const Diagnosis& deadlock);

// Adds nothing if the deadlock holds at every size. All messages grow in proportion, and a threshold is the size of the
// smallest one that takes part.
void add_thresholds(const Machine& stuck, const Setup& setup, Diagnosis& deadlock);

}  // namespace mpirewind
