// Epochs belong to a process, so its threads must not open or close one while another uses it (MPI 4.1, sections 11.6.2
// and 12.5). A run in which they took turns does not show whether anything makes them.
#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "replay/analysis/rules/checks.hpp"
#include "traces/census.hpp"
#include "traces/place.hpp"

namespace mpirewind {
namespace {

enum class EpochRole : std::uint8_t { uses, changes };

std::optional<EpochRole> role_in_access_epoch(const Semantics& meaning) {
  if (meaning.variant == Variant::fence) return EpochRole::changes;
  if (meaning.variant == Variant::flush || meaning.action == Action::window_access) return EpochRole::uses;
  constexpr std::array changing{Action::window_lock, Action::window_unlock, Action::window_start,
                                Action::window_complete};
  return std::ranges::count(changing, meaning.action) > 0 ? std::optional(EpochRole::changes) : std::nullopt;
}

class EpochUsers {
 public:
  EpochUsers(const Trace& trace, ProcessId process) : trace_(trace), first_(trace[process].threads.front()) {}

  void follow(EventRef event, const Call& call) {
    const Semantics& meaning = semantics(call.function);
    if (meaning.makes == Object::window) windows_.erase(call.made);
    const std::optional<EpochRole> role = role_in_access_epoch(meaning);
    if (!role || call.outcome != Outcome::returned || call.send.peer == Rank::null) return;
    if (role == EpochRole::changes) changing_sites_[event.thread].insert(call.site);
    const Rank target = raw(call.send.peer) < 0 ? Rank::any : call.send.peer;
    std::map<Rank, Epoch>& epochs = windows_[call.comm];
    if (role == EpochRole::uses) return use(epochs, target, event);
    // What orders a thread's last use before this call orders its others too.
    std::map<ThreadId, EventRef> last_uses;
    const auto end = [&](const Epoch& epoch) {
      note(epoch.change, event);
      for (const auto& [thread, used] : epoch.uses) {
        EventRef& last = last_uses.try_emplace(thread, used).first->second;
        last = std::max(last, used);
      }
    };
    if (target == Rank::any) {
      for (const auto& [other, epoch] : std::exchange(epochs, {})) end(epoch);
    } else {
      for (const Rank overlapping : {target, Rank::any}) end(epochs[overlapping]);
    }
    for (const auto& [thread, used] : last_uses) note(used, event);
    epochs[target] = {event};
  }

  // The first thread starts and joins the others, so it is taken to hand over, unless it does their work too.
  std::vector<ThreadsTakeTurns> turns() {
    std::vector<ThreadsTakeTurns> found;
    for (const auto& [sites, pair] : pairs_) {
      const ThreadId one = pair.earlier.thread;
      const ThreadId other = pair.later.thread;
      if ((one != first_ && other != first_) || change_epochs_alike(one, other)) found.push_back(pair);
    }
    return found;
  }

 private:
  struct Epoch {
    EventRef change;                    // the latest
    std::map<ThreadId, EventRef> uses;  // the latest of each thread since
    std::set<ThreadId> users;           // since, also of a single target if this is for all
  };

  // What orders a thread's first use after the opening orders its others too.
  void use(std::map<Rank, Epoch>& epochs, Rank target, EventRef event) {
    for (const Rank overlapping : {target, Rank::any}) {
      Epoch& epoch = epochs[overlapping];
      if (epoch.users.insert(event.thread).second) note(epoch.change, event);
    }
    epochs[target].uses[event.thread] = event;
  }

  void note(EventRef earlier, EventRef later) {
    if (!exists(earlier) || earlier.thread == later.thread) return;
    const Call one = trace_.call(earlier);
    const Call other = trace_.call(later);
    // Two fences are collective calls that take turns.
    if (semantics(one.function).pattern == Pattern::none || semantics(other.function).pattern == Pattern::none)
      pairs_.try_emplace({site_key(one), site_key(other), earlier.thread == first_ || later.thread == first_},
                         ThreadsTakeTurns{earlier, later});
  }

  bool change_epochs_alike(ThreadId one, ThreadId other) {
    std::set<std::string> places;
    for (const SiteId site : changing_sites_[one]) places.insert(place_key("", trace_.sites[site]));
    return std::ranges::any_of(changing_sites_[other], [&](SiteId site) {
      return site != SiteId::none && places.contains(place_key("", trace_.sites[site]));
    });
  }

  const Trace& trace_;
  ThreadId first_;
  std::map<Handle, std::map<Rank, Epoch>> windows_;  // by target, with `any` for all of them
  std::map<ThreadId, std::set<SiteId>> changing_sites_;
  // The first at each two call sites, with the first thread and without.
  std::map<std::tuple<std::uint64_t, std::uint64_t, bool>, ThreadsTakeTurns> pairs_;
};

// The later call is made while the other thread stands before the earlier one. If the program keeps its threads apart,
// one of them never gets there.
ForcedRunPlan plan_to_overlap(const Trace& trace, const ThreadsTakeTurns& turns) {
  ForcePlan plan{{{Force::expect, turns.later}, {Force::follow_entry, turns.earlier, 0}}};
  if (turns.earlier.position > 0) {
    plan.steps.push_back({Force::expect, {turns.earlier.thread, turns.earlier.position - 1}});
    plan.steps.front() = {Force::follow, turns.later, 2};
  }
  return {.text = force_plan_text(plan, trace),
          .steps = plan.steps.size(),
          .decisive_steps = {0, 1},
          .kind = Kind::thread_conflict,
          .may_be_barred = true};
}

}  // namespace

void diagnose_epoch_turns(const Program& program, Assessment& assessment) {
  const Trace& trace = program.trace();
  if (!calls_any(trace, [](const Semantics& meaning) { return meaning.makes == Object::window; })) return;
  std::set<std::set<std::string>> told;
  for (std::size_t number = 0; number < trace.processes.size(); ++number) {
    const auto process = as<ProcessId>(number);
    if (trace[process].threads.size() == 1) continue;
    EpochUsers users(trace, process);
    for_each_call_of(trace, process, [&](EventRef event, const Call& call) { users.follow(event, call); });
    for (const ThreadsTakeTurns& turns : users.turns()) {
      if (!told.insert({place_key(trace, turns.earlier), place_key(trace, turns.later)}).second) continue;
      Diagnosis conflict = possible_conflict(program, turns);
      conflict.plan = plan_to_overlap(trace, turns);
      conflict.story = {program, {{.choice = {.event = turns.earlier}, .is_late = true}}};
      assessment.add(std::move(conflict));
    }
  }
}

}  // namespace mpirewind
