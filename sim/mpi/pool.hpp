// Containers for the Machine's state. They stay small and hold no pointers, so that copying a machine is cheap.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "traces/units.hpp"

namespace mpirewind {

// Objects named by small numbers that are used again. A reference lasts until the next add().
template <typename Id, typename Item>
class Pool {
 public:
  // The object is as remove() left it, which keeps the room of its vectors.
  Id add() {
    if (free_.empty()) {
      items_.emplace_back();
      return as<Id>(items_.size() - 1);
    }
    const Id id = free_.back();
    free_.pop_back();
    return id;
  }
  void remove(Id id) { free_.push_back(id); }

  Item& operator[](Id id) { return items_[index(id)]; }
  const Item& operator[](Id id) const { return items_[index(id)]; }
  // Removed objects too; each kind of object has its own mark for that.
  std::size_t slots() const { return items_.size(); }

 private:
  std::vector<Item> items_;
  std::vector<Id> free_;
};

// What each of a process's handles names. The numbers are nearly always small; a leak or a foreign trace has others.
template <typename Value>
class HandleTable {
 public:
  Value* find(Handle handle) { return find_in(*this, handle); }
  const Value* find(Handle handle) const { return find_in(*this, handle); }

  void set(Handle handle, const Value& value) {
    if (Value* place = make_room(handle)) *place = value;
  }

  void erase(Handle handle) {
    if (index(handle) < dense_.size()) {
      dense_[index(handle)].live = false;
    } else {
      sparse_.erase(handle);
    }
  }

  template <typename Visit>
  void for_each(Visit visit) const {
    for (std::size_t number = 0; number < dense_.size(); ++number) {
      if (dense_[number].live) visit(as<Handle>(number), dense_[number].value);
    }
    for (const auto& [handle, value] : sparse_) visit(handle, value);
  }

 private:
  static constexpr std::size_t dense_limit = 1024;

  struct Entry {
    Value value{};
    bool live = false;
  };

  // Null for a handle that can name nothing.
  Value* make_room(Handle handle) {
    if (index(handle) >= dense_.size()) {
      if (raw(handle) < 0) return nullptr;
      if (index(handle) >= dense_limit) return &sparse_[handle];
      dense_.resize(index(handle) + 1);
    }
    dense_[index(handle)].live = true;
    return &dense_[index(handle)].value;
  }

  template <typename Table>
  static auto find_in(Table& table, Handle handle) -> decltype(&table.dense_[0].value) {
    if (index(handle) < table.dense_.size()) {
      auto& entry = table.dense_[index(handle)];
      return entry.live ? &entry.value : nullptr;
    }
    const auto found = table.sparse_.find(handle);
    return found == table.sparse_.end() ? nullptr : &found->second;
  }

  std::vector<Entry> dense_;
  std::map<Handle, Value> sparse_;
};

}  // namespace mpirewind
