#include "sim/program/cycles/links.hpp"

#include <algorithm>
#include "sim/run/run.hpp"
#include "sim/run/strategies/as_recorded.hpp"

namespace mpirewind {
namespace {

class LinkObserver : public Observer {
 public:
  explicit LinkObserver(std::span<const Loop> loops) : loops_(loops), links_(loops.size()) {}

  CycleLinks take() { return std::move(links_); }

  void matched(const Machine& machine, OperationId send, OperationId receive) override {
    link(machine[send].origin, machine[receive].origin);
  }

  // Each member of a collective is linked to the one that came first.
  void entered(const Machine& machine, EventRef event, const Call& call) override {
    const Semantics& meaning = semantics(call.function);
    if (meaning.pattern == Pattern::none || meaning.action == Action::group_comm) return;
    const ProcessId process = machine.program().process_of(event.thread);
    const CommId comm = machine.comm_of(process, call.comm);
    if (comm == CommId::none) return;
    const auto gathering = gatherings_.try_emplace({comm, ordinals_[{comm, process}]++}, Gathering{event}).first;
    link(gathering->second.first, event);
    if (++gathering->second.entered == machine[comm].members.size()) gatherings_.erase(gathering);
  }

 private:
  struct Gathering {
    EventRef first;
    std::size_t entered = 0;
  };

  const Loop* loop_at(EventRef event) const {
    const auto loop = std::ranges::upper_bound(loops_, event, {}, [](const Loop& one) {
      return EventRef{one.thread, one.end()};
    });
    return loop != loops_.end() && loop->holds(event) ? &*loop : nullptr;
  }

  void link(EventRef one, EventRef other) {
    const Loop* ours = loop_at(one);
    const Loop* theirs = loop_at(other);
    if (ours == nullptr || theirs == nullptr || ours == theirs) return;
    const auto add = [&](const Loop* from, const Loop* to, CycleLink met) {
      auto& known =
          links_[static_cast<std::size_t>(from - loops_.data())][static_cast<std::size_t>(to - loops_.data())];
      if (known.empty() || known.back() != met) known.push_back(met);
    };
    const auto our_cycle = static_cast<std::uint32_t>(ours->cycle_at(one.position));
    const auto their_cycle = static_cast<std::uint32_t>(theirs->cycle_at(other.position));
    add(ours, theirs, {our_cycle, their_cycle});
    add(theirs, ours, {their_cycle, our_cycle});
  }

  std::span<const Loop> loops_;
  CycleLinks links_;
  std::map<std::pair<CommId, ProcessId>, std::uint64_t> ordinals_;
  std::map<std::pair<CommId, std::uint64_t>, Gathering> gatherings_;
};

}  // namespace

CycleLinks find_links(const Trace& trace, std::span<const Loop> loops) {
  LinkObserver observer(loops);
  if (loops.size() > 1) {
    const Program program(trace);
    AsRecorded as_recorded;
    run({program, as_recorded, LibraryBehaviour::buffers_all(), {&observer}});
  }
  return observer.take();
}

}  // namespace mpirewind
