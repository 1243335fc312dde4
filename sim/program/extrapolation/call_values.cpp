#include "sim/program/extrapolation/call_values.hpp"

#include <algorithm>

#include "traces/group.hpp"
#include "traces/requests.hpp"

namespace mpirewind::laws {
namespace {

constexpr std::size_t fields_of_half = index(Field::peers) + 1 - index(Field::tag);

std::vector<Slot> make_slots() {
  using enum Field;
  std::vector<Slot> all(CallValues::count);
  const auto add = [&](std::initializer_list<Field> fields, Domain domain, Aspect aspect, Loss loss) {
    for (const Field field : fields) {
      const bool is_list = (field >= requests && field < tag) || field >= signature;
      for (const Half half : field < tag ? std::vector{Half::neither} : std::vector{Half::send, Half::receive})
        all[slot_of(field, half)] = {field, half, domain, aspect, loss, is_list};
    }
  };
  add({comm}, Domain::number, Aspect::communicator, Loss::ends_record);
  add({root}, Domain::rank, Aspect::root, Loss::ends_record);
  add({destination, source, peers}, Domain::rank, Aspect::peer, Loss::ends_record);
  add({flavour}, Domain::label, Aspect::argument, Loss::ends_record);
  add({handle, made}, Domain::number, Aspect::argument, Loss::ends_record);
  add({value, agreed}, Domain::size, Aspect::argument, Loss::hole);
  add({request_slots, requests, cancelled}, Domain::number, Aspect::requests, Loss::ends_record);
  add({status_source, done_sources}, Domain::rank, Aspect::match, Loss::none);
  add({status_tag, done, done_tags}, Domain::number, Aspect::match, Loss::none);
  add({status_size, done_sizes}, Domain::size, Aspect::match, Loss::none);
  add({members}, Domain::rank, Aspect::members, Loss::ends_record);
  add({tag}, Domain::number, Aspect::tag, Loss::ends_record);
  add({type, types}, Domain::label, Aspect::type, Loss::ends_record);
  add({count, type_size, signature, counts}, Domain::size, Aspect::size, Loss::hole);
  add({lower_bound, extent, true_lower_bound, true_extent}, Domain::number, Aspect::layout, Loss::none);
  return all;
}

// The order in which a wait lists its requests means nothing to MPI, so the oldest is put first.
void encode_requests(const Trace& trace, const Call& call, const HeldHandles& held, CallValues& values) {
  const List& handles = trace.lists[call.items];
  List& requests = values.list(Field::requests);
  values.number(Field::request_slots) = std::ssize(handles);
  for (const std::int64_t handle : handles) {
    if (as<Handle>(handle) != Handle::null) requests.push_back(held.place_of(as<Handle>(handle)));
  }
  if (semantics(call.function).action == Action::start) return;
  std::ranges::sort(requests);
  std::map<std::int64_t, Completion> completions;
  for (const Completion& one : trace.completions(call)) {
    const auto found = std::ranges::find(requests, held.place_of(as<Handle>(handles[one.position])));
    if (found != requests.end()) completions[found - requests.begin()] = one;
  }
  for (const auto& [nth, one] : completions) {
    values.list(Field::done).push_back(nth);
    if (one.cancelled) values.list(Field::cancelled).push_back(nth);
    values.list(Field::done_sources).push_back(raw(one.status.source));
    values.list(Field::done_tags).push_back(raw(one.status.tag));
    values.list(Field::done_sizes).push_back(static_cast<std::int64_t>(one.status.size.count));
  }
}

// The null ones come first, as they do when requests complete in order.
void decode_requests(const CallValues& values, const HeldHandles& held, Trace& trace, Call& call) {
  const List& requests = values.list(Field::requests);
  const std::int64_t nulls = values.number(Field::request_slots) - std::ssize(requests);
  List handles(nulls, raw(Handle::null));
  for (const std::int64_t place : requests) handles.push_back(raw(held.request_at(place)));
  call.items = trace.lists.intern(handles);
  std::vector<Completion> completions;
  for (const std::int64_t done : values.list(Field::done)) {
    const std::size_t nth = completions.size();
    Completion& one = completions.emplace_back();
    one.position = static_cast<std::uint32_t>(nulls + done);
    one.cancelled = std::ranges::count(values.list(Field::cancelled), done) > 0;
    if (nth >= values.list(Field::done_sources).size()) continue;
    one.status = {as<Rank>(values.list(Field::done_sources)[nth]),
                  as<Tag>(values.list(Field::done_tags)[nth]),
                  {static_cast<std::uint64_t>(values.list(Field::done_sizes)[nth])}};
  }
  call.results = trace.intern(completions);
}

// Gives the type without its numbers.
Datatype encode_type(Datatype type, Half half, CallValues& values) {
  values.number(Field::type_size, half) = static_cast<std::int64_t>(type.size.count);
  values.number(Field::lower_bound, half) = type.lower_bound;
  values.number(Field::extent, half) = type.extent;
  values.number(Field::true_lower_bound, half) = type.true_lower_bound;
  values.number(Field::true_extent, half) = type.true_extent;
  for (SignatureRun& run : type.signature)
    values.list(Field::signature, half).push_back(static_cast<std::int64_t>(std::exchange(run.count, 0)));
  return {.name = type.name, .signature = type.signature};
}

Datatype decode_type(Datatype type, Half half, const CallValues& values) {
  type.size = {static_cast<std::uint64_t>(values.number(Field::type_size, half))};
  type.lower_bound = values.number(Field::lower_bound, half);
  type.extent = values.number(Field::extent, half);
  type.true_lower_bound = values.number(Field::true_lower_bound, half);
  type.true_extent = values.number(Field::true_extent, half);
  const List& runs = values.list(Field::signature, half);
  if (runs.size() != type.signature.size()) type.signature.clear();
  for (std::size_t nth = 0; nth < type.signature.size(); ++nth) type.signature[nth].count = runs[nth];
  return type;
}

}  // namespace

bool names_a_request(const Semantics& meaning) {
  return meaning.action == Action::cancel || meaning.action == Action::matched_receive ||
         meaning.frees == Object::request;
}

std::size_t slot_of(Field field, Half half) { return index(field) + (half == Half::receive ? fields_of_half : 0); }

const std::vector<Slot>& slots() {
  static const std::vector<Slot> all = make_slots();
  return all;
}

std::int64_t CallValues::peer_for(const Slot& slot) const {
  if (slot.field <= Field::source) return -1;
  for (const Field field :
       {slot.half == Half::receive ? Field::source : Field::destination, Field::source, Field::root}) {
    if (number(field) != raw(Rank::none)) return number(field);
  }
  return -1;
}

std::int64_t CallValues::partner() const {
  return number(Field::destination) >= 0 ? number(Field::destination) : number(Field::source);
}

std::int64_t CallCodec::label_of(const Call& flavour) {
  const auto [entry, added] =
      labels_.try_emplace({reinterpret_cast<const char*>(&flavour), sizeof flavour}, std::ssize(flavours_));
  if (added) flavours_.push_back(flavour);
  return entry->second;
}

CallValues CallCodec::encode(const Trace& trace, const Call& call, SiteId site, const HeldHandles& held,
                             Trace& tables) {
  const Semantics& meaning = semantics(call.function);
  CallValues values;
  values.number(Field::flavour) = label_of({.function = call.function,
                                            .outcome = call.outcome,
                                            .error = call.error,
                                            .reduction = call.reduction,
                                            .status_ignored = call.status_ignored,
                                            .in_place = call.in_place,
                                            .uncommitted = call.uncommitted,
                                            .site = site,
                                            .request = std::min(call.request, Handle{0}),
                                            .text = tables.texts.intern(trace.texts[call.text]),
                                            .assertions = call.assertions,
                                            .large_counts = call.large_counts,
                                            .base = call.base,
                                            .empty_group = call.empty_group});
  values.number(Field::comm) = raw(call.comm);
  values.number(Field::root) = raw(call.root);
  values.number(Field::destination) = raw(call.send.peer);
  values.number(Field::source) = raw(call.receive.peer);
  values.number(Field::handle) = names_a_request(meaning) ? held.place_of(call.handle) : raw(call.handle);
  values.number(Field::made) =
      raw(meaning.action == Action::matched_probe ? std::min(call.made, Handle{0}) : call.made);
  values.number(Field::value) = call.value;
  values.number(Field::status_source) = raw(call.status.source);
  values.number(Field::status_tag) = raw(call.status.tag);
  values.number(Field::status_size) = static_cast<std::int64_t>(call.status.size.count);
  values.list(Field::agreed) = trace.lists[call.agreed];
  if (lists_requests(meaning.action)) {
    encode_requests(trace, call, held, values);
  } else {
    values.list(Field::members) = trace.lists[call.items];
  }
  for (const auto& [half, side] : {std::pair(Half::send, call.send), {Half::receive, call.receive}}) {
    values.number(Field::tag, half) = raw(side.tag);
    values.list(Field::peers, half) = trace.lists[side.peers];
    if (side.type == TypeId::none && side.count == 0 && side.counts == ListId::none) continue;
    values.number(Field::type, half) = 1 + raw(outlines_.intern(encode_type(trace.types[side.type], half, values)));
    values.number(Field::count, half) = side.count;
    values.list(Field::counts, half) = trace.lists[side.counts];
    for (const std::int64_t type : trace.lists[side.types])
      values.list(Field::types, half).push_back(raw(tables.types.intern(trace.types[as<TypeId>(type)])));
  }
  return values;
}

Call CallCodec::decode(const CallValues& values, const HeldHandles& held, Trace& trace) const {
  Call call = flavours_[values.number(Field::flavour)];
  const Semantics& meaning = semantics(call.function);
  call.comm = as<Handle>(values.number(Field::comm));
  call.root = as<Rank>(values.number(Field::root));
  call.send.peer = as<Rank>(values.number(Field::destination));
  call.receive.peer = as<Rank>(values.number(Field::source));
  call.handle = names_a_request(meaning) ? held.request_at(values.number(Field::handle))
                                         : as<Handle>(values.number(Field::handle));
  call.made = as<Handle>(values.number(Field::made));
  if (meaning.action == Action::matched_probe && raw(call.made) >= 0) call.made = held.next_request();
  if (raw(call.request) >= 0) call.request = held.next_request();
  call.value = values.number(Field::value);
  call.status = {as<Rank>(values.number(Field::status_source)),
                 as<Tag>(values.number(Field::status_tag)),
                 {static_cast<std::uint64_t>(values.number(Field::status_size))}};
  call.agreed = trace.lists.intern(values.list(Field::agreed));
  if (lists_requests(meaning.action)) {
    decode_requests(values, held, trace, call);
  } else if (const List& members = values.list(Field::members);
             meaning.action != Action::derive_comm || !is_whole_group(members, held.member_of(call.comm).size)) {
    call.items = trace.lists.intern(members);
  }
  for (const auto& [half, side] : {std::pair(Half::send, &call.send), {Half::receive, &call.receive}}) {
    side->tag = as<Tag>(values.number(Field::tag, half));
    side->peers = trace.lists.intern(values.list(Field::peers, half));
    if (values.number(Field::type, half) == 0) continue;
    side->type =
        trace.types.intern(decode_type(outlines_[as<TypeId>(values.number(Field::type, half) - 1)], half, values));
    side->count = values.number(Field::count, half);
    side->counts = trace.lists.intern(values.list(Field::counts, half));
    side->types = trace.lists.intern(values.list(Field::types, half));
  }
  return call;
}

}  // namespace mpirewind::laws
