// What the user asked of replay or check, as typed. The analyses load and validate what it names.
#pragma once

#include <chrono>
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
  // Called now and then with the share of a search's budget or of a replay that is done. False ends it there.
  std::function<bool(double)> progress;
  // Asked between two analyses of a check. True leaves out those that would look for further findings.
  std::function<bool()> is_abandoned;
  std::optional<std::chrono::steady_clock::time_point> deadline;  // of the time limit, once its clock runs

  // With that clock running.
  SearchLimits started() const {
    SearchLimits limits = *this;
    if (time_limit && !deadline) limits.deadline = std::chrono::steady_clock::now() + *time_limit;
    return limits;
  }
  // For a phase that is to leave some of the budget, and of the time that remains, to later ones.
  SearchLimits part(std::uint32_t eighths) const {
    SearchLimits limits = *this;
    const auto now = std::chrono::steady_clock::now();
    if (budget) limits.budget = *budget / 8 * eighths + *budget % 8;
    if (deadline) limits.deadline = now + (*deadline - now) / 8 * eighths;
    return limits;
  }
  bool is_out_of_time() const { return deadline && std::chrono::steady_clock::now() >= *deadline; }
};

class Watcher;

struct Request {
  WhatIf what_if;
  SearchLimits search;
  std::optional<std::filesystem::path> witness;
  Watcher* watcher = nullptr;  // of a replay
  bool may_skip = true;        // the cycles of a steady loop, in a replay
};

}  // namespace mpirewind
