// What happens when a thread sees a result that differs from the recorded one: the run's fidelity drops, and the
// arguments that follow that result take the new value.
#include <algorithm>

#include "sim/mpi/machine.hpp"

namespace mpirewind {

void Machine::see_result(const Step& step, const Operation& operation) {
  const bool receives = operation.role == Role::receive || operation.role == Role::probe;
  const Result* result = program_->result(step.event);
  if (receives ? !operation.matched : result == nullptr || step.meaning.action != Action::complete) return;
  Status actual{operation.source, operation.tag, operation.recorded_size};
  if (operation.role == Role::send) {
    const Communicator& comm = (*this)[operation.comm];
    actual.source = comm.rank_of(directory_->member_of(operation.comm, operation.peer, 0).value_or(0));
  } else if (!receives) {
    return;
  }

  if (operation.wildcard) {
    const Resolution recorded = program_->resolution(operation.origin, operation.part);
    if (recorded.status && (recorded.status->source != actual.source || recorded.status->tag != actual.tag)) {
      // With several statuses at once, no binding says which of the replies follows which.
      const bool replies =
          result == nullptr && recorded.status_seen && program_->answers(step.event, recorded.status->source);
      lower_fidelity(replies ? Fidelity::guessed : Fidelity::changed);
    }
  }
  if (result == nullptr || matches_as_recorded_) return;

  ThreadState& state = threads_[index(step.event.thread)];
  const bool differs = actual.source != result->recorded.source || actual.tag != result->recorded.tag;
  if (differs && program_->deals_work(step.event)) lower_fidelity(Fidelity::guessed);
  if (differs && !program_->knows_sequel(step.event, actual)) {
    lower_fidelity(Fidelity::guessed);
    state.phase = Phase::astray;
  }
  if (actual != result->recorded && result->last_use > step.event.position) {
    state.changed_results.push_back({step.event.position, result->last_use, actual});
  }
}

// An any form returned another request than in the recording. The two change handles, so that the rest of the trace,
// which goes on with the one and lets go of the other, still names live requests.
void Machine::trade_requests(const Step& step, Handle recorded, Handle picked) {
  ProcessState& process = state_of(step.process);
  RequestSlot* one = process.requests.find(recorded);
  RequestSlot* other = process.requests.find(picked);
  matches_as_recorded_ = false;
  lower_fidelity(Fidelity::changed);
  const auto is_message = [this](const RequestSlot* slot) {
    if (slot == nullptr || slot->operation == OperationId::none || slot->persistent) return false;
    return operations_[slot->operation].role == Role::send || operations_[slot->operation].role == Role::receive;
  };
  // A program does not treat a finished send as it treats a finished receive.
  if (is_message(one) && is_message(other) && operations_[one->operation].role == operations_[other->operation].role) {
    std::swap(*one, *other);
    return;
  }
  lower_fidelity(Fidelity::guessed);
  threads_[index(step.event.thread)].phase = Phase::astray;
}

void Machine::apply_changed_results(EventRef event, Call& call) {
  std::vector<ChangedResult>& changed_results = threads_[index(event.thread)].changed_results;
  std::erase_if(changed_results, [&](const ChangedResult& changed) { return changed.last_use < event.position; });
  for (const Binding& binding : program_->bindings(event)) {
    const auto changed = std::find_if(changed_results.begin(), changed_results.end(),
                                      [&](const ChangedResult& known) { return known.result == binding.result; });
    if (changed == changed_results.end()) continue;
    using enum Binding::Argument;
    const Status& actual = changed->actual;
    Side& side = binding.argument < receive_peer ? call.send : call.receive;
    const std::int32_t value = binding.field == Binding::Field::source ? raw(actual.source) : raw(actual.tag);
    if (binding.argument == send_peer || binding.argument == receive_peer) {
      side.peer = as<Rank>(value);
    } else if (binding.argument == send_tag || binding.argument == receive_tag) {
      side.tag = as<Tag>(value);
    } else if (const Bytes element = program_->trace().types[side.type].size; element > Bytes{}) {
      side.count = static_cast<std::int64_t>((actual.size.count + element.count - 1) / element.count);
    }
  }
}

}  // namespace mpirewind
