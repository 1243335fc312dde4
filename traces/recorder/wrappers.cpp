// Both the MPI_ and the PMPI_ names are wrapped, since Fortran bindings call the latter. All wrappers take the longest
// row of words: reading a few that the caller did not pass is harmless, and they go unused.
#include "traces/recorder/wrappers.hpp"

#include "traces/recorder/intercept.hpp"
#include "traces/recorder/last_words.hpp"
#include "traces/recorder/state.hpp"

#define MPIREWIND_PARAMETERS \
  Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l, Word m
#define MPIREWIND_ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m

#define MPIREWIND_WRAPPERS(symbol, name, large) \
  MPIREWIND_WRAPPER(symbol, name, false, large) \
  MPIREWIND_WRAPPER(P##symbol, name, true, large)
#define MPIREWIND_WRAP_absent(name)
#define MPIREWIND_WRAP_query(name)
#define MPIREWIND_WRAP_plain(name) MPIREWIND_WRAPPERS(MPI_##name, name, false)
#define MPIREWIND_WRAP_large(name) MPIREWIND_WRAP_plain(name) MPIREWIND_WRAPPERS(MPI_##name##_c, name, true)
#define MPIREWIND_WRAP_early(name) MPIREWIND_WRAP_plain(name) MPIREWIND_WRAPPERS(MPIX_##name, name, false)
#define MPIREWIND_WRAP_large_early(name) MPIREWIND_WRAP_large(name) MPIREWIND_WRAPPERS(MPIX_##name, name, false)
#define MPIREWIND_FUNCTION(name, meaning, bindings, ...) MPIREWIND_WRAP_##bindings(name)

namespace mpirewind::recorder {

// With the static archive, the linker sends the calls to these names, which must not be hidden from shared libraries.
// NOLINTBEGIN(readability-identifier-naming)
#define MPIREWIND_WRAPPER(symbol, name, profiling, large)                               \
  static constinit Binding binding_of_##symbol{Function::name, profiling, large};       \
  extern "C" [[gnu::visibility("default")]] int __wrap_##symbol(MPIREWIND_PARAMETERS) { \
    Words words{MPIREWIND_ARGUMENTS};                                                   \
    return intercept(binding_of_##symbol, words);                                       \
  }
#include "traces/functions.def"
#undef MPIREWIND_WRAPPER
// NOLINTEND(readability-identifier-naming)

namespace {

// Through such a function, a library finds the error handler. Under the default one the MPI call never returns, so only
// here can its error be learnt. Where a library does not call the function by name, the call shows as unfinished.
template <SymbolName name, std::size_t position_of_code>
struct ErrorPath {
  static int entry(MPIREWIND_PARAMETERS) {
    const Words words{MPIREWIND_ARGUMENTS};
    note_error(static_cast<int>(words[position_of_code]));
    return invoke(real, words);
  }

  static constinit inline std::atomic<Entry> real{};
  static constexpr Wrapper wrapper{name.text.data(), entry, &real};
};

// In MPICH's ABI, Fortran's key is one above C's.
bool is_tag_ub(int key, bool from_fortran = false) {
  if (state == nullptr) return false;
  return key == state->abi.tag_bound_key + (from_fortran && state->abi.kind == AbiKind::mpich ? 1 : 0);
}

// A query is too frequent and too harmless to look at, unless MPI has ended or it asks for MPI_TAG_UB.
template <SymbolName name, Function function>
struct Query {
  static int entry(MPIREWIND_PARAMETERS) {
    Words words{MPIREWIND_ARGUMENTS};
    const bool matters = semantics(function).variant == Variant::tag_bound
                             ? is_tag_ub(static_cast<int>(b))
                             : phase.load(std::memory_order_relaxed) == Phase::finalised;
    if (!matters) return invoke(binding.real, words);
    return intercept(binding, words);
  }

  static constinit inline Binding binding{function, name.text[0] == 'P', false};
  static constexpr Wrapper wrapper{name.text.data(), entry, &binding.real};
};

int answered(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word) { return 0; }

// Fortran's attributes are values and not pointers, so its bindings bypass the C function. The answer that they gave
// is logged as if that had been called.
template <SymbolName name, Function function>
struct FortranAttributeQuery {
  static int entry(MPIREWIND_PARAMETERS) {
    const int result = invoke(real, {MPIREWIND_ARGUMENTS});
    const int key = *reinterpret_cast<const int*>(b);
    const Word value = c;
    Words words{a, b, to_word(&value), d};
    if (is_tag_ub(key, true)) intercept(binding, words);
    return result;
  }

  static constinit inline std::atomic<Entry> real{};
  static constinit inline Binding binding{function, false, false, answered};
  static constexpr Wrapper wrapper{name.text.data(), entry, &real};
};

#define MPIREWIND_SPECIAL_WRAPPERS(ROW)                                       \
  ROW(Query, MPI_Comm_rank, Function::Comm_rank)                              \
  ROW(Query, PMPI_Comm_rank, Function::Comm_rank)                             \
  ROW(Query, MPI_Comm_size, Function::Comm_size)                              \
  ROW(Query, PMPI_Comm_size, Function::Comm_size)                             \
  ROW(Query, MPI_Comm_get_attr, Function::Comm_get_attr)                      \
  ROW(Query, PMPI_Comm_get_attr, Function::Comm_get_attr)                     \
  ROW(Query, MPI_Attr_get, Function::Attr_get)                                \
  ROW(Query, PMPI_Attr_get, Function::Attr_get)                               \
  ROW(FortranAttributeQuery, mpi_comm_get_attr_, Function::Comm_get_attr)     \
  ROW(FortranAttributeQuery, mpi_comm_get_attr_f08_, Function::Comm_get_attr) \
  ROW(FortranAttributeQuery, mpi_attr_get_, Function::Attr_get)               \
  ROW(ErrorPath, ompi_errhandler_invoke, 3)

constexpr Wrapper wrapper_table[]{
#define MPIREWIND_ROW(Kind, symbol, detail) Kind<#symbol, detail>::wrapper,
    MPIREWIND_SPECIAL_WRAPPERS(MPIREWIND_ROW)
    // MPICH may hide these, so the linker is not told of them.
    ErrorPath<"MPIR_Err_return_comm", 2>::wrapper,
    ErrorPath<"MPIR_Err_return_win", 2>::wrapper,
#define MPIREWIND_WRAPPER(symbol, ...) {#symbol, __wrap_##symbol, &binding_of_##symbol.real},
#include "traces/functions.def"
#undef MPIREWIND_FUNCTION
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#define MPIREWIND_LINKERS_NAME(Kind, symbol, detail)                                                  \
  extern "C" [[gnu::flatten, gnu::visibility("default")]] int __wrap_##symbol(MPIREWIND_PARAMETERS) { \
    return Kind<#symbol, detail>::entry(MPIREWIND_ARGUMENTS);                                         \
  }
MPIREWIND_SPECIAL_WRAPPERS(MPIREWIND_LINKERS_NAME)
// NOLINTEND(readability-identifier-naming)

std::span<const Wrapper> all_wrappers() { return wrapper_table; }

}  // namespace mpirewind::recorder
