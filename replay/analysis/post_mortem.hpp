// The recorded run, gone through again without a clock.
#pragma once

#include "replay/options/setup.hpp"
#include "replay/report.hpp"
#include "sim/run/run.hpp"
#include "sim/run/strategies/as_recorded.hpp"

namespace mpirewind {

class PostMortem {
 public:
  // `program` is at the recorded scale.
  PostMortem(const Program& program, const Setup& setup, Observer* observer = nullptr);
  PostMortem(const PostMortem&) = delete;
  PostMortem& operator=(const PostMortem&) = delete;
  ~PostMortem() = default;

  const Machine& machine() const { return outcome_.machine; }

  // Adds what did happen.
  void explain(Report& report) const;

  // Whether some call returned only because a send was buffered, or by some other grace of the library.
  bool needed_grace() const { return strategy_.first_forced().has_value(); }

  // Whether every call that returned is accounted for, by the machine or by a call whose effect it does not know.
  // Without that, no other run can be foretold.
  bool is_understood() const;

  // Whether such calls must have sent or received messages of the others. Nothing after them can then be foretold.
  bool has_unseen_traffic() const;

  // Whether the machine has followed every call that could order two others.
  bool sees_all_order() const { return is_understood() && !has_blind_calls(); }

 private:
  bool has_blind_calls() const;

  const Setup& setup_;
  AsRecorded strategy_;
  RunOutcome outcome_;
  const Machine& machine_ = outcome_.machine;
};

}  // namespace mpirewind
