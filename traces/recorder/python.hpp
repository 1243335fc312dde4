// Every call of a Python program comes from the same few places in mpi4py, so its site is the interpreter's stack.
#pragma once

#include <array>
#include <atomic>
#include <string_view>

#include "traces/recorder/library.hpp"

namespace mpirewind::recorder {

// Innermost first. The texts belong to frames of the calling thread, and last until the MPI call returns.
struct ScriptStack {
  struct Line {
    const char* function;
    const char* file;
    int number;
  };
  std::array<Line, 48> lines;
  std::size_t depth;
};

inline std::atomic<Word> mpi4py_start = 0;
inline std::atomic<Word> mpi4py_size = 0;

inline bool is_in_mpi4py(Word address) {
  return address - mpi4py_start.load(std::memory_order_relaxed) < mpi4py_size.load(std::memory_order_relaxed);
}

// A test is named with its class, as pytest names it.
inline bool is_test_name(std::string_view function) { return function.starts_with("test"); }
// Outside pytest's innermost frame, the frames are the same for every test.
inline bool is_test_runner(std::string_view file) { return file.find("/_pytest/") != std::string_view::npos; }

// At the first call of each MPI function.
void look_for_mpi4py(Word caller);

// Takes the interpreter's lock, as mpi4py does again after the call, so no lock of ours may be held. Python ends a
// daemon thread that asks for it too late, which must find nothing of ours to unwind.
void read_script_stack(ScriptStack& stack);

}  // namespace mpirewind::recorder
