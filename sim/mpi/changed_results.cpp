#include "sim/mpi/changed_results.hpp"

#include <algorithm>

#include "sim/program/hash.hpp"

namespace mpirewind::mpi {

void ChangedResults::note_status(const Step& step, const Operation& operation, State& state) {
  const Program& program = *state.program;
  const bool receives = operation.role == Role::receive || operation.role == Role::probe;
  const std::optional<Handler> handler = program.select(step.event).handler;
  if (receives ? !operation.matched : !handler || step.meaning.action != Action::complete) return;
  Status actual{operation.source, operation.tag, operation.recorded_size};
  if (operation.role == Role::send) {
    const std::uint32_t receiver = state.comms.member_of(operation.comm, operation.peer).value_or(0);
    actual.source = state.comms[operation.comm].rank_of(receiver);
  } else if (!receives) {
    return;
  }

  if (operation.wildcard) {
    const RequestOutcome recorded = program.outcome(operation.origin, operation.part);
    if (recorded.status && (recorded.status->source != actual.source || recorded.status->tag != actual.tag)) {
      // With several statuses at once, no binding says which of the replies follows which.
      const bool replies =
          !handler && recorded.status_seen && program.may_reply_to(step.event, recorded.status->source);
      state.anomalies.lower_fidelity(replies ? Fidelity::guessed : Fidelity::changed);
    }
  }
  if (!handler || state.anomalies.matches_as_recorded()) return;

  const bool differs = actual.source != handler->taken.source || actual.tag != handler->taken.tag;
  if (differs && handler->assigns_work) state.anomalies.lower_fidelity(Fidelity::guessed);
  if (differs && !program.knows_handler(step.event, actual)) state.leave_trace(step.event.thread);
  if (actual != handler->taken && handler->last_use > step.event.position)
    by_thread_[step.event.thread].push_back({step.event.position, handler->last_use, actual});
}

void ChangedResults::rebind(EventRef event, Call& call, const Program& program) {
  const auto entry = by_thread_.find(event.thread);
  if (entry == by_thread_.end()) return;
  std::vector<Changed>& results = entry->second;
  std::erase_if(results, [&](const Changed& changed) { return changed.last_use < event.position; });
  for (const Binding& binding : program.bindings(event)) {
    const auto changed = std::ranges::find(results, binding.select, &Changed::result);
    if (changed == results.end()) continue;
    using enum Binding::Argument;
    const Status& actual = changed->actual;
    Side& side = binding.argument < receive_peer ? call.send : call.receive;
    const std::int32_t value = binding.field == Binding::Field::source ? raw(actual.source) : raw(actual.tag);
    if (binding.argument == send_peer || binding.argument == receive_peer) {
      side.peer = as<Rank>(value);
    } else if (binding.argument == send_tag || binding.argument == receive_tag) {
      side.tag = as<Tag>(value);
    } else if (const Bytes element = program.trace().types[side.type].size; element > Bytes{}) {
      side.count = static_cast<std::int64_t>((actual.size.count + element.count - 1) / element.count);
    }
  }
  if (results.empty()) by_thread_.erase(entry);
}

std::uint64_t ChangedResults::fingerprint(const Threads& threads) const {
  std::uint64_t sum = 0;
  for (const auto& [thread, results] : by_thread_) {
    for (const auto& [result, last_use, actual] : results) {
      if (last_use >= threads[thread].position)
        sum += hash_of(thread, result, actual.source, actual.tag, actual.size.count);
    }
  }
  return sum;
}

}  // namespace mpirewind::mpi
