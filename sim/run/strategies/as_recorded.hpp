// The recording's matches hold, and a call that finished there finishes here.
#pragma once

#include <optional>
#include <vector>

#include "sim/run/strategies/guided.hpp"

namespace mpirewind {

class AsRecorded : public Guided {
 public:
  using Guided::Guided;

  bool unstick(Machine& machine) override;
  // The first call that had to be finished against the model.
  std::optional<EventRef> first_forced() const { return first_forced_; }

 private:
  bool finish_recorded_calls(Machine& machine, const std::vector<ThreadId>& threads);

  std::optional<EventRef> first_forced_;
};

}  // namespace mpirewind
