// Which share of a search is this process's: the one that --shard names, or else the one that a launcher implies.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "replay/tasks/request.hpp"
#include "tools/cli/outputs.hpp"
#include "tools/report/report.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

struct Shard {
  std::uint32_t number = 0;
  std::uint32_t count = 1;
  bool from_launcher = false;
};

// "I/N". N/N is 0/N, so shards may be counted from 0 or from 1.
void read_word(const std::string& word, Shard& shard);

// The rank and size that mpirun, mpiexec or srun gave this process, or the one shard of a whole search.
Shard shard_from_launcher(const std::function<const char*(const char*)>& get_variable);

// Puts the shard's number in place of "%s". Throws InputError if a launcher's shards would all write the same file.
std::filesystem::path file_of_shard(const std::filesystem::path& pattern, Shard shard);

// Narrows the search to the shard, and gives its reports their own names.
void take_shard(Shard shard, Request& request, Outputs& outputs);

// Notes in the report which shard it is, and what tells its search from one of another trace or with other options.
void mark_as_shard(Report& report, const Trace& trace, const Request& request);

}  // namespace mpirewind
