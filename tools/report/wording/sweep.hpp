#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/cli/sweep.hpp"
#include "tools/report/wording/time.hpp"

namespace mpirewind {

struct SweepPoint {
  std::string value;
  Verdict verdict = Verdict::pass;
  Duration simulated{};
  std::string outcome;  // a line about it
  std::string option;   // with which replay repeats it
};

// Two values with none between them, and with different verdicts.
struct Boundary {
  std::uint64_t from = 0;  // the larger one
  Verdict below = Verdict::pass;
  Verdict above = Verdict::fail;
  std::string text;
};

struct Sweep {
  std::string varied;
  std::vector<SweepPoint> points;  // those asked for, and both sides of each boundary
  std::vector<Boundary> boundaries;
  // Of the values at which the run finishes.
  std::string fastest;
  std::string slowest;
  std::vector<TimeChange> changes;
};

Sweep word(const SweepResult& result);
// Nothing if the time is the same at all values.
std::vector<WordedTable> word_changes(const Sweep& sweep, std::size_t rows_max);

}  // namespace mpirewind
