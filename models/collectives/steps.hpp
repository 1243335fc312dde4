// A collective algorithm is written as a coroutine that yields one member's messages in order. They are made on
// demand, since a ring over thousands of ranks has too many to store.
#pragma once

#include <coroutine>
#include <cstdint>
#include <utility>

#include "models/transport.hpp"
#include "traces/units.hpp"

namespace mpirewind {

// A position among a communicator's members.
using Member = std::uint32_t;
inline constexpr Member nobody = UINT32_MAX;

// Starts a send, a receive or both. Messages between two members match in order.
struct Step {
  Member to = nobody;
  Member from = nobody;
  Bytes size;         // of the send
  bool waits = true;  // for all that the member has started; it also does so after its last step
  bool synchronous = false;

  Sending sending() const {
    if (synchronous) return Sending::synchronous;
    return waits ? Sending::blocking : Sending::nonblocking;
  }
};

constexpr Step send_to(Member to, Bytes size) { return {to, nobody, size}; }
constexpr Step receive_from(Member from) { return {nobody, from}; }
constexpr Step start_send(Member to, Bytes size) { return {to, nobody, size, false}; }
constexpr Step start_receive(Member from) { return {nobody, from, {}, false}; }
constexpr Step wait_for_all() { return {}; }

// Yields a Step, or all the steps of another algorithm.
class Steps {
 public:
  struct promise_type;  // NOLINT(readability-identifier-naming): the language fixes the name
  using Frame = std::coroutine_handle<promise_type>;

  struct promise_type {
    Step step;
    Frame inner;

    Steps get_return_object() { return Steps(Frame::from_promise(*this)); }
    static std::suspend_always initial_suspend() { return {}; }
    static std::suspend_always final_suspend() noexcept { return {}; }
    static void return_void() {}
    static void unhandled_exception() { throw; }
    std::suspend_always yield_value(Step next) {
      step = next;
      return {};
    }
    std::suspend_always yield_value(Steps&& steps) {
      inner = std::exchange(steps.frame_, {});
      return {};
    }
  };

  Steps() = default;
  Steps(Steps&& other) noexcept : frame_(std::exchange(other.frame_, {})) {}
  Steps& operator=(Steps&& other) noexcept {
    std::swap(frame_, other.frame_);
    return *this;
  }
  ~Steps() { release(frame_); }

  // Null after the last one.
  const Step* next() { return advance(frame_); }

 private:
  explicit Steps(Frame frame) : frame_(frame) {}

  static void release(Frame& frame) {
    if (!frame) return;
    release(frame.promise().inner);
    std::exchange(frame, {}).destroy();
  }

  static const Step* advance(Frame& frame) {
    while (frame) {
      promise_type& promise = frame.promise();
      if (const Step* step = advance(promise.inner)) return step;
      frame.resume();
      if (frame.done()) {
        release(frame);
      } else if (!promise.inner) {
        return &promise.step;
      }
    }
    return nullptr;
  }

  Frame frame_;
};

}  // namespace mpirewind
