#pragma once

#include <string>
#include <vector>

#include "tools/report/report.hpp"

namespace mpirewind {

struct ShardReport {
  std::string origin;  // its file, for messages
  Report report;
};

// Joins the reports of one sharded search, in whatever order they come. A missing shard is a doubt. Reports of another
// search, or two of one shard, throw InputError.
Report merge(std::vector<ShardReport> shards);

}  // namespace mpirewind
