// Models with round figures, under which a replay's times can be worked out by hand.
//
// A byte takes 1 ns between nodes and 0.1 ns inside one, SMPI adds 16 bytes to each message, and the latencies are
// 2,000 ns and 100 ns. So 984 B cross the network in 3 us, and 9,984 B, which are above the eager limit, in 12 us. The
// library has no handshakes unless a test brings its own.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "tests/support/reports.hpp"
#include "traces/formats/text.hpp"

namespace mpirewind {

class RoundModels : public testing::Test {
 protected:
  RoundModels() {
    std::filesystem::create_directories(folder_);
    what_if.library = write("library.toml",
                            "extends = 'mpich-4.0'\n[transport.shm]\neager_limit = 4000\n"
                            "handshakes = false\n[transport.network]\neager_limit = 8000\nhandshakes = false\n");
    what_if.fabric = write("fabric.toml",
                           "[network]\nlatency = '1us'\nbandwidth = '1GB/s'\n"
                           "[memory]\nlatency = '100ns'\nbandwidth = '10GB/s'\n");
    what_if.ranks_per_node = 1;
  }
  ~RoundModels() override { std::filesystem::remove_all(folder_); }

  std::string write(const std::string& name, const std::string& text) const {
    std::ofstream(folder_ / name) << text;
    return folder_ / name;
  }

  Report run(std::string_view trace) const { return replay_report(parse_text_trace(trace), {what_if}); }

  WhatIf what_if;

 private:
  std::filesystem::path folder_ = std::filesystem::path(testing::TempDir()) / ("round-" + std::to_string(getpid()));
};

inline std::int64_t nanoseconds_of(const Report& report) { return report.replay.value().simulated.count(); }

// Each site as "PROCESS CALL", with a star after those at fault.
inline std::vector<std::string> sites_of(const Finding& finding) {
  std::vector<std::string> sites;
  for (const Site& site : finding.sites) sites.push_back(site.process + " " + site.call + (site.victim ? "" : "*"));
  return sites;
}

}  // namespace mpirewind
