#include "traces/formats/text/keys.hpp"

#include <array>

#include "traces/error.hpp"
#include "traces/formats/text/scope.hpp"

namespace mpirewind::text_format {
namespace {

template <Action... Actions>
bool only(const Semantics& meaning) {
  return ((meaning.action == Actions) || ...);
}

template <Variant... Variants>
bool of_variant(const Semantics& meaning) {
  return ((meaning.variant == Variants) || ...);
}

bool always(const Semantics& /*meaning*/) { return true; }
bool moves_data(const Semantics& meaning) { return sends_data(meaning) || receives_data(meaning); }
bool is_data_collective(const Semantics& meaning) {
  return meaning.action == Action::collective && sends_data(meaning);
}
bool is_persistent_collective(const Semantics& meaning) {
  return meaning.action == Action::collective && meaning.form == Form::persistent;
}
bool has_neighbours(const Semantics& meaning) {
  return is_neighbourhood(meaning.pattern) || meaning.variant == Variant::given_edges;
}
bool has_destination(const Semantics& meaning) {
  using enum Action;
  return only<send, partitioned_send, send_receive, window_lock, window_unlock, window_access, bridge_comms>(meaning) ||
         meaning.variant == Variant::flush;
}
bool has_size(const Semantics& meaning) {
  return only<Action::attach_buffer>(meaning) || meaning.variant == Variant::given_memory;
}
bool makes_window(const Semantics& meaning) { return meaning.makes == Object::window; }
bool has_base(const Semantics& meaning) { return has_size(meaning) || only<Action::window_access>(meaning); }
bool has_operation(const Semantics& meaning) { return has_reduction(meaning) || only<Action::window_access>(meaning); }
bool has_agreements(const Semantics& meaning) {
  return only<Action::collective, Action::derive_comm, Action::merge_comm>(meaning) && !sends_data(meaning);
}
bool has_handle(const Semantics& meaning) {
  return only<Action::matched_receive, Action::cancel, Action::mark_ready, Action::release, Action::local>(meaning);
}
bool has_comm(const Semantics& meaning) {
  return needs_comm(meaning) || only<Action::local, Action::acquire, Action::unmodelled, Action::matched_receive,
                                     Action::attach_buffer, Action::detach_buffer>(meaning);
}

constexpr auto key_table = [] {
  using enum Action;
  using enum Field;
  constexpr auto has_source = only<receive, partitioned_receive, send_receive, probe, matched_probe>;
  constexpr auto has_tag = only<send, receive, partitioned_send, partitioned_receive, send_receive, probe,
                                matched_probe, group_comm, bridge_comms>;
  constexpr auto is_epoch = only<window_post, window_start>;
  constexpr Half out = Half::send;
  constexpr Half in = Half::receive;
  // Of the keys for one field, the writer uses the first that fits.
  return std::to_array<Key>({
      {"comm", comm, has_comm},
      {"win", comm, has_comm},
      {"file", comm, has_comm},
      {"bridge", handle, only<bridge_comms>},
      {"session", handle, names_session},
      {"handle", handle, has_handle},
      {"made", made, makes_handle},
      {"req", request, makes_request},
      {"me", own_rank, makes_handle},
      {"leader", root, only<bridge_comms>},
      {"root", root, has_root},
      {"op", reduction, has_operation},
      {"requests", items, takes_requests},
      {"members", items, only<derive_comm, group_comm>},
      {"procs", items, only<spawn>},
      {"group", items, is_epoch},
      {"partitions", items, only<mark_ready>},
      {"nth", items, only<partitioned_send, partitioned_receive>},
      {"items", items, only<>},
      {"remote-members", results, only<derive_comm, group_comm>},
      {"results", results, only<>},
      {"command", text, only<spawn>},
      {"port", text, only<accept, connect, acquire>},
      {"name", text, only<join, local, group_comm, unmodelled>},
      {"text", text, only<>},
      {"level", value, only<init>},
      {"code", value, only<Action::abort>},
      {"size", value, has_size},
      {"tag-ub", value, of_variant<Variant::tag_bound>},
      {"high", value, only<merge_comm>},
      {"job", value, only<spawn>},
      {"link", value, only<accept, connect, join>},
      {"nocheck", value, is_epoch},
      {"exclusive", value, only<window_lock>},
      {"partitions", value, only<partitioned_send, partitioned_receive>},
      {"nth", value, is_persistent_collective},
      {"open", value, of_variant<Variant::closes_session>},
      {"value", value, only<generalised>},
      {"usage", usage, always},
      {"agreed", agreed, has_agreements},
      {"disp", displacement, only<window_access>},
      {"offset", displacement, only<collective, local>},
      {"displs", displacements, is_data_collective},
      {"memory", displacements, makes_window},
      {"conflicts", conflicts, always},
      {"assert", assertions, takes_assertions},
      {"base", base, has_base},
      {"to", peer, has_destination, out},
      {"dest", peer, has_destination, out},
      {"from", peer, has_source, in},
      {"source", peer, has_source, in},
      {"tag", tag, has_tag},
      {"send-tag", tag, only<send_receive>, out},
      {"recv-tag", tag, only<send_receive>, in},
      {"count", count, moves_data},
      {"send-count", count, sends_data, out},
      {"errcodes", count, only<spawn>, in},
      {"target-count", count, only<window_access>, in},
      {"recv-count", count, receives_data, in},
      {"bytes", bytes, moves_data},
      {"send-bytes", bytes, sends_data, out},
      {"target-bytes", bytes, only<window_access>, in},
      {"recv-bytes", bytes, receives_data, in},
      {"type", type, moves_data},
      {"send-type", type, sends_data, out},
      {"target-type", type, only<window_access>, in},
      {"recv-type", type, receives_data, in},
      {"counts", counts, is_data_collective},
      {"send-counts", counts, is_data_collective, out},
      {"recv-counts", counts, is_data_collective, in},
      {"types", types, is_data_collective},
      {"send-types", types, is_data_collective, out},
      {"recv-types", types, is_data_collective, in},
      {"neighbours", peers, has_neighbours},
      {"neighbors", peers, has_neighbours},
      {"group", peers, of_variant<Variant::given_group>, out},
      {"destinations", peers, of_variant<Variant::given_edges>, out},
      {"sources", peers, of_variant<Variant::given_edges>, in},
      {"send-neighbours", peers, has_neighbours, out},
      {"recv-neighbours", peers, has_neighbours, in},
      {"at", at, always},
      {"after", after, always},
      {"took", took, always},
      {"repeats", repeats, always},
  });
}();

}  // namespace

bool sends_data(const Semantics& meaning) {
  if (meaning.action == Action::collective)
    return meaning.pattern != Pattern::barrier && meaning.pattern != Pattern::loose;
  return only<Action::send, Action::partitioned_send, Action::send_receive, Action::window_access>(meaning);
}

bool receives_data(const Semantics& meaning) {
  return is_data_collective(meaning) ||
         only<Action::receive, Action::partitioned_receive, Action::send_receive, Action::matched_receive>(meaning);
}

bool has_root(const Semantics& meaning) {
  return is_rooted(meaning.pattern) ||
         only<Action::spawn, Action::accept, Action::connect, Action::bridge_comms>(meaning);
}

bool has_reduction(const Semantics& meaning) {
  return meaning.pattern >= Pattern::reduce && meaning.pattern <= Pattern::exscan;
}

bool needs_comm(const Semantics& meaning) {
  using enum Action;
  if (meaning.action == release) return meaning.frees == Object::communicator;
  return !takes_requests(meaning) &&
         !only<init, finalize, matched_receive, cancel, attach_buffer, detach_buffer, get_parent, join, generalised,
               mark_ready, acquire, local, unmodelled>(meaning);
}

const Key* find_key(std::string_view name, Function function, bool raw) {
  const Key* unfit = nullptr;
  for (const Key& key : key_table) {
    if (key.name != name) continue;
    if (key.fits(semantics(function))) return &key;
    if (unfit == nullptr) unfit = &key;
  }
  return raw ? unfit : nullptr;
}

std::string_view key_for(Field field, Half half, Function function) {
  std::string_view last;
  for (const Key& key : key_table) {
    if (key.field != field || key.half != half) continue;
    if (key.fits(semantics(function))) return key.name;
    last = key.name;
  }
  ensure(!last.empty(), "every field of a call has a key");
  return last;
}

std::string keys_of(Function function) {
  std::string names;
  for (const Key& key : key_table) {
    if (key.fits(semantics(function))) names += (names.empty() ? "" : ", ") + std::string(key.name);
  }
  return names;
}

}  // namespace mpirewind::text_format
