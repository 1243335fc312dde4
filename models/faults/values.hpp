// Reads the values of a fault's settings. Each function fails in the specification's name if the text is no such value.
#pragma once

#include <vector>

#include "models/faults/spec.hpp"
#include "models/placement.hpp"

namespace mpirewind {

class FaultValues {
 public:
  FaultValues(const FaultSpec& spec, const Trace& trace, const Placement& placement)
      : spec_(&spec), trace_(&trace), placement_(&placement) {}
  // For a job that has yet to run. Any rank will do then, and its number is one for job_of() and rank_of().
  explicit FaultValues(const FaultSpec& spec) : spec_(&spec) {}

  static std::int64_t job_of(std::uint64_t process);
  static std::int64_t rank_of(std::uint64_t process);

  // The numbers of the processes or nodes in a list such as "0-3,7".
  std::vector<std::uint32_t> list(std::string_view key, std::string_view text) const;
  Function function(std::string_view text) const;
  Transport transport(std::string_view text) const;
  std::size_t error(std::string_view text) const;                  // in error_numbers
  double real(std::string_view key, std::string_view text) const;  // a factor or a probability
  // Any other value, as a whole number of its unit.
  std::uint64_t whole(std::string_view key, std::string_view text) const;

 private:
  ProcessId process(std::string_view key, std::string_view text) const;
  NodeId node(std::string_view key, std::string_view text) const;
  [[noreturn]] void refuse(std::string_view key, std::string_view expected, std::string_view text) const;

  const FaultSpec* spec_;
  const Trace* trace_ = nullptr;
  const Placement* placement_ = nullptr;
};

}  // namespace mpirewind
