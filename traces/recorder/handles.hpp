// Numbers the handles of one kind. The lowest free number is taken, so that each turn of a loop makes the same calls.
// A number is used again only by the thread that released it, so that it implies no order between threads.
//
// Several live handles may have one value: libraries return the same object for each send that completed at once, and
// count references to groups. Those form a ring, oldest first.
#pragma once

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "traces/recorder/library.hpp"
#include "traces/recorder/word_map.hpp"

namespace mpirewind::recorder {

class FreeNumbers {
 public:
  std::size_t size() const { return heap_.size(); }
  void add(std::int32_t number) {
    heap_.push_back(number);
    if (heap_.size() > 1) std::ranges::push_heap(heap_, std::greater());
  }
  std::int32_t lowest() const { return heap_.front(); }
  std::int32_t take_lowest() {
    if (heap_.size() > 1) std::ranges::pop_heap(heap_, std::greater());
    const std::int32_t number = heap_.back();
    heap_.pop_back();
    return number;
  }

 private:
  std::vector<std::int32_t> heap_;
};

template <typename Info>
class HandleTable {
 public:
  // A number for a handle whose value is not known yet.
  Handle reserve(FreeNumbers& free) {
    if (free.size() > 0) return as<Handle>(free.take_lowest());
    if (spare_.size() > 0 && entries_.size() > numbers_wanted_max) return as<Handle>(spare_.take_lowest());
    entries_.emplace_back();
    return as<Handle>(entries_.size() - 1);
  }

  // `address` is where the program keeps the handle, which later tells those of one value apart.
  Info& bind(Handle handle, Word value, Word address = 0) {
    const std::int32_t number = raw(handle);
    Slot& entry = entries_[number];
    entry.value = value;
    entry.address = address;
    entry.claimed = false;
    const std::int32_t oldest = oldest_.find(value);
    if (oldest == WordMap::missing) {
      entry.previous = entry.next = number;
      oldest_.set(value, number);
      return entry.info;
    }
    if (entries_[oldest].next == oldest) index_address(oldest);
    index_address(number);
    entry.next = oldest;
    entry.previous = std::exchange(entries_[oldest].previous, number);
    entries_[entry.previous].next = number;
    return entry.info;
  }

  // The library has given a live handle another value, or perhaps the same.
  void rebind(Handle handle, Word value) {
    const Slot& entry = entries_[index(handle)];
    if (entry.value == value) return;
    unbind(raw(handle));
    bind(handle, value, entry.address);
  }

  Handle add(FreeNumbers& free, Word value, Word address = 0) {
    const Handle handle = reserve(free);
    bind(handle, value, address);
    return handle;
  }

  void release(Handle handle, FreeNumbers& free) {
    if (raw(handle) < 0) return;
    if (live(handle)) unbind(raw(handle));
    (free.size() < numbers_wanted_max ? free : spare_).add(raw(handle));
  }

  // Takes over the numbers of a thread that has ended.
  void inherit(FreeNumbers& free) {
    while (free.size() > 0) spare_.add(free.take_lowest());
  }

  // The newest handle of this value.
  Handle find(Word value) const {
    const std::int32_t oldest = oldest_.find(value);
    return oldest == WordMap::missing ? Handle::unknown : as<Handle>(entries_[oldest].previous);
  }

  // The newest of this value that no other thread is releasing. The claim ends with the release.
  Handle claim_newest(Word value) {
    const Handle newest = find(value);
    if (newest == Handle::unknown) return newest;
    std::int32_t number = raw(newest);
    while (entries_[number].claimed && entries_[number].previous != raw(newest)) number = entries_[number].previous;
    return std::exchange(entries_[number].claimed, true) ? newest : as<Handle>(number);
  }

  // The handle that the program most likely means, which no other claim() returns until unclaim().
  Handle claim(Word value, Word address, Handle guess = Handle::none) {
    std::int32_t number = alone_has(guess, value) ? raw(guess) : oldest_.find(value);
    if (number == WordMap::missing) return Handle::unknown;
    if (entries_[number].next != number) number = choose(number, address);
    entries_[number].claimed = true;
    return as<Handle>(number);
  }
  void unclaim(Handle handle) { entries_[index(handle)].claimed = false; }

  bool live(Handle handle) const { return entries_[index(handle)].next != WordMap::missing; }

  // Whether this handle, and no other, is live with this value.
  bool alone_has(Handle handle, Word value) const {
    return raw(handle) >= 0 && entries_[index(handle)].next == raw(handle) && entries_[index(handle)].value == value;
  }

  Word value_of(Handle handle) const { return entries_[index(handle)].value; }
  Info& operator[](Handle handle) { return entries_[index(handle)].info; }

  std::size_t capacity() const { return entries_.size(); }

  void for_each(const auto& visit) {
    for (std::size_t number = 0; number < entries_.size(); ++number) {
      if (live(as<Handle>(number))) visit(as<Handle>(number), entries_[number].info);
    }
  }

 private:
  // Past this, numbers pass between threads after all, or a thread that only makes handles would use memory for ever.
  static constexpr std::size_t numbers_wanted_max = 65536;

  struct Slot {
    Word value = 0;
    Word address = 0;
    std::int32_t previous = WordMap::missing;
    std::int32_t next = WordMap::missing;
    bool claimed = false;
    bool indexed = false;
    Info info{};
  };

  void index_address(std::int32_t number) {
    entries_[number].indexed = true;
    by_address_.set(entries_[number].address, number);
  }

  void unbind(std::int32_t number) {
    Slot& entry = entries_[number];
    if (std::exchange(entry.indexed, false) && by_address_.find(entry.address) == number) {
      by_address_.erase(entry.address);
    }
    if (entry.next == number) {
      oldest_.erase(entry.value);
    } else {
      if (oldest_.find(entry.value) == number) oldest_.set(entry.value, entry.next);
      entries_[entry.previous].next = entry.next;
      entries_[entry.next].previous = entry.previous;
    }
    entry.next = WordMap::missing;
    entry.claimed = false;
  }

  // The one last stored at this address, or else the oldest. The search goes on from where the last one of the same
  // call ended, which keeps a long array linear.
  std::int32_t choose(std::int32_t oldest, Word address) {
    const Word value = entries_[oldest].value;
    const std::int32_t stored = by_address_.find(address);
    if (stored != WordMap::missing && entries_[stored].value == value && !entries_[stored].claimed) return stored;
    const bool resumes = entries_[guessed_].claimed && entries_[guessed_].value == value;
    const std::int32_t first = resumes ? entries_[guessed_].next : oldest;
    guessed_ = first;
    while (entries_[guessed_].claimed && entries_[guessed_].next != first) guessed_ = entries_[guessed_].next;
    return guessed_;
  }

  std::vector<Slot> entries_;
  WordMap oldest_;
  WordMap by_address_;
  FreeNumbers spare_;
  std::int32_t guessed_ = 0;
};

}  // namespace mpirewind::recorder
