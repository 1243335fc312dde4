// The distinct calls of a process. It is a cache of bounded size: an entry that was replaced is simply defined again.
#pragma once

#include <cstring>
#include <vector>

#include "traces/log/records.hpp"
#include "traces/recorder/word_map.hpp"

namespace mpirewind::recorder {

class Dictionary {
 public:
  struct Entry {
    LoggedCall call;
    std::uint32_t era = 0;       // in which it was last defined in the log; 0 if never
    std::uint32_t pins = 0;      // calls in progress that refer to it
    std::uint64_t run = 0;       // of failed polls, in which it last took part
    std::uint32_t position = 0;  // in that run
    std::uint32_t successor = 0;
    std::uint32_t instants = 0;  // how often in a row it has ended within an instant of the call before
  };

  Dictionary() { entries_.reserve(dictionary_size); }

  // The number of an entry with this call, which is new if need be. In a loop it is what followed `previous` last time.
  std::uint32_t intern(const LoggedCall& call, std::uint32_t previous) {
    const std::uint32_t guess = entries_[previous].successor;
    if (equal(entries_[guess].call, call)) return guess;
    const std::uint32_t number = look_up(call);
    return entries_[previous].successor = number;
  }

  Entry& operator[](std::uint32_t number) { return entries_[number]; }
  std::uint64_t evictions() const { return evictions_; }
  std::size_t size() const { return entries_.size(); }
  // What it has allocated and not yet touched.
  Bytes spare_room() const { return {(entries_.capacity() - entries_.size()) * sizeof(Entry)}; }

 private:
  using Bucket = std::array<std::uint16_t, 2>;  // hints only: the entry may hold another call by now
  static constexpr std::size_t list_words_max = 2 << 20;

  static std::uint64_t hash(const LoggedCall& call) {
    // Rotations that do not wait for each other, and one multiplication at the end.
    std::uint64_t sum = call.text.size();
    const auto* bytes = reinterpret_cast<const char*>(&call.fixed);
#pragma GCC unroll 16
    for (std::size_t at = 0; at < sizeof call.fixed / sizeof sum; ++at) {
      std::uint64_t word = 0;
      std::memcpy(&word, bytes + at * sizeof word, sizeof word);
      sum += std::rotl(word, static_cast<int>(at * 11 % 64));
    }
    for (const std::int64_t value : call.lists) sum = std::rotl(sum, 7) + static_cast<std::uint64_t>(value);
    return mix(0, mix(0, sum));
  }

  // Field by field: wider loads would have to wait for the stores that have just made `right`.
  [[gnu::always_inline]] static bool equal(const LoggedCall& left, const LoggedCall& right) {
    if (left.fixed != right.fixed || left.lists.size() != right.lists.size()) return false;
    for (std::size_t at = 0; at < left.lists.size(); ++at) {
      if (left.lists[at] != right.lists[at]) return false;
    }
    return left.text.size() == right.text.size() && (left.text.empty() || left.text == right.text);
  }

  [[gnu::noinline]] std::uint32_t look_up(const LoggedCall& call) {
    Bucket& bucket = buckets_[hash(call) % buckets_.size()];
    for (const std::uint16_t number : bucket) {
      if (equal(entries_[number].call, call)) return number;
    }
    bucket = {replace(call), bucket[0]};
    return bucket[0];
  }

  [[gnu::noinline]] std::uint16_t replace(const LoggedCall& call) {
    if (list_words_ > list_words_max) drop_lists();
    do {
      next_ = (next_ + 1) % dictionary_size;
      if (next_ == entries_.size()) entries_.emplace_back();
    } while (entries_[next_].pins > 0);
    Entry& entry = entries_[next_];
    if (entry.era != 0) ++evictions_;
    list_words_ -= entry.call.lists.capacity();
    entry.call = call;
    entry.era = 0;
    entry.instants = 0;
    entry.run = 0;
    list_words_ += entry.call.lists.capacity();
    return static_cast<std::uint16_t>(next_);
  }

  void drop_lists() {
    ++evictions_;
    for (Entry& entry : entries_) {
      if (entry.pins > 0 || entry.call.lists.capacity() == 0) continue;
      list_words_ -= entry.call.lists.capacity();
      entry = {};
    }
  }

  std::vector<Entry> entries_ = std::vector<Entry>(1);
  std::array<Bucket, dictionary_size> buckets_{};
  std::size_t next_ = 0;
  std::size_t list_words_ = 0;
  std::uint64_t evictions_ = 0;
};

}  // namespace mpirewind::recorder
