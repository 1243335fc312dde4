#include "sim/mpi/match_queue.hpp"

#include <algorithm>

namespace mpirewind {
namespace {

using AgedOperation = std::pair<std::uint64_t, OperationId>;
using EnvelopeIndex = std::map<std::pair<Envelope, std::uint64_t>, OperationId>;

constexpr AgedOperation no_entry{UINT64_MAX, OperationId::none};

Envelope without_tag(const Envelope& envelope) { return {envelope.comm, envelope.source, Tag::none}; }

AgedOperation oldest_with(const EnvelopeIndex& entries, const Envelope& envelope) {
  const auto found = entries.lower_bound({envelope, 0});
  if (found == entries.end() || found->first.first != envelope) return no_entry;
  return {found->first.second, found->second};
}

std::vector<OperationId> oldest_first(std::vector<AgedOperation> found) {
  std::sort(found.begin(), found.end());
  std::vector<OperationId> operations;
  operations.reserve(found.size());
  for (const auto& [age, operation] : found) operations.push_back(operation);
  return operations;
}

template <typename Keep, typename Same>
std::vector<OperationId> first_of_each(const std::vector<MatchQueue::Entry>& entries, Keep keep, Same same) {
  std::vector<OperationId> operations;
  for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
    const auto hides = [&](const auto& older) { return keep(older.envelope) && same(older.envelope, entry->envelope); };
    if (keep(entry->envelope) && std::none_of(entries.begin(), entry, hides)) operations.push_back(entry->operation);
  }
  return operations;
}

}  // namespace

void MatchQueue::push_indexed(const Entry& entry) {
  if (long_.empty()) long_.emplace_back();
  Index& indexed = long_.front();
  short_.push_back(entry);
  for (const Entry& added : short_) {
    const Age age = indexed.next++;
    indexed.by_age.emplace_hint(indexed.by_age.end(), age, added);
    indexed.ages.emplace(added.operation, age);
    indexed.by_envelope.emplace(std::pair(added.envelope, age), added.operation);
    indexed.by_source.emplace(std::pair(without_tag(added.envelope), age), added.operation);
  }
  short_.clear();
}

void MatchQueue::erase_indexed(OperationId operation) {
  Index& indexed = long_.front();
  const auto known = indexed.ages.extract(operation);
  if (known.empty()) return;
  const Age age = known.mapped();
  const Envelope envelope = indexed.by_age.extract(age).mapped().envelope;
  indexed.by_envelope.erase({envelope, age});
  indexed.by_source.erase({without_tag(envelope), age});
  if (indexed.by_age.empty()) long_.clear();
}

OperationId MatchQueue::first_accepting_indexed(const Envelope& offered) const {
  AgedOperation oldest = no_entry;
  for (const Rank source : {offered.source, Rank::any}) {
    for (const Tag tag : {offered.tag, Tag::any}) {
      oldest = std::min(oldest, oldest_with(long_.front().by_envelope, {offered.comm, source, tag}));
    }
  }
  return oldest.second;
}

MatchQueue::Found MatchQueue::first_accepted_indexed(const Envelope& wanted) const {
  const Index& indexed = long_.front();
  return wanted.tag == Tag::any ? oldest_with(indexed.by_source, without_tag(wanted))
                                : oldest_with(indexed.by_envelope, wanted);
}

std::vector<OperationId> MatchQueue::heads(const Envelope& wanted) const {
  if (long_.empty()) {
    return first_of_each(
        short_, [&](const Envelope& offered) { return accepts(wanted, offered); },
        [](const Envelope& left, const Envelope& right) { return left.source == right.source; });
  }
  std::vector<AgedOperation> found;
  const EnvelopeIndex& sources = long_.front().by_source;
  const Rank lowest = wanted.source == Rank::any ? Rank{} : wanted.source;
  auto entry = sources.lower_bound({{wanted.comm, lowest, Tag::none}, 0});
  while (entry != sources.end() && accepts({wanted.comm, wanted.source, Tag::any}, entry->first.first)) {
    const Envelope& group = entry->first.first;
    const AgedOperation head = first_accepted_indexed({wanted.comm, group.source, wanted.tag});
    if (head != no_entry) found.push_back(head);
    entry = sources.upper_bound({group, UINT64_MAX});
  }
  return oldest_first(std::move(found));
}

std::vector<OperationId> MatchQueue::fronts() const {
  if (long_.empty())
    return first_of_each(
        short_, [](const Envelope&) { return true; }, std::equal_to<>());
  std::vector<AgedOperation> found;
  const EnvelopeIndex& envelopes = long_.front().by_envelope;
  for (auto entry = envelopes.begin(); entry != envelopes.end();
       entry = envelopes.upper_bound({entry->first.first, UINT64_MAX})) {
    found.emplace_back(entry->first.second, entry->second);
  }
  return oldest_first(std::move(found));
}

std::vector<MatchQueue::Entry> MatchQueue::entries() const {
  if (long_.empty()) return short_;
  std::vector<Entry> all;
  for (const auto& [age, entry] : long_.front().by_age) all.push_back(entry);
  return all;
}

}  // namespace mpirewind
