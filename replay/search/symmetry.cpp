#include "replay/search/symmetry.hpp"

#include <algorithm>

namespace mpirewind {
namespace {

bool asks_alike(const Call& one, const Call& other) {
  return one.function == other.function && one.comm == other.comm && one.receive == other.receive;
}

bool is_bound(const Program& program, EventRef event, Binding::Argument argument) {
  return std::ranges::any_of(program.bindings(event), [&](const Binding& one) {
    return one.argument == argument && one.select + 1 == event.position;
  });
}

// Whether the call after this probe receives the probed message into a buffer that is as good as the model's.
bool takes_probed(const Program& program, EventRef probe, EventRef model) {
  const EventRef taker{probe.thread, probe.position + 1};
  if (taker.position == program.length(probe.thread)) return false;
  const Call asked = program.call(probe);
  const Call call = program.call(taker);
  const Side usual = program.call({model.thread, model.position + 1}).receive;
  using enum Binding::Argument;
  const bool same_tag = asked.receive.tag == Tag::any
                            ? call.receive.tag == Tag::any || is_bound(program, taker, receive_tag)
                            : call.receive.tag == asked.receive.tag;
  return call.function == Function::Recv && call.comm == asked.comm && is_bound(program, taker, receive_peer) &&
         same_tag && call.receive.type == usual.type &&
         (call.receive.count == usual.count || is_bound(program, taker, receive_size));
}

// Blocking receives in a row, or pairs of a probe and its receive.
void add_following(const Program& program, SymmetricWildcards& wildcards) {
  const Call model = program.call(wildcards.first);
  const Position stride = semantics(model.function).action == Action::probe ? 2 : 1;
  const auto is_alike = [&](Position position) {
    const EventRef event{wildcards.first.thread, position};
    if (position >= program.length(event.thread) || !asks_alike(program.call(event), model)) return false;
    const std::optional<Handler> handler = program.select(event).handler;
    return program.bindings(event).empty() && (!handler || handler->last_use < position + stride) &&
           (stride == 1 || takes_probed(program, event, wildcards.first));
  };
  if (!is_alike(wildcards.last)) return;
  for (; is_alike(wildcards.last + stride); wildcards.last += stride) ++wildcards.count;
  wildcards.over_at = wildcards.last;
}

// Nonblocking receives that one call waits for, with no other receive posted that wants their messages.
void add_awaited(const Machine& machine, SymmetricWildcards& wildcards) {
  const Program& program = machine.program();
  const ThreadId thread = wildcards.first.thread;
  if (machine.phase(thread) != Phase::blocked || program.call(machine.cursor(thread)).function != Function::Waitall)
    return;
  const Operation& asking = machine[wildcards.posted.front()];
  const Call model = program.call(wildcards.first);
  std::vector<OperationId> alike;
  for (const MatchQueue::Entry& entry : machine.matching().posted_at(asking.owner).entries()) {
    const Operation& other = machine[entry.operation];
    if (other.comm != asking.comm || (other.tag != asking.tag && other.tag != Tag::any && asking.tag != Tag::any))
      continue;
    const RequestOutcome recorded = program.outcome(other.origin, other.part);
    const bool answered = recorded.status && recorded.status_seen &&
                          program.may_reply_to(machine.cursor(thread), recorded.status->source);
    if (other.waiter != thread || other.cancelling || answered || !asks_alike(program.call(other.origin), model))
      return;
    alike.push_back(entry.operation);
  }
  wildcards.last = machine[alike.back()].origin.position;
  wildcards.over_at = machine.cursor(thread).position;
  wildcards.count = alike.size();
  wildcards.posted = std::move(alike);
}

}  // namespace

bool SymmetricWildcards::contains(const Program& program, EventRef event) const {
  if (event.thread != first.thread || event.position < first.position || event.position > last) return false;
  return asks_alike(program.call(event), program.call(first));
}

SymmetricWildcards symmetric_wildcards_of(const Machine& machine, const Question& question) {
  if (question.freedom != Freedom::sender) return {};
  const EventRef event = question.event;
  SymmetricWildcards wildcards{event, event.position, event.position, 1, {question.asker}};
  const Program& program = machine.program();
  if (program.trace()[program.process_of(event.thread)].threads.size() > 1) return wildcards;
  const Function function = program.call(event).function;
  if (function == Function::Recv || function == Function::Probe) add_following(program, wildcards);
  if (function == Function::Irecv) add_awaited(machine, wildcards);
  return wildcards;
}

}  // namespace mpirewind
