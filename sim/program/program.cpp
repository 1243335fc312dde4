#include "sim/program/program.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "sim/program/inferred.hpp"
#include "traces/limits.hpp"

namespace mpirewind {
namespace {

// Far above any real message, and low enough that sums of sizes do not overflow.
// Room to receive into, and the trial scales of a search for thresholds, may go past what a message may have.
constexpr auto largest_scaled_size = static_cast<double>(trace_limits::scaled_message.count);

}  // namespace

Program::Program(std::shared_ptr<Inferred> inferred)
    : trace_(&inferred->trace), reacts_(!inferred->selects.threads.empty()), inferred_(std::move(inferred)) {}

Program::Program(const Trace& trace, double scale) : Program(std::make_shared<Inferred>(trace)) { scale_ = scale; }

Program::Program(const std::shared_ptr<const Trace>& trace) : Program(*trace) { inferred_->owned = trace; }

Program Program::with_scale(double scale) const {
  Program other = *this;
  other.scale_ = scale;
  return other;
}

Program Program::reading(const Trace& copy) const {
  Program other = *this;
  other.trace_ = &copy;
  return other;
}

Duration Program::compute_before(EventRef event) const {
  if (event.position == 0) return {};
  return std::max(Duration{}, timing(event).start - timing({event.thread, event.position - 1}).end());
}

Bytes Program::rescale(Bytes recorded) const {
  const double size = std::min(std::round(static_cast<double>(recorded.count) * scale_), largest_scaled_size);
  // A message that had data keeps some, since libraries treat empty ones apart.
  return {std::max<std::uint64_t>(static_cast<std::uint64_t>(size), recorded.count > 0 ? 1 : 0)};
}

}  // namespace mpirewind
