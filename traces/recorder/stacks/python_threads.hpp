// The Python frames of other threads. To ask the interpreter would take its lock, which changes the order of the
// program's threads and may never be had. So its structures are read as they lie in memory, for the releases whose
// layout is known.
#pragma once

#include <sys/types.h>

#include <vector>

#include "traces/log/records.hpp"
#include "traces/recorder/stacks/memory.hpp"

namespace mpirewind::recorder {

struct PythonLayout;

class PythonThreads {
 public:
  // In the thread that calls MPI_Init.
  static PythonThreads find();

  // An address in the interpreter's code.
  Word interpreter() const { return interpreter_; }
  // Innermost first. Empty if the thread runs no Python.
  std::vector<SourceLine> stack_of(pid_t thread, Memory& memory) const;

 private:
  Word state_of(pid_t thread, Memory& memory) const;

  const PythonLayout* layout_ = nullptr;
  Word interpreter_ = 0;
  Word code_type_ = 0;
  Word known_state_ = 0;  // one PyThreadState of their list
};

}  // namespace mpirewind::recorder
