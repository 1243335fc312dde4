// The Python frames of threads that need not hold the interpreter's lock. To ask the interpreter would take its lock,
// which changes the order of the program's threads and may never be had. So its structures are read as they lie in
// memory, for the releases whose layout is known.
#pragma once

#include <sys/types.h>

#include <optional>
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

  bool is_known() const { return layout_ != nullptr; }
  // The calling thread's PyThreadState, or 0 if it has none or the interpreter is ending.
  Word own_state() const;
  std::vector<SourceLine> stack_at(Word thread_state, Memory& memory) const;
  // Tells apart the stacks of the calling thread, far faster than they can be read. Nothing if another thread could
  // free its frames meanwhile.
  std::optional<std::uint64_t> digest_of_own_stack(Word thread_state) const;

 private:
  Word state_of(pid_t thread, Memory& memory) const;

  const PythonLayout* layout_ = nullptr;
  Word interpreter_ = 0;
  Word code_type_ = 0;
  int (*is_initialised_)() = nullptr;
  int (*holds_lock_)() = nullptr;
  Word known_state_ = 0;  // one PyThreadState of their list
  Word main_state_ = 0;   // the same, if it is the main thread's
};

}  // namespace mpirewind::recorder
