// What is due in a timed run: each transfer and timer on the Network, with what to do when it comes.
#pragma once

#include <functional>
#include <vector>

#include "sim/run/timed/network.hpp"

namespace mpirewind {

class EventQueue final : private Network::Listener {
 public:
  using Task = std::function<void()>;

  // In seconds: a thousandth of what SimGrid tells apart, and more than doubles lose in an hour.
  static constexpr double same_instant = 1e-12;

  explicit EventQueue(Network& network) : network_(&network) {}

  // Calls `settle` at the start and after each task, until it leaves nothing due. False if the network gave up first.
  bool run(Task settle);

  Duration now() const { return now_; }
  // The same, not rounded.
  double seconds() const { return seconds_; }
  bool idle() const { return due_ == 0; }
  void stop() { stopped_ = true; }
  bool was_stopped() const { return stopped_; }

  // Equal for two moments at which like transfers and timers have been under way for equally long.
  struct UnderWay {
    std::uint64_t count = 0;
    std::uint64_t what = 0;
    double ages = 0;  // a weighted sum
  };
  UnderWay under_way() const;

  void transfer(Lane from, Lane to, Bytes size, Task task);
  // At once, if that time has come.
  void at(Duration time, Task task);
  // Likewise, but the run does not go on for its sake.
  void if_still_running_at(Duration time, Task task);
  // Just before the clock next moves on, in place of any earlier such task. It must start nothing.
  void after_this_instant(Task task) { after_instant_ = std::move(task); }

 private:
  struct Entry {
    Task task;
    Duration not_before{};
    std::uint64_t what = 0;  // a hash; 0 if it is over, or is not part of the run
    double since = 0;
  };

  bool started() override;
  bool arrived(std::uint32_t transfer) override { return perform(transfer); }
  bool rang(std::uint32_t timer) override { return perform(timer); }
  std::uint32_t file(Entry entry);
  bool perform(std::uint32_t number);

  Network* network_;
  Task settle_;
  Task after_instant_;
  Duration now_{};
  double seconds_ = 0;
  bool stopped_ = false;
  std::vector<Entry> entries_;
  std::vector<std::uint32_t> spare_;
  std::int64_t due_ = 0;
};

}  // namespace mpirewind
