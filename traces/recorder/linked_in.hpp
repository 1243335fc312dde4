// The same code is preloaded as a shared library, or linked into the program from the static archive.
#pragma once

#include "traces/function.hpp"
#include "traces/recorder/library.hpp"

namespace mpirewind::recorder {

// Whether the address lies in the copy of the recorder that the program was linked with, if there is one.
bool is_linked_code(Word address);

// Whether this is that copy.
bool is_linked_in();

// Whether this one was preloaded into a program that has its own.
bool yields_to_linked_copy();

// Whether the address lies in a Fortran binding of the function that is linked into the program too.
bool is_linked_binding(Word address, Function function);

// The linker has sent a call to a wrapper for which there is no real function.
[[noreturn]] void end_for_lack_of(Function function);

}  // namespace mpirewind::recorder
