// Which frames of a stack are the user's, and which belong to the libraries between the program and MPI.
#pragma once

#include <string>
#include <string_view>

#include "traces/trace.hpp"

namespace mpirewind {

// The name of a frame's function if that ended in a call, and nothing shows which it was.
inline constexpr std::string_view function_without_frame = "a function that left no frame";

bool is_shared_library(std::string_view module);

// Whether it has a line, in code that was not installed as part of the system or of a package.
bool has_own_source(const Frame& frame);

// Whether it is of such code, and one of several lines.
bool lacks_only_line(const Frame& frame);

// The one frame that stands for a stack: the innermost that has its own source, or failing that a function's name. Null
// for an empty stack.
const Frame* shown_frame(const Stack& stack);

// Whether it is the Python interpreter's, which leaves out mpi4py.
bool is_script(const Stack& stack);

// If the user's line reaches MPI through code without its own source, the function of that code which it called.
const Frame* library_entry(const Stack& stack);

// The library that a frame belongs to, such as "libHYPRE", "boost" or "h5py". Empty for the program's own frames, and
// for those of a language's runtime, which only calls the program back.
std::string dependency_of(const Frame& frame);

// A call that the program made into a dependency.
struct LibraryCall {
  const Frame* caller = nullptr;
  const Frame* entry = nullptr;

  explicit operator bool() const { return entry != nullptr; }
};

// The one under which the MPI call of this stack was made, if any.
LibraryCall library_call_of(const Stack& stack);

// The function of the test that the stack belongs to, if pytest ran it.
const Frame* test_frame(const Stack& stack);

}  // namespace mpirewind
