#include "traces/log/alignment.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <unordered_map>

#include "traces/log/lineage.hpp"
#include "traces/log/outcomes.hpp"
#include "traces/merged_events.hpp"

namespace mpirewind {
namespace {

// What all the members of one communicator have dropped.
struct Dropped {
  std::uint64_t collectives = 0;                             // by the member that has dropped most
  std::unordered_map<std::uint64_t, std::int64_t> balances;  // as in Traffic, summed
  std::map<std::int64_t, std::int64_t> members;              // the world rank of each rank that still knows it
  std::int32_t serial = 0;
};

using DroppedByComm = std::map<std::pair<JobId, std::uint64_t>, Dropped>;

bool is_over(const Call& call) { return call.outcome == Outcome::returned; }

void note_members(const Trace& trace, ProcessId process, Lineage lineage, DroppedByComm& dropped) {
  const Process& owner = trace[process];
  for (MergedEvents events(trace, process); !events.done(); events.advance()) {
    const Call& call = trace[events.current().thread].events.call(events.current().position);
    if (!makes_comm_handle(call)) continue;
    const Lineage::Comm& made = lineage.add(call);
    if (made.name != Traffic::uncounted) dropped[{owner.job, made.name}].members[made.rank] = raw(owner.rank);
  }
}

class CallFilter {
 public:
  CallFilter(Trace& trace, ProcessId process, Lineage lineage, DroppedByComm& dropped)
      : trace_(trace), process_(process), lineage_(std::move(lineage)), dropped_(dropped), outcomes_(trace, process) {}

  void run() {
    const std::vector<ThreadId>& threads = trace_[process_].threads;
    std::vector<Sequence> kept(threads.size());
    for (MergedEvents events(trace_, process_); !events.done(); events.advance()) {
      Event event = trace_[events.current()];
      if (keeps(events.current(), event.call)) kept[events.thread_number()].append(event);
    }
    for (std::size_t number = 0; number < threads.size(); ++number) {
      kept[number].seal();
      trace_.threads[index(threads[number])].events = std::move(kept[number]);
    }
  }

 private:
  Dropped& dropped_on(const Lineage::Comm& comm) { return dropped_[{trace_[process_].job, comm.name}]; }
  bool is_usable(Handle comm) {
    return raw(comm) < 0 || (lineage_.find(comm) != nullptr && !lost_comms_.contains(comm));
  }

  bool keeps(EventRef event, Call& call) {
    const Semantics& meaning = semantics(call.function);
    if (makes_comm_handle(call)) return keeps_maker(call);
    const bool usable = is_usable(call.comm);
    const bool kept = usable && keeps_on_usable_comm(event, call);
    if (raw(call.request) >= 0) note_request(call.request, kept);
    if (meaning.action == Action::matched_probe && raw(call.made) >= 0) note_request(call.made, kept);
    if (meaning.action == Action::acquire) objects_.emplace(meaning.makes, call.made);
    if (kept || is_over(call) || (call.outcome == Outcome::empty && usable)) return kept;
    // The process is still there, so the report can say where, but not what it waits for.
    if (raw(call.comm) >= 0) call.comm = Handle::unknown;
    return true;
  }

  void note_request(Handle request, bool kept) {
    if (kept) {
      requests_.insert(request);
    } else {
      requests_.erase(request);
    }
  }

  bool keeps_on_usable_comm(EventRef event, Call& call) {
    const Semantics& meaning = semantics(call.function);
    if (meaning.form == Form::persistent) {
      if (meaning.action == Action::collective) call.value = -std::abs(call.value);
      persistent_[call.request] = call;
      return true;
    }
    switch (meaning.action) {
      case Action::start: return keeps_start(event, call);
      case Action::complete:
      case Action::inspect: return keeps_completion(call);
      case Action::mark_ready: return requests_.contains(call.handle) && !dropped_rounds_.contains(call.handle);
      case Action::cancel:
      case Action::matched_receive: return raw(call.handle) < 0 || requests_.contains(call.handle);
      case Action::release:
        if (raw(call.handle) < 0) return true;
        return meaning.frees == Object::request ? requests_.contains(call.handle)
                                                : objects_.erase({meaning.frees, call.handle}) > 0;
      case Action::probe: return !is_over(call) || !owes(call, call.status.source, call.status.tag, -1, false);
      case Action::spawn:
      case Action::accept:
      case Action::connect: return false;
      default: return keeps_traffic(call, outcomes_.of(event, call.request, call.status));
    }
  }

  // Whether the partner of this send (+1) or receive (-1) was dropped. If it `settles`, that debt is then paid.
  bool owes(const Call& call, Rank peer, Tag tag, int direction, bool settles = true) {
    const Lineage::Comm* comm = lineage_.find(call.comm);
    if (raw(peer) < 0 || tag == Tag::any || comm == nullptr || comm->name == Traffic::uncounted) return false;
    const auto own = as<Rank>(comm->rank);
    auto& balances = dropped_on(*comm).balances;
    const auto balance = balances.find(direction > 0 ? channel_of(own, peer, tag) : channel_of(peer, own, tag));
    if (balance == balances.end() || balance->second * direction >= 0) return false;
    if (settles) balance->second += direction;
    return true;
  }

