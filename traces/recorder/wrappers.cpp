// Every exported MPI function. Both the MPI_ and the PMPI_ names are needed, since Fortran bindings call the latter.
// All take the longest row of words: reading a few that the caller did not pass is harmless, and they go unused.
#include "traces/recorder/intercept.hpp"

using mpirewind::Function;
using mpirewind::recorder::Word;

#define MPIREWIND_WRAPPER(symbol, name, profiling, large)                                                              \
  extern "C" [[gnu::visibility("default")]] int symbol(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, \
                                                       Word i, Word j, Word k, Word l, Word m) {                       \
    mpirewind::recorder::Words words{a, b, c, d, e, f, g, h, i, j, k, l, m};                                           \
    return mpirewind::recorder::intercept({Function::name, profiling, large}, words, __builtin_frame_address(0));      \
  }

#define MPIREWIND_WRAP_absent(name)
#define MPIREWIND_WRAP_plain(name)                  \
  MPIREWIND_WRAPPER(MPI_##name, name, false, false) \
  MPIREWIND_WRAPPER(PMPI_##name, name, true, false)
#define MPIREWIND_WRAP_large(name)                                                \
  MPIREWIND_WRAP_plain(name) MPIREWIND_WRAPPER(MPI_##name##_c, name, false, true) \
      MPIREWIND_WRAPPER(PMPI_##name##_c, name, true, true)

#define MPIREWIND_FUNCTION(name, meaning, bindings, ...) MPIREWIND_WRAP_##bindings(name)
#include "traces/functions.def"
#undef MPIREWIND_FUNCTION
