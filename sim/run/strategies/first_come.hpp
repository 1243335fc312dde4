// For a what-if: whatever comes first is taken, except where the trace would not say how the program goes on.
#pragma once

#include <cstdint>
#include <optional>

#include "sim/run/strategies/guided.hpp"

namespace mpirewind {

class FirstCome : public Guided {
 public:
  using Guided::Guided;

  bool unstick(Machine& machine) override;

 private:
  std::optional<std::int64_t> unlisted(const Machine& machine, const Question& question) const override;
};

}  // namespace mpirewind
