#include <fmt/format.h>

#include <algorithm>

#include "traces/describe.hpp"
#include "traces/predefined.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

// Arguments between commas. Empty ones are left out.
class Phrase {
 public:
  Phrase& operator<<(const std::string& part) {
    if (!part.empty()) text_ += (text_.empty() ? "" : ", ") + part;
    return *this;
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

std::string labelled(std::string_view label, const std::string& value) {
  return value.empty() || value == "?" ? "" : std::string(label) + value;
}

std::string number_text(std::int64_t number) { return std::to_string(number); }

// A group may hold a process that has no rank in the call's communicator.
std::string member_text(std::int64_t rank) {
  return rank == raw(Rank::none) ? "an outsider" : describe(as<Rank>(rank));
}

std::string abridged(const List& list, std::string (*text_of)(std::int64_t) = member_text) {
  constexpr std::size_t shown = 8;
  Phrase entries;
  for (std::size_t at = 0; at < std::min(list.size(), shown); ++at) entries << text_of(list[at]);
  if (list.size() > shown) entries << format_count(list.size() - shown) + " more";
  return list.empty() ? "" : "[" + entries.text() + "]";
}

// What is wrong with a count or a type is shown in place of the size.
std::string amount_of(const Trace& trace, const Side& side) {
  if (side.type == TypeId::none && side.types == ListId::none) return "";
  const List& counts = trace.lists[side.counts];
  const List& types = trace.lists[side.types];
  const std::size_t members = std::max({counts.size(), types.size(), std::size_t{1}});
  Bytes total;
  for (std::size_t member = 0; member < members; ++member) {
    const std::int64_t count = member < counts.size() ? counts[member] : side.count;
    const TypeId type = member < types.size() ? as<TypeId>(types[member]) : side.type;
    if (count < 0) return fmt::format("count={}", count);
    if (type == TypeId::null || type == TypeId::unknown)
      return fmt::format("count={}, {}", count, trace.types[type].name);
    if (count == unknown_room && trace.types[type] == untyped_bytes()) return "";
    total += trace.types[type].size * static_cast<std::uint64_t>(count);
  }
  return format_bytes(total) + (counts.empty() ? "" : " in all");
}

std::string object_name(std::string_view kind, std::string_view constant, Handle handle) {
  if (handle == Handle::none) return "";
  if (handle == Handle::null) return fmt::format("MPI_{}_NULL", constant);
  return handle == Handle::unknown ? fmt::format("an invalid {}", kind) : fmt::format("{} {}", kind, raw(handle));
}

std::string comm_name(Handle comm) {
  if (comm == Handle::world) return "MPI_COMM_WORLD";
  return comm == Handle::self ? "MPI_COMM_SELF" : object_name("communicator", "COMM", comm);
}

std::string object_name(Object object, Handle handle) {
  switch (object) {
    case Object::communicator: return comm_name(handle);
    case Object::window: return object_name("window", "WIN", handle);
    case Object::file: return object_name("file", "FILE", handle);
    case Object::request: return object_name("request", "REQUEST", handle);
    case Object::datatype: return object_name("datatype", "DATATYPE", handle);
    case Object::group: return object_name("group", "GROUP", handle);
    case Object::port: return object_name("port", "PORT", handle);
    case Object::op: return object_name("operation", "OP", handle);
    case Object::none: break;
  }
  return object_name("message", "MESSAGE", handle);
}

std::string requests_of(const Trace& trace, const Call& call) {
  const List& requests = trace.lists[call.items];
  return requests.size() == 1 ? object_name(Object::request, as<Handle>(requests[0]))
                              : format_count(requests.size(), "request");
}

void add_message(Phrase& phrase, const Trace& trace, const Side& side, std::string_view peer) {
  phrase << amount_of(trace, side) << labelled(peer, describe(side.peer)) << labelled("tag=", describe(side.tag));
}

void add_collective(Phrase& phrase, const Trace& trace, const Call& call) {
  const std::string sent = amount_of(trace, call.send);
  const std::string received = amount_of(trace, call.receive);
  if (sent.empty() || received.empty() || sent == received) {
    phrase << (sent.empty() ? received : sent);
  } else {
    phrase << "send " + sent << "receive " + received;
  }
  phrase << (call.reduction == Reduction::none ? "" : describe(call.reduction));
}

std::string commands_of(const std::string& text) {
  const std::vector<std::string_view> commands = split(text, '\n');
  if (commands.empty()) return "";
  return commands.size() == 1 ? in_quotes(commands[0]) : format_count(commands.size(), "command");
}

std::string memory_of(const Call& call) {
  if (call.base == Address::automatic) return "MPI_BUFFER_AUTOMATIC";
  return call.value < 0 ? fmt::format("size={}", call.value) : format_bytes({static_cast<std::uint64_t>(call.value)});
}

void add_variant(Phrase& phrase, const Trace& trace, const Call& call) {
  switch (semantics(call.function).variant) {
    case Variant::flush:
      if (call.send.peer != Rank::any) phrase << labelled("target=", describe(call.send.peer));
      break;
    case Variant::given_memory:
      if (call.base != Address::unknown) phrase << memory_of(call);
      break;
    case Variant::given_group:
      phrase << (call.empty_group ? "MPI_GROUP_EMPTY" : labelled("group=", abridged(trace.lists[call.send.peers])));
      break;
    case Variant::given_edges:
      phrase << labelled("sources=", abridged(trace.lists[call.receive.peers]))
             << labelled("destinations=", abridged(trace.lists[call.send.peers]));
      break;
    case Variant::from_groups: phrase << in_quotes(trace.texts[call.text]); break;
    case Variant::tag_bound: phrase << "MPI_TAG_UB"; break;
    default: break;
  }
  phrase << describe(call.assertions);
}

void add_arguments(Phrase& phrase, const Trace& trace, const Call& call) {
  const Semantics& meaning = semantics(call.function);
  switch (meaning.action) {
    case Action::abort: phrase << fmt::format("code={}", call.value); break;
    case Action::attach_buffer: phrase << memory_of(call); break;
    case Action::start:
    case Action::complete:
    case Action::inspect: phrase << requests_of(trace, call); break;
    case Action::mark_ready:
      phrase << labelled("partition=", abridged(trace.lists[call.items], number_text));
      [[fallthrough]];
    case Action::cancel: phrase << object_name(Object::request, call.handle); break;
    case Action::release: phrase << object_name(meaning.frees, call.handle); break;
    case Action::matched_receive:
      phrase << amount_of(trace, call.receive) << object_name(Object::none, call.handle);
      break;
    case Action::collective: add_collective(phrase, trace, call); break;
    case Action::bridge_comms: add_message(phrase, trace, call.send, "remote_leader="); break;
    case Action::spawn:
      phrase << commands_of(trace.texts[call.text])
             << labelled("maxprocs=", abridged(trace.lists[call.items], number_text));
      break;
    case Action::window_post:
    case Action::window_start: phrase << labelled("group=", abridged(trace.lists[call.items])); break;
    case Action::window_lock:
      phrase << (locks_exclusively(call) ? "MPI_LOCK_EXCLUSIVE" : "MPI_LOCK_SHARED");
      [[fallthrough]];
    case Action::window_unlock:
    case Action::window_access:
      if (call.send.peer != Rank::any) add_message(phrase, trace, call.send, "target=");
      if (call.displacement != no_displacement) phrase << fmt::format("disp={}", call.displacement);
      break;
    case Action::local: phrase << (call.text == TextId::none ? "" : in_quotes(trace.texts[call.text])); break;
    case Action::partitioned_send:
    case Action::partitioned_receive: phrase << fmt::format("partitions={}", call.value); [[fallthrough]];
    default: add_message(phrase, trace, call.send, "dest="); add_message(phrase, trace, call.receive, "source=");
  }
}

std::string status_text(const Status& status) {
  if (status == Status{}) return "";
  return fmt::format("source={}, tag={}, {}", describe(status.source), describe(status.tag), format_bytes(status.size));
}

void add_completions(Phrase& phrase, const Trace& trace, const Call& call) {
  constexpr std::size_t shown = 4;
  const List& requests = trace.lists[call.items];
  const std::vector<Completion> completions = trace.completions(call);
  for (const auto& [position, status, cancelled] : std::span(completions).first(std::min(completions.size(), shown))) {
    const std::string met = cancelled ? "cancelled" : status_text(status);
    phrase << (requests.size() == 1 ? met : fmt::format("index {}{}", position, met.empty() ? "" : " (" + met + ")"));
  }
  if (completions.size() > shown) phrase << format_count(completions.size() - shown) + " more";
}

}  // namespace

std::string describe(const Trace& trace, const Call& call) {
  Phrase phrase;
  if (call.base == Address::null) phrase << "NULL";
  add_arguments(phrase, trace, call);
  add_variant(phrase, trace, call);
  phrase << labelled(semantics(call.function).action == Action::bridge_comms ? "local_leader=" : "root=",
                     describe(call.root))
         << object_name(object_called_on(call.function),
                        semantics(call.function).variant == Variant::from_groups ? Handle::none : call.comm);
  const bool foreign = call.function == Function::Other && call.text != TextId::none;
  return fmt::format("{}({})", foreign ? trace.texts[call.text] : name_of(call.function), phrase.text());
}

std::string describe_result(const Trace& trace, const Call& call) {
  if (call.outcome == Outcome::unfinished) return "never returned";
  if (call.outcome == Outcome::empty) return "nothing yet";
  if (call.outcome == Outcome::rejected) return describe(call.error);
  const Semantics& meaning = semantics(call.function);
  Phrase phrase;
  phrase << object_name(meaning.action == Action::get_parent ? Object::communicator : meaning.makes, call.made);
  if (meaning.action == Action::derive_comm || meaning.action == Action::group_comm)
    phrase << labelled("members=", abridged(trace.lists[call.items]));
  if (meaning.variant == Variant::tag_bound && call.value > 0) phrase << std::to_string(call.value);
  if (meaning.action == Action::spawn && call.value > 0) phrase << fmt::format("job {}", call.value);
  if (meaning.action == Action::complete || meaning.action == Action::inspect) add_completions(phrase, trace, call);
  phrase << object_name(Object::request, call.request) << status_text(call.status);
  return phrase.text();
}

}  // namespace mpirewind
