// Every exported MPI function. Both the MPI_ and the PMPI_ names are needed, since Fortran bindings call the latter.
// All take the longest row of words: reading a few that the caller did not pass is harmless, and they go unused.
#include "traces/recorder/intercept.hpp"

using mpirewind::Function;
using mpirewind::recorder::Binding;
using mpirewind::recorder::Word;

#define MPIREWIND_WRAPPER(symbol, name, profiling, large)                                                              \
  extern "C" [[gnu::visibility("default")]] int symbol(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, \
                                                       Word i, Word j, Word k, Word l, Word m) {                       \
    static constinit Binding binding{#symbol, Function::name, profiling, large};                                       \
    mpirewind::recorder::Words words{a, b, c, d, e, f, g, h, i, j, k, l, m};                                           \
    return mpirewind::recorder::intercept(binding, words, __builtin_frame_address(0));                                 \
  }
#define MPIREWIND_WRAPPERS(symbol, name, large) \
  MPIREWIND_WRAPPER(symbol, name, false, large) \
  MPIREWIND_WRAPPER(P##symbol, name, true, large)

#define MPIREWIND_WRAP_absent(name)
#define MPIREWIND_WRAP_plain(name) MPIREWIND_WRAPPERS(MPI_##name, name, false)
#define MPIREWIND_WRAP_large(name) MPIREWIND_WRAP_plain(name) MPIREWIND_WRAPPERS(MPI_##name##_c, name, true)
#define MPIREWIND_WRAP_early(name) MPIREWIND_WRAP_plain(name) MPIREWIND_WRAPPERS(MPIX_##name, name, false)
#define MPIREWIND_WRAP_large_early(name) MPIREWIND_WRAP_large(name) MPIREWIND_WRAPPERS(MPIX_##name, name, false)

#define MPIREWIND_FUNCTION(name, meaning, bindings, ...) MPIREWIND_WRAP_##bindings(name)
#include "traces/functions.def"
#undef MPIREWIND_FUNCTION
