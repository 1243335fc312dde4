// The receives that a process has posted, or the messages that wait for it, in the order in which they came.
// MPI's ordering rules (MPI 3.1, section 3.5) both ask for the oldest entry that fits, so that is what a queue finds.
// A short queue is scanned. A long one is indexed, so that a flood costs n log n in whichever order it is matched.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "sim/mpi/operation.hpp"

namespace mpirewind {

struct Envelope {
  CommId comm = CommId::none;
  Rank source = Rank::none;
  Tag tag = Tag::none;

  friend auto operator<=>(const Envelope&, const Envelope&) = default;
};

inline Envelope envelope_of(const Operation& operation) { return {operation.comm, operation.source, operation.tag}; }

// Whether a receive posted with `wanted` takes a message sent with `offered` (MPI 3.1, section 3.2.4).
constexpr bool accepts(const Envelope& wanted, const Envelope& offered) {
  return wanted.comm == offered.comm && (wanted.source == offered.source || wanted.source == Rank::any) &&
         (wanted.tag == offered.tag || wanted.tag == Tag::any);
}

class MatchQueue {
 public:
  struct Entry {
    Envelope envelope;
    OperationId operation = OperationId::none;
  };

  bool empty() const { return short_.empty() && long_.empty(); }
  std::size_t size() const { return short_.size() + (long_.empty() ? 0 : long_.front().by_age.size()); }

  void push(const Envelope& envelope, OperationId operation) {
    if (long_.empty() && short_.size() < short_limit) {
      short_.push_back({envelope, operation});
    } else {
      push_indexed({envelope, operation});
    }
  }

  void erase(OperationId operation) {
    if (!long_.empty()) return erase_indexed(operation);
    auto entry = short_.begin();
    while (entry != short_.end() && entry->operation != operation) ++entry;
    if (entry != short_.end()) short_.erase(entry);
  }

  // In a queue of receives, the oldest that accepts this message.
  OperationId first_accepting(const Envelope& offered) const {
    for (const Entry& entry : short_) {
      if (accepts(entry.envelope, offered)) return entry.operation;
    }
    return long_.empty() ? OperationId::none : first_accepting_indexed(offered);
  }

  // In a queue of messages, the oldest that a receive from one named source accepts.
  OperationId first_accepted(const Envelope& wanted) const {
    for (const Entry& entry : short_) {
      if (accepts(wanted, entry.envelope)) return entry.operation;
    }
    return long_.empty() ? OperationId::none : first_accepted_indexed(wanted).second;
  }

  // In a queue of messages, the oldest of each source that the receive accepts, oldest first.
  std::vector<OperationId> heads(const Envelope& wanted) const;

  // In a queue of receives, the oldest with each distinct envelope, oldest first. No other can match yet.
  std::vector<OperationId> fronts() const;

  // Oldest first.
  std::vector<Entry> entries() const;

 private:
  static constexpr std::size_t short_limit = 32;
  using Age = std::uint64_t;
  using Found = std::pair<Age, OperationId>;

  struct Index {
    std::map<Age, Entry> by_age;
    std::map<OperationId, Age> ages;
    std::map<std::pair<Envelope, Age>, OperationId> by_envelope;
    std::map<std::pair<Envelope, Age>, OperationId> by_source;  // with the tag left out
    Age next = 0;
  };

  void push_indexed(const Entry& entry);
  void erase_indexed(OperationId operation);
  OperationId first_accepting_indexed(const Envelope& offered) const;
  Found first_accepted_indexed(const Envelope& wanted) const;

  std::vector<Entry> short_;
  std::vector<Index> long_;  // none or one: an optional that is small when empty and copies by value
};

}  // namespace mpirewind
