// A trace for people to read: what it is, and then its calls, a line each.
#pragma once

#include <optional>
#include <vector>

#include "tools/report/output_file.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

struct ListingOptions {
  std::vector<ProcessId> processes;
  std::optional<std::uint64_t> first;  // with `last`, the calls of each thread that are shown; all if neither is set
  std::optional<std::uint64_t> last;
  bool stacks = false;
};

void list_heading(const Trace& trace, OutputFile& out);
void list_calls(const Trace& trace, const ListingOptions& options, OutputFile& out);
// How often each function was called and for how long, and where the processes ended.
void list_totals(const Trace& trace, const std::vector<ProcessId>& processes, OutputFile& out);

}  // namespace mpirewind
