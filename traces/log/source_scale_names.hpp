// What the names in a source file have to do with the scale of a run, and with its MPI calls.
#pragma once

#include "traces/log/source_flow.hpp"

namespace mpirewind {

// Whether it is an MPI call that involves another process.
bool communicates(const SourceFlow::FunctionCall& call);

struct ScaleNames {
  explicit ScaleNames(const SourceFlow& source);

  Names ranks;   // which hold a rank
  Names sizes;   // a number of ranks
  Names inputs;  // an argument, a setting of the environment or a number that was read
  Names following_ranks;
  Names following_input;
  Names totals;    // which a loop adds to, for as long as the ranks or the input say
  Names varying;   // by the ranks, by a count, or by what a call gives
  Names counting;  // likewise, but not by the ranks alone
  Names reals;     // declared so
  Names narrow;    // likewise, with fewer bits than an int
  Names lists;     // whose entries the source spells out, and that nothing changes
  Names arrays;    // of Fortran's, whose elements look like calls
  Names steering;  // in the arguments of calls, and in the conditions that they stand under
};

}  // namespace mpirewind
