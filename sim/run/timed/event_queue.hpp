// What is due in a timed run: each transfer and timer on the Network, with what to do when it comes.
#pragma once

#include <functional>
#include <vector>

#include "sim/run/timed/network.hpp"

namespace mpirewind {

class EventQueue final : private Network::Listener {
 public:
  using Task = std::function<void()>;

  explicit EventQueue(Network& network) : network_(&network) {}

  // Calls `settle` at the start and after each task, until it leaves nothing due. False if the network gave up first.
  bool run(Task settle);

  Duration now() const { return now_; }
  bool idle() const { return due_ == 0; }

  void transfer(Lane from, Lane to, Bytes size, Task task);
  // At once, if that time has come.
  void at(Duration time, Task task);
  // Likewise, but the run does not go on for its sake.
  void if_still_running_at(Duration time, Task task);

 private:
  struct Entry {
    Task task;
    Duration not_before{};
  };

  bool started() override;
  bool arrived(std::uint32_t transfer) override { return perform(transfer); }
  bool rang(std::uint32_t timer) override { return perform(timer); }
  std::uint32_t file(Entry entry);
  bool perform(std::uint32_t number);

  Network* network_;
  Task settle_;
  Duration now_{};
  std::vector<Entry> entries_;
  std::vector<std::uint32_t> spare_;
  std::int64_t due_ = 0;
};

}  // namespace mpirewind
