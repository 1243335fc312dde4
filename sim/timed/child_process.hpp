#pragma once

#include <functional>
#include <stdexcept>
#include <string>

namespace mpirewind {

// The child died, which is how SimGrid refuses many things. The message is its complaint, in one line.
class ChildDied : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Runs `work` in a forked copy of this process, and returns its result. An InputError or a Defect that it throws is
// thrown again here. Nothing that the child writes to standard error is shown.
std::string in_child_process(const std::function<std::string()>& work);

}  // namespace mpirewind
