// Replays one trace at several values of one option, and finds each value at which the verdict turns.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "replay/options/request.hpp"
#include "replay/report.hpp"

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
};

std::vector<std::string> sweep_axes();

// `vary` is AXIS, AXIS=A,B,C or AXIS=LOW..HIGH.
Sweep sweep(const Trace& trace, std::string_view vary, const WhatIf& others);

}  // namespace mpirewind
