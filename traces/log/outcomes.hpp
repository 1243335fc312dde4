// Looks ahead from the start of a request to its completion.
#pragma once

#include <map>
#include <utility>

#include "traces/trace.hpp"

namespace mpirewind {

// What later became of a wildcard or cancelled request, by the call that started it and its number.
class Outcomes {
 public:
  Outcomes(const Trace& trace, ProcessId process);

  Completion of(EventRef start, Handle request, const Status& otherwise = {}) const;

 private:
  std::map<std::pair<EventRef, Handle>, Completion> outcomes_;
};

}  // namespace mpirewind
