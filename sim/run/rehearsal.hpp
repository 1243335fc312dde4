#pragma once

#include "sim/run/steering.hpp"

namespace mpirewind {

// An untimed run with the recording's matches, in which every standard send is buffered, or none.
class Rehearsal : public Driver {
 public:
  Rehearsal(const Program& program, bool buffered) : buffered_(buffered), machine_(program, *this) {}

  void observe(Observer& observer) { machine_.observe(observer); }

  const Machine& run() {
    do machine_.run();
    while (release(machine_) || steering_.unstick(machine_));
    return machine_;
  }

  // Whether some call finished only because it did in the recording.
  bool forced() const { return steering_.first_forced().has_value(); }

  Departure depart(Machine& /*machine*/, OperationId /*send*/) override { return {buffered_, true}; }
  std::optional<std::int64_t> insist(const Machine& machine, const Question& question) override {
    return steering_.insist(machine, question);
  }
  std::optional<std::int64_t> choose(const Machine& machine, const Question& question) override {
    return steering_.choose(machine, question);
  }

 protected:
  // For a subclass that holds threads: lets some go when nothing else can move. False if it holds none.
  virtual bool release(Machine& /*machine*/) { return false; }

 private:
  bool buffered_;
  Steering steering_{Steering::Mode::recorded};
  Machine machine_;
};

}  // namespace mpirewind
