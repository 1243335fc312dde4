#include "traces/unread_calls.hpp"

#include <string>
#include <utility>

namespace mpirewind {
namespace {

bool lacks_its_arguments(const Call& call, const Census& census) {
  const Semantics& meaning = semantics(call.function);
  if (meaning.action == Action::generalised)
    return call.value == 0 && !census.functions[index(Function::Grequest_complete)];
  if (meaning.action == Action::mark_ready) return call.handle == Handle::none;
  if (is_partitioned(meaning.action)) return call.send.peer == Rank::none && call.receive.peer == Rank::none;
  if (meaning.variant == Variant::from_groups) return call.comm == Handle::none;
  if (call.function == Function::Session_attach_buffer) return call.value == 0 && call.base == Address::unknown;
  if (meaning.action == Action::inspect)
    return call.items == ListId::none && call.function != Function::Request_get_status;
  return meaning.action == Action::collective && meaning.form == Form::persistent && call.value == 0;
}

}  // namespace

bool demote_unread_calls(Trace& trace) {
  bool may_have_one = false;
  for (std::size_t row = 0; row < function_count; ++row)
    may_have_one |= trace.census.functions[row] && lacks_its_arguments({.function = as<Function>(row)}, trace.census);
  bool has_changed = false;
  for (std::size_t thread = 0; may_have_one && thread < trace.threads.size(); ++thread) {
    Sequence& events = trace.threads[thread].events;
    bool has_one = false;
    events.visit_distinct([&](const Call& call, Position) { has_one |= lacks_its_arguments(call, trace.census); });
    if (!has_one) continue;
    Sequence demoted;
    for (Position position = 0; position < events.size(); ++position) {
      Event event = events.at(position);
      if (lacks_its_arguments(event.call, trace.census))
        event.call.text = trace.texts.intern(std::string(name_of(std::exchange(event.call.function, Function::Other))));
      demoted.append(event);
    }
    demoted.seal();
    events = std::move(demoted);
    has_changed = true;
  }
  return has_changed;
}

}  // namespace mpirewind
