#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "traces/units.hpp"

namespace mpirewind {

// What each of a process's handles names. The numbers are nearly always small; a leak or a foreign trace has others.
template <typename Value>
class HandleTable {
 public:
  Value* find(Handle handle) { return find_in(*this, handle); }
  const Value* find(Handle handle) const { return find_in(*this, handle); }

  void set(Handle handle, const Value& value) {
    if (Value* place = make_room(handle)) *place = value;
  }

  // How many places for_each() goes through.
  std::size_t extent() const { return dense_.size() + sparse_.size(); }

  void erase(Handle handle) {
    if (index(handle) < dense_.size()) {
      dense_[index(handle)].live = false;
    } else {
      sparse_.erase(handle);
    }
  }

  template <typename Visit>
  void for_each(Visit visit) {
    visit_all(*this, visit);
  }
  template <typename Visit>
  void for_each(Visit visit) const {
    visit_all(*this, visit);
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
      if (index(handle) >= dense_limit && (index(handle) > dense_.size() || !sparse_.empty())) return &sparse_[handle];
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

  template <typename Table, typename Visit>
  static void visit_all(Table& table, Visit& visit) {
    for (std::size_t number = 0; number < table.dense_.size(); ++number) {
      if (table.dense_[number].live) visit(as<Handle>(number), table.dense_[number].value);
    }
    for (auto& [handle, value] : table.sparse_) visit(handle, value);
  }

  std::vector<Entry> dense_;
  std::map<Handle, Value> sparse_;
};

}  // namespace mpirewind
