#include "sim/program/cycles/lifetimes.hpp"

#include "sim/program/cycles/handles.hpp"

namespace mpirewind {
namespace {

class LifetimeFinder {
 public:
  explicit LifetimeFinder(const Trace& trace) : trace_(trace) {}

  std::vector<Lifetime> find(ProcessId process, const CallWatcher& watch) && {
    for_each_call_of(trace_, process, [&](EventRef event, const Call& call) {
      note_uses(event, call);
      note_changes(event, call);
      if (watch) watch(event, passed_, made_, request_);
    });
    return std::move(lifetimes_);
  }

 private:
  void note_uses(EventRef event, const Call& call) {
    passed_.clear();
    const bool uses = semantics(call.function).action != Action::release;
    for_each_handle_passed(trace_, call, [&](HandleRange range, Handle handle) {
      const HeldObjects::Entry* entry = table_.find(range, handle);
      const LifetimeId id = entry != nullptr ? as<LifetimeId>(entry->mark) : LifetimeId::none;
      passed_.push_back(id);
      if (id == LifetimeId::none || !uses) return;
      Lifetime& used = lifetimes_[index(id)];
      used.last_use = event;
      if (used.connection != LifetimeId::none) lifetimes_[index(used.connection)].last_use = event;
    });
  }

  void note_changes(EventRef event, const Call& call) {
    made_ = request_ = LifetimeId::none;
    const auto ended = [&](const HeldObjects::Entry& entry) { lifetimes_[entry.mark].released = event; };
    const auto begun = [&](HeldObjects::Entry& entry) {
      const bool is_request = entry.object == Object::request;
      const auto id = as<LifetimeId>(lifetimes_.size());
      entry.mark = raw(id);
      (is_request && !entry.given ? request_ : made_) = id;
      lifetimes_.push_back({entry.object, entry.given, event, {}, event, connection_of(call, id)});
    };
    table_.follow(trace_, event, call, ended, begun);
  }

  LifetimeId connection_of(const Call& call, LifetimeId made) const {
    if (connects(semantics(call.function).action)) return made;
    const LifetimeId parent = passed_.front();
    return parent == LifetimeId::none ? parent : lifetimes_[index(parent)].connection;
  }

  const Trace& trace_;
  HeldObjects table_;
  std::vector<Lifetime> lifetimes_;
  std::vector<LifetimeId> passed_;
  LifetimeId made_ = LifetimeId::none;
  LifetimeId request_ = LifetimeId::none;
};

}  // namespace

std::vector<Lifetime> lifetimes_of(const Trace& trace, ProcessId process, const CallWatcher& watch) {
  return LifetimeFinder(trace).find(process, watch);
}

}  // namespace mpirewind
