// What the user asked of replay or check, as typed. The analyses load and validate what it names.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>

#include "models/what_if.hpp"
#include "traces/units.hpp"

namespace mpirewind {

struct SearchLimits {
  std::optional<std::uint64_t> budget;  // in steps
  std::optional<Duration> time_limit;
  std::uint32_t jobs = 1;
  std::uint32_t shard = 0;  // counted from 0
  std::uint32_t shards = 1;
  bool require_complete = false;
  // Called now and then with the share of the budget that is spent. False ends the search with its result so far.
  std::function<bool(double)> progress;
};

class Watcher;

struct Request {
  WhatIf what_if;
  SearchLimits search;
  std::optional<std::filesystem::path> witness;
  Watcher* watcher = nullptr;  // of a replay
};

}  // namespace mpirewind
