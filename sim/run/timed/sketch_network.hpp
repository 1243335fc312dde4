// A Network without SimGrid, for questions about where a run ends and not when: every transfer takes a microsecond.
// It needs no child process, and it gives up after a number of events, which bounds the effort.
#pragma once

#include <functional>
#include <queue>
#include <tuple>

#include "sim/run/timed/network.hpp"

namespace mpirewind {

class SketchNetwork final : public Network {
 public:
  // Each event takes one from `events_left`.
  explicit SketchNetwork(std::uint64_t& events_left) : events_left_(&events_left) {}

  bool run(Listener& listener) override {
    for (bool wanted = listener.started(); wanted;) {
      if (*events_left_ == 0) return false;
      const auto [time, order, number] = due_.top();
      due_.pop();
      now_ = time;
      wanted = listener.rang(number);
    }
    return true;
  }

  Duration now() const override { return now_; }
  void transfer(Lane /*from*/, Lane /*to*/, Bytes /*size*/, std::uint32_t number) override {
    set_timer(std::chrono::microseconds(1), number);
  }
  void set_timer(Duration delay, std::uint32_t number) override {
    if (*events_left_ == 0) return;
    --*events_left_;
    due_.emplace(now_ + delay, filed_++, number);
  }

 private:
  using Due = std::tuple<Duration, std::uint64_t, std::uint32_t>;

  std::uint64_t* events_left_;
  std::priority_queue<Due, std::vector<Due>, std::greater<>> due_;
  std::uint64_t filed_ = 0;
  Duration now_{};
};

}  // namespace mpirewind
