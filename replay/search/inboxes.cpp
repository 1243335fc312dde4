#include "replay/search/inboxes.hpp"

#include <algorithm>

#include "sim/program/hash.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t inbox_senders_max = 2'000'000;

}  // namespace

void Inboxes::sent(const Machine& machine, OperationId send) {
  overflowed_ |= senders_.size() > inbox_senders_max;
  if (overflowed_) return;
  const Operation& message = machine[send];
  const std::uint64_t comm = machine[message.comm].key;
  const std::vector<Binding> bindings = machine.program().bindings(message.origin);
  const auto redirects = [](const Binding& binding) { return binding.argument < Binding::Argument::send_size; };
  if (std::any_of(bindings.begin(), bindings.end(), redirects)) redirected_[comm].insert(message.owner);
  for (const Tag tag : {message.tag, Tag::any}) {
    const std::uint64_t key = hash_of(comm, message.peer, tag);
    Inbox& inbox = inboxes_[key];
    ++inbox.messages;
    if (senders_.insert(hash_of(key, message.owner)).second) ++inbox.senders;
  }
}

std::optional<Inbox> Inboxes::of(const Machine& machine, const Operation& receive, ProcessId replier) const {
  const std::uint64_t comm = machine[receive.comm].key;
  const auto found = inboxes_.find(hash_of(comm, receive.owner, receive.tag));
  const auto repliers = redirected_.find(comm);
  const bool is_redirected = repliers != redirected_.end() && repliers->second.size() > repliers->second.count(replier);
  if (overflowed_ || found == inboxes_.end() || is_redirected) return std::nullopt;
  return found->second;
}

}  // namespace mpirewind
