// Containers for the Machine's state. They stay small and hold no pointers, so that copying a machine is cheap.
#pragma once

#include <cstddef>
#include <vector>

#include "sim/program/handle_table.hpp"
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

}  // namespace mpirewind