  bool keeps_traffic(Call& call, const Completion& outcome) {
    const Counted counted = what_counts(semantics(call.function));
    if (counted == Counted::nothing || outcome.cancelled || call.outcome == Outcome::empty) return true;
    if (counted == Counted::collective) return keeps_collective(call.comm);
    const bool wildcard = outcome.status.source != Rank::none;
    const bool loses_send = owes(call, call.send.peer, call.send.tag, +1);
    const bool loses_receive = owes(call, wildcard ? outcome.status.source : call.receive.peer,
                                    wildcard ? outcome.status.tag : call.receive.tag, -1);
    if (semantics(call.function).action != Action::send_receive || loses_send == loses_receive)
      return !loses_send && !loses_receive;
    (loses_send ? call.send : call.receive).peer = Rank::null;
    if (loses_receive) call.status = {};
    return true;
  }

  bool keeps_collective(Handle handle) {
    Lineage::Comm* comm = lineage_.find(handle);
    return comm == nullptr || comm->name == Traffic::uncounted || comm->collectives++ >= dropped_on(*comm).collectives;
  }

  bool keeps_start(EventRef event, Call& call) {
    List started;
    for (const std::int64_t number : trace_.lists[call.items]) {
      const auto request = as<Handle>(number);
      if (!requests_.contains(request)) continue;
      Call made = persistent_[request];
      dropped_rounds_.insert(request);
      if (!keeps_traffic(made, outcomes_.of(event, request))) continue;
      dropped_rounds_.erase(request);
      started.push_back(number);
    }
    call.items = trace_.lists.intern(started);
    return !started.empty();
  }

  bool keeps_completion(Call& call) {
    const auto is_lost = [&](std::int64_t request) { return request >= 0 && !requests_.contains(as<Handle>(request)); };
    if (std::ranges::none_of(trace_.lists[call.items], is_lost)) return true;
    List requests = trace_.lists[call.items];
    std::vector<Completion> done = trace_.completions(call);
    const bool lists_all = semantics(call.function).quantifier != Quantifier::all && is_over(call);
    std::erase_if(done, [&](const Completion& one) {
      return one.position >= requests.size() || is_lost(requests[one.position]);
    });
    std::ranges::replace_if(requests, is_lost, raw(Handle::null));
    call.items = trace_.lists.intern(requests);
    call.results = trace_.intern(done);
    return lists_all ? !done.empty() : std::ranges::any_of(requests, [](std::int64_t request) { return request >= 0; });
  }

  bool keeps_maker(Call& call) {
    const Counted counted = what_counts(semantics(call.function));
    const bool intact = !lineage_.inherits(call) && counted == Counted::collective && is_usable(call.comm) &&
                        keeps_collective(call.comm);
    const Lineage::Comm& made = lineage_.add(call);
    lost_comms_.erase(call.made);
    if (intact) return true;
    if (raw(call.request) >= 0) note_request(call.request, false);
    const Dropped& dropped = dropped_on(made);
    if (made.name == Traffic::uncounted || std::ssize(dropped.members) != made.size) {
      lost_comms_.insert(call.made);
      return false;
    }
    List members;
    for (const auto& [rank, world_rank] : dropped.members) members.push_back(world_rank);
    call = {.function = Function::Comm_create_group,
            .site = call.site,
            .comm = Handle::world,
            .made = call.made,
            .items = trace_.lists.intern(members),
            .send = {.tag = as<Tag>(dropped.serial)}};
    return true;
  }

  Trace& trace_;
  ProcessId process_;
  Lineage lineage_;
  DroppedByComm& dropped_;
  Outcomes outcomes_;
  std::set<Handle> lost_comms_;
  std::set<Handle> requests_;  // whose latest maker is kept; likewise matched messages
  std::map<Handle, Call> persistent_;
  std::set<Handle> dropped_rounds_;  // the persistent requests whose latest start is not kept
  std::set<std::pair<Object, Handle>> objects_;
};

}  // namespace

void align_recent_calls(Trace& trace, const std::map<ProcessId, EarlierTraffic>& earlier) {
  DroppedByComm dropped;
  for (const auto& [process, comms] : earlier) {
    for (const auto& [handle, traffic] : comms) {
      Dropped& sum = dropped[{trace[process].job, traffic.name}];
      sum.collectives = std::max(sum.collectives, traffic.collectives);
      for (const auto& [channel, balance] : traffic.balances) sum.balances[channel] += balance % INT32_MAX;
    }
  }
  const auto lineage_of = [&](ProcessId process) {
    const auto found = earlier.find(process);
    return Lineage(trace, process, found != earlier.end() ? &found->second : nullptr);
  };
  for (std::size_t number = 0; number < trace.processes.size(); ++number) {
    note_members(trace, as<ProcessId>(number), lineage_of(as<ProcessId>(number)), dropped);
  }
  constexpr std::int32_t portable_tags = 32768;
  std::int32_t serial = 0;
  for (auto& [comm, sum] : dropped) sum.serial = serial++ % portable_tags;
  for (std::size_t number = 0; number < trace.processes.size(); ++number) {
    const auto process = as<ProcessId>(number);
    CallFilter(trace, process, lineage_of(process), dropped).run();
  }
  for (Job& job : trace.jobs) job.spawned = false;
}

}  // namespace mpirewind
