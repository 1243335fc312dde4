#include "traces/log/call_table.hpp"

#include "traces/limits.hpp"
#include "traces/predefined.hpp"

namespace mpirewind {
namespace {

// Libraries spell synonyms differently, and name a pair as one type. What cannot be put in our terms stays unknown,
// and so matches anything.
std::vector<SignatureRun> signature_of(const LoggedType& type) {
  constexpr std::uint64_t pairs_max = 1024;
  std::vector<SignatureRun> signature;
  for (const LoggedRun& run : type.signature) {
    const std::optional<Datatype> known = predefined_type(run.element);
    if (!known) return {};
    if (known->signature.size() == 1 && known->size == known->signature[0].element_size) {
      signature.push_back({known->signature[0].element, {run.element_size}, run.count});
    } else if (known->size.count != run.element_size) {
      return {};
    } else if (type.signature.size() == 1) {
      return known->signature;
    } else if (known->signature.size() == 1) {
      signature.push_back({known->signature[0].element, known->signature[0].element_size, 2 * run.count});
    } else {
      if (run.count + signature.size() > pairs_max) return {};
      for (std::uint64_t pair = 0; pair < run.count; ++pair) {
        signature.insert(signature.end(), known->signature.begin(), known->signature.end());
      }
    }
  }
  return signature;
}

}  // namespace

SiteId SiteTable::site_at(const std::vector<SourceLines::Address>& addresses, std::string_view callee) {
  const auto [entry, added] = known_.try_emplace(addresses);
  if (added) entry->second = trace_.sites.intern(lines_.stack_of(addresses, callee));
  return entry->second;
}

void CallTable::begin_era() {
  modules_.clear();
  sites_.clear();
}

void CallTable::add(const LoggedSite& site) {
  std::vector<SourceLines::Address> addresses;
  for (const auto& [module, offset] : site.frames) {
    if (module >= modules_.size()) throw Undecodable();
    addresses.emplace_back(modules_[module], offset);
  }
  const SiteId native = addresses.empty() ? SiteId::none : all_sites_.site_at(addresses, "MPI_" + site.function);
  const std::optional<Function> function = find_function(site.function);
  sites_.push_back({function.value_or(Function::Other),
                    site.script.empty() ? native : all_sites_.site_in_script(native, frames_of(site.script)),
                    function ? TextId::none : trace_.texts.intern("MPI_" + site.function)});
}

void CallTable::add(std::uint64_t number, const LoggedType& type) {
  types_[number] = trace_.types.intern({type.name,
                                        {static_cast<std::uint64_t>(std::max<std::int64_t>(type.size, 0))},
                                        type.lower_bound,
                                        type.extent,
                                        type.true_lower_bound,
                                        type.true_extent,
                                        signature_of(type),
                                        type.layout});
}

// A request may outlive both its datatype and the era that described it.
TypeId CallTable::type_of(std::int64_t number) {
  if (number >= 0 && number < first_logged_type) return as<TypeId>(number);
  const auto known = types_.find(number);
  return known != types_.end() ? known->second : trace_.types.intern(untyped_bytes());
}

Side CallTable::side_of(const LoggedSide& side) { return {side.count, side.peer, side.tag, type_of(side.type)}; }

// A reader that starts at a restart point has not seen the list of a call that was under way there.
ListId CallTable::named_list(const List& named) {
  if (named.size() != 2 || static_cast<std::uint64_t>(named[1]) > trace_limits::list_length.most) throw Undecodable();
  const auto [entry, is_new] = long_lists_.try_emplace(named[0]);
  if (is_new) entry->second = trace_.lists.intern(List(static_cast<std::size_t>(named[1]), raw(Handle::unknown)));
  return entry->second;
}

void CallTable::set_list(Call& call, CallList which, List values) {
  if (which == CallList::send_types || which == CallList::receive_types) {
    for (std::int64_t& type : values) type = raw(type_of(type));
  }
  if (which == CallList::named_items) {
    call.items = named_list(values);
    return;
  }
  const ListId list = trace_.lists.intern(values);
  if (which == CallList::items && values.size() >= long_list_min) long_lists_[name_of_list(values)] = list;
  switch (which) {
    case CallList::items: call.items = list; break;
    case CallList::results:
    case CallList::completions: call.results = list; break;
    case CallList::usage: call.usage = list; break;
    case CallList::send_counts: call.send.counts = list; break;
    case CallList::send_types: call.send.types = list; break;
    case CallList::send_peers: call.send.peers = list; break;
    case CallList::receive_counts: call.receive.counts = list; break;
    case CallList::receive_types: call.receive.types = list; break;
    case CallList::receive_peers: call.receive.peers = list; break;
    case CallList::agreed: call.agreed = list; break;
    case CallList::displacements: call.displacements = list; break;
    case CallList::conflicts: call.conflicts = list; break;
    default: throw Undecodable();
  }
}

Call CallTable::call_of(const LoggedCall& logged) {
  const CallFields& fixed = logged.fixed;
  if (fixed.site >= sites_.size()) throw Undecodable();
  const Site& site = sites_[fixed.site];
  Call call{.function = site.function,
            .outcome = fixed.error == ErrorClass::none ? Outcome::returned : Outcome::rejected,
            .error = fixed.error,
            .reduction = fixed.reduction,
            .status_ignored = (fixed.flags & call_flag::status_ignored) != 0,
            .in_place = (fixed.flags & call_flag::in_place) != 0,
            .uncommitted = (fixed.flags & call_flag::uncommitted) != 0,
            .site = site.stack,
            .comm = fixed.comm,
            .handle = fixed.handle,
            .made = fixed.made,
            .request = fixed.request,
            .root = fixed.root,
            .text = site.name != TextId::none || logged.text.empty() ? site.name : trace_.texts.intern(logged.text),
            .value = fixed.value,
            .send = side_of(fixed.send),
            .receive = side_of(fixed.receive),
            .status = fixed.status,
            .assertions = {fixed.assertions},
            .large_counts = (fixed.flags & call_flag::large_counts) != 0,
            .base = call_flag::base_in(fixed.flags),
            .empty_group = (fixed.flags & call_flag::empty_group) != 0};
  if ((fixed.flags & call_flag::displaced) != 0) call.displacement = std::exchange(call.value, 0);
  for (std::span<const std::int64_t> rest = logged.lists; !rest.empty();) {
    if (rest.size() < 2 || static_cast<std::uint64_t>(rest[1]) > rest.size() - 2) throw Undecodable();
    const auto values = rest.subspan(2, rest[1]);
    set_list(call, as<CallList>(rest[0]), {values.begin(), values.end()});
    rest = rest.subspan(2 + values.size());
  }
  return call;
}

}  // namespace mpirewind
