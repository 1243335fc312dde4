// What another tool's trace leaves out. A loss tends to strike every rank many times, and is told once.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

class Losses {
 public:
  // Calls are missing from the middle of this process's record, or stand there as guesses.
  void hole(ProcessId process, const std::string& cause);
  // The record of this process breaks off.
  void cut(ProcessId process, const std::string& cause);

  // Adds a gap for each cause, which names its ranks.
  void report(Trace& trace) const;

 private:
  std::map<std::string, std::vector<ProcessId>> holes_;
  std::map<std::string, std::vector<ProcessId>> cuts_;
};

// The size of the attached buffer in formats that do not give it.
inline constexpr std::int64_t ample_buffer_bytes = INT32_MAX;

}  // namespace mpirewind
