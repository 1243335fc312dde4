// An array for what is known of each call of a trace. Once it is large it lies in a temporary file that has no name,
// and only the parts that were used lately stay in memory.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "traces/error.hpp"

namespace mpirewind {

// Any number of threads may read it, and so may a forked process. It stays in memory if the file has no room.
class SpillBuffer {
 public:
  SpillBuffer() = default;
  SpillBuffer(const SpillBuffer&) = delete;
  SpillBuffer& operator=(const SpillBuffer&) = delete;
  ~SpillBuffer() { close_file(); }

  // The bytes may move.
  void reserve(std::size_t size) {
    if (size > bytes_.size()) grow(size);
  }
  // For a caller that is about to use these bytes.
  std::byte* use(std::size_t offset, std::size_t size) const {
    if (file_ >= 0) [[unlikely]]
      note_use(offset, size);
    return bytes_.data() + offset;
  }

 private:
  void grow(std::size_t size);
  bool grow_file(std::size_t size);
  void close_file();
  void note_use(std::size_t offset, std::size_t size) const;

  std::span<std::byte> bytes_;
  std::vector<std::byte> memory_;
  int file_ = -1;
  bool may_spill_ = true;
  mutable std::array<std::atomic<std::size_t>, 16> recent_blocks_{};
  // Since the pages were last dropped.
  mutable std::atomic<std::size_t> other_blocks_ = 0;
  mutable std::atomic<std::size_t> bytes_used_ = 0;
};

template <typename T>
class Slice;

// References last until the next element is added.
template <typename T>
class SpillVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T& operator[](std::size_t nth) { return *at(nth); }
  const T& operator[](std::size_t nth) const { return *at(nth); }
  T& back() { return (*this)[size_ - 1]; }

  void push_back(T value) {
    ensure(size_ < UINT32_MAX, "a table can be numbered with 32 bits");
    buffer_.reserve((size_ + 1) * sizeof(T));
    std::construct_at(at(size_++), value);
  }
  void pop_back() { --size_; }

  // The elements from this one on, as far as they go now.
  Slice<T> from(std::size_t first) { return {*this, first, size_}; }
  // Lengthens a slice that is empty, or that ends this array.
  void extend(Slice<T>& slice, T value) {
    ensure(slice.empty() || slice.end() == from(0).end(), "only the last slice of an array grows");
    push_back(value);
    slice = from(size_ - 1 - slice.size());
  }

 private:
  T* at(std::size_t nth) const { return static_cast<T*>(static_cast<void*>(buffer_.use(nth * sizeof(T), sizeof(T)))); }

  SpillBuffer buffer_;
  std::size_t size_ = 0;
};

template <typename T>
class SpillIterator {
 public:
  using iterator_category = std::random_access_iterator_tag;
  using value_type = std::remove_const_t<T>;
  using difference_type = std::ptrdiff_t;
  using pointer = T*;
  using reference = T&;

  SpillIterator() = default;
  SpillIterator(SpillVector<value_type>* all, difference_type nth) : all_(all), nth_(nth) {}

  T& operator*() const { return (*all_)[static_cast<std::size_t>(nth_)]; }
  T* operator->() const { return &**this; }
  T& operator[](difference_type ahead) const { return *(*this + ahead); }

  SpillIterator& operator+=(difference_type ahead) { return *this = *this + ahead; }
  SpillIterator& operator-=(difference_type back) { return *this += -back; }
  SpillIterator& operator++() { return *this += 1; }
  SpillIterator& operator--() { return *this -= 1; }
  SpillIterator operator++(int) { return ++*this - 1; }
  SpillIterator operator--(int) { return --*this + 1; }
  friend SpillIterator operator+(SpillIterator at, difference_type ahead) { return {at.all_, at.nth_ + ahead}; }
  friend SpillIterator operator+(difference_type ahead, SpillIterator at) { return at + ahead; }
  friend SpillIterator operator-(SpillIterator at, difference_type back) { return at + -back; }
  friend difference_type operator-(SpillIterator at, SpillIterator other) { return at.nth_ - other.nth_; }
  friend bool operator==(SpillIterator at, SpillIterator other) { return at.nth_ == other.nth_; }
  friend auto operator<=>(SpillIterator at, SpillIterator other) { return at.nth_ <=> other.nth_; }

 private:
  SpillVector<value_type>* all_ = nullptr;
  difference_type nth_ = 0;
};

// Consecutive elements of a SpillVector, which may go on growing. It can itself be an element of one.
template <typename T>
class Slice {
 public:
  Slice() = default;
  Slice(SpillVector<T>& all, std::size_t first, std::size_t end)
      : all_(&all), first_(static_cast<std::uint32_t>(first)), end_(static_cast<std::uint32_t>(end)) {}

  std::size_t size() const { return end_ - first_; }
  bool empty() const { return first_ == end_; }

  SpillIterator<T> begin() { return {all_, first_}; }
  SpillIterator<T> end() { return {all_, end_}; }
  SpillIterator<const T> begin() const { return {all_, first_}; }
  SpillIterator<const T> end() const { return {all_, end_}; }
  T& operator[](std::size_t nth) { return (*all_)[first_ + nth]; }
  const T& operator[](std::size_t nth) const { return (*all_)[first_ + nth]; }
  const T& front() const { return (*this)[0]; }
  const T& back() const { return (*this)[size() - 1]; }
  Slice part(std::size_t first, std::size_t end) const {
    return first == end ? Slice() : Slice(*all_, first_ + first, first_ + end);
  }

  // For elements that are sorted by `key_of`: how many come before this key; and the first that has it, or null.
  template <typename Key, typename KeyOf = std::identity>
  std::size_t count_before(const Key& key, KeyOf key_of = {}) const {
    const std::span<const T> all(empty() ? nullptr : &front(), size());
    return static_cast<std::size_t>(std::ranges::lower_bound(all, key, {}, key_of) - all.begin());
  }
  template <typename Key, typename KeyOf>
  const T* find(const Key& key, KeyOf key_of) const {
    const std::size_t nth = count_before(key, key_of);
    return nth < size() && std::invoke(key_of, (*this)[nth]) == key ? &(*this)[nth] : nullptr;
  }

 private:
  SpillVector<T>* all_ = nullptr;
  std::uint32_t first_ = 0;
  std::uint32_t end_ = 0;
};

}  // namespace mpirewind
