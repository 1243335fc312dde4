// What `record` knows about a job and no process of it does.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "traces/log/file_names.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

// The ids of the runs that have claimed the folder.
std::vector<std::string> list_claims(const std::filesystem::path& folder);

struct JobNotes {
  std::int64_t status = -1;         // of a launcher that ended by itself
  std::int64_t ended_wall_ns = 0;   // when the job was ended or interrupted, if it was
  std::vector<std::string> living;  // the logs whose processes were alive then
  std::vector<std::string> deaths;  // the logs of this host that were never closed, in the order of their deaths

  static auto fields(auto& self) { return std::tie(self.status, self.ended_wall_ns, self.living, self.deaths); }
};

// Each `record` that shares the folder has a file of its own. False, with errno set, if it cannot be written.
bool write_notes(const std::filesystem::path& folder, const JobNotes& notes);

// All of them in one, or nothing if there are none. A damaged file becomes a gap.
std::optional<JobNotes> read_notes(const std::filesystem::path& folder, std::vector<Gap>& gaps);

std::string host_name();

}  // namespace mpirewind
