// The two ways in which work stops early. Only main() turns them into an exit status.
#pragma once

#include <stdexcept>

namespace mpirewind {

// Bad usage or input. The message is one line with the file, the place and the cause.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A broken invariant, which is a defect of mpirewind.
class Defect : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

// Checks an invariant, in release builds too.
inline void ensure(bool holds, const char* invariant) {
  if (!holds) throw Defect(invariant);
}

}  // namespace mpirewind
