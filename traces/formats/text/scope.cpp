#include "traces/formats/text/scope.hpp"

#include <algorithm>

#include "traces/error.hpp"
#include "traces/limits.hpp"
#include "traces/predefined.hpp"
#include "traces/quantity.hpp"
#include "traces/requests.hpp"
#include "traces/text.hpp"

namespace mpirewind::text_format {

Object made_object(const Semantics& meaning) {
  return meaning.action == Action::get_parent ? Object::communicator : meaning.makes;
}

Object handle_object(const Semantics& meaning) {
  switch (meaning.action) {
    case Action::bridge_comms: return Object::communicator;
    case Action::cancel:
    case Action::mark_ready: return Object::request;
    case Action::local: return Object::datatype;
    default: return meaning.frees;
  }
}

bool makes_handle(const Semantics& meaning) {
  return made_object(meaning) != Object::none || meaning.action == Action::matched_probe;
}

bool makes_request(const Semantics& meaning) {
  return meaning.form == Form::immediate || meaning.form == Form::persistent;
}

bool takes_requests(const Semantics& meaning) {
  return meaning.action == Action::start || meaning.action == Action::complete || meaning.action == Action::inspect;
}

void Scope::enter(ThreadId thread) {
  thread_ = thread;
  process_ = (*trace_)[thread].process;
  const Process& entered = (*trace_)[process_];
  variables_.job = raw(entered.job);
  variables_.rank = raw(entered.rank);
  variables_.size = (*trace_)[entered.job].size;
}

void Scope::commit(const Reading& reading) {
  const Call& call = reading.event.call;
  const Semantics& meaning = semantics(call.function);
  ProcessScope& own = process();
  own.clock = std::max(own.clock, reading.event.timing.end());
  own.last_thread = thread_;
  note_peers(call);
  if (call.outcome != Outcome::returned) return;

  if (call.made != Handle::none) {
    Held made{.object = made_object(meaning), .membership = membership_made(call), .name = reading.made_name};
    if (reading.own_rank) made.membership.rank = reading.own_rank;
    own.handles.hold(call.made, std::move(made));
  }
  note_requests(call);
  if (meaning.action == Action::matched_receive) own.handles.release(call.handle, Object::none);
  if (meaning.frees != Object::none) {
    own.handles.release(range_of(meaning.frees) == Object::communicator ? call.comm : call.handle, meaning.frees);
  }
  if (call.request != Handle::none) {
    const bool persistent = meaning.form == Form::persistent;
    own.handles.hold(call.request, {Object::request, {}, call.receive, persistent, !persistent, reading.request_name});
  }
}

void Scope::note_requests(const Call& call) {
  const Semantics& meaning = semantics(call.function);
  HeldHandles& held = process().handles;
  if (meaning.action == Action::start) {
    for (const std::int64_t request : trace_->lists[call.items]) held.activate(as<Handle>(request));
  } else if (meaning.action == Action::complete) {
    for_each_completed(*trace_, call, [&](Handle request) { held.complete(request); });
  }
}

void Scope::note_peers(const Call& call) {
  const Action action = semantics(call.function).action;
  if (call.value <= 0) return;
  if (action == Action::spawn) last_job_ = std::max(last_job_, call.value);
  if (action == Action::accept || action == Action::connect || action == Action::join) {
    links_.try_emplace({call.text, link_counts_[link_end(call)]++}, call.value);
  }
}

Membership Scope::membership(Handle comm) const {
  if (comm == Handle::world) return {variables_.rank, variables_.size};
  if (comm == Handle::self) return {0, 1};
  const Held* const held = handles().find(comm, Object::communicator);
  return held != nullptr ? held->membership : Membership{variables_.rank};
}

Membership Scope::membership_made(const Call& call) const {
  const Membership parent = membership(call.comm);
  const List& items = trace_->lists[call.items];
  switch (semantics(call.function).action) {
    case Action::derive_comm:
    case Action::group_comm: {
      if (items.empty()) return parent;
      const auto own = std::ranges::find(items, parent.rank.value_or(-1));
      const bool is_inter = parent.inter || call.results != ListId::none;
      return {own == items.end() ? std::nullopt : std::optional(own - items.begin()), std::ssize(items), {}, is_inter};
    }
    case Action::merge_comm:
      if (call.value == 0) return {parent.rank};
      return parent.rank && parent.remote_size ? Membership{*parent.rank + *parent.remote_size} : Membership{};
    case Action::get_parent:
      // With two jobs, the parents are taken to be all of the first.
      return {variables_.rank, variables_.size,
              trace_->jobs.size() == 2 ? std::optional<std::int64_t>(trace_->jobs[0].size) : std::nullopt, true};
    case Action::join: return {0, 1, 1, true};
    case Action::collective: return parent;
    default: return {parent.rank, parent.size, {}, true};
  }
}

Duration Scope::next_start() const {
  const ProcessScope& own = processes_[index(process_)];
  return own.clock + Duration(own.last_thread == ThreadId::none || own.last_thread == thread_ ? 0 : 1);
}

std::int64_t Scope::next_job() const { return last_job_ < std::ssize(trace_->jobs) - 1 ? last_job_ + 1 : -1; }

Scope::LinkEnd Scope::link_end(const Call& call) const {
  const Action action = semantics(call.function).action;
  return {call.text, action, action == Action::join ? process_ : ProcessId::none};
}

std::int64_t Scope::next_link(const Call& call) const {
  const auto count = link_counts_.find(link_end(call));
  const auto link = links_.find({call.text, count == link_counts_.end() ? 0 : count->second});
  return link == links_.end() ? std::ssize(links_) + 1 : link->second;
}

void Scope::declare_type(const std::string& name, TypeId type) {
  if (!types_.emplace(lower_case(name), type).second)
    throw InputError("the type " + in_quotes(name) + " already exists");
}

TypeId Scope::type_named(std::string_view name) {
  const std::string key = lower_case(name);
  if (const auto found = types_.find(key); found != types_.end()) return found->second;
  if (key == "none") return TypeId::none;
  if (key == "null" || key == "mpi_datatype_null") return TypeId::null;
  if (key == "unknown") return TypeId::unknown;
  if (const auto type = key == "untyped" ? untyped_bytes() : predefined_type(key)) {
    return types_[key] = trace_->types.intern(*type);
  }
  std::vector<std::string_view> known = predefined_type_names();
  for (const auto& declared : types_) known.emplace_back(declared.first);
  throw InputError("unknown type " + in_quotes(name) +
                   did_you_mean(key.starts_with("mpi_") ? key.substr(4) : key, known));
}

void Scope::declare_frame(const std::string& site, Frame frame) { sites_[site].push_back(std::move(frame)); }

Stack Scope::stack_named(std::string_view name) const {
  if (const auto found = sites_.find(name); found != sites_.end()) return found->second;
  const std::vector<std::string_view> parts = split(name, ':');
  const auto line = parts.size() > 1 ? parse_integer(parts[1]) : std::nullopt;
  if (!line || *line < 0 || *line > UINT32_MAX) {
    throw InputError("the site " + in_quotes(name) + " is neither FILE:LINE nor declared by a frame line");
  }
  const std::size_t function_at = name.find(':', name.find(':') + 1);
  return {{.function = function_at == std::string_view::npos ? "" : std::string(name.substr(function_at + 1)),
           .file = std::string(parts[0]),
           .line = static_cast<std::uint32_t>(*line)}};
}

ListId Scope::intern(const List& list) {
  const std::size_t before = trace_->lists.size();
  const ListId id = trace_->lists.intern(list);
  // A list that is longer than any job is wide counts each time, as reading it again and again would take minutes.
  if (trace_->lists.size() > before || list.size() > trace_limits::processes.most)
    trace_limits::text_entries.check(list_entries_ += list.size());
  return id;
}

}  // namespace mpirewind::text_format
