// Reports made by hand, for the tests of what stores, joins and renders them.
#pragma once

#include <string>

#include "tools/report/report.hpp"

namespace mpirewind::sample {

inline Stack stack_at(const std::string& file, std::uint32_t line, const std::string& function) {
  return {{.module = "/build/app", .offset = 0x1200 + line, .function = function, .file = "/src/" + file, .line = line},
          {.module = "/build/app", .offset = 0x1100, .function = "main", .file = "/src/main.c", .line = 7}};
}

// The first `culprits` ranks send round a ring, and the rest wait for them in MPI_Allreduce.
inline Finding ring_deadlock(int culprits, int ranks) {
  Finding finding{.evidence = Evidence::predicted,
                  .summary = "each rank waits in MPI_Send for the next to receive",
                  .basis = "this run finished only because its 64-byte messages were buffered",
                  .advice = {"use MPI_Sendrecv"},
                  .thresholds = {{"Open MPI 4.1", "shared memory", {4041}, true}, {"Open MPI 4.1", "TCP", {65481}}},
                  .threshold = Bytes{4041}};
  for (int rank = 0; rank < ranks; ++rank) {
    Site& site = finding.sites.emplace_back(Site{.process = std::to_string(rank), .victim = rank >= culprits});
    const std::string next = site.victim ? "0" : std::to_string((rank + 1) % culprits);
    site.waits_for = {next};
    site.call = site.victim ? "MPI_Allreduce" : "MPI_Send";
    site.text = site.victim ? "MPI_Allreduce(8 B)" : "MPI_Send(64 B, dest=" + next + ")";
    site.stack = site.victim ? stack_at("step.c", 88, "step") : stack_at("halo.c", 41, "exchange");
    if (!site.victim) finding.culprits.push_back(site.process);
  }
  return finding;
}

inline Finding leak() {
  return {.kind = Kind::leak,
          .severity = Severity::warning,
          .summary = "3 communicators are never freed",
          .culprits = {"0"},
          .sites = {{.process = "0", .call = "MPI_Comm_dup", .stack = stack_at("grid.c", 12, "make_grid")}},
          .growth = Growth{"communicators", {1, 2, 3}, 2046},
          .first_failing_cycle = 2047};
}

inline Report report_of(std::vector<Finding> findings) {
  return {.trace = {.processes = 4, .calls = 1200, .library = "Open MPI v4.1.4, package: Debian"},
          .search = SearchSummary{.schedules = 1, .complete = true},
          .findings = std::move(findings)};
}

}  // namespace mpirewind::sample
