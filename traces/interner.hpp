#pragma once

#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "traces/units.hpp"

namespace mpirewind {

// A table that stores each distinct value once, so that equal ids mean equal values. Id 0 is the empty value.
// References to values stay valid as the table grows.
template <typename Id, typename Value>
class Interner {
 public:
  Interner() { intern(Value{}); }
  Interner(const Interner& other) {
    for (const Value* value : other.values_) intern(*value);
  }
  Interner(Interner&&) noexcept = default;
  Interner& operator=(Interner other) noexcept {
    ids_.swap(other.ids_);
    values_.swap(other.values_);
    return *this;
  }
  ~Interner() = default;

  Id intern(const Value& value) {
    const auto [entry, added] = ids_.try_emplace(value, as<Id>(values_.size()));
    if (added) values_.push_back(&entry->first);
    return entry->second;
  }

  const Value& operator[](Id id) const { return *values_[index(id)]; }
  std::size_t size() const { return values_.size(); }

 private:
  std::map<Value, Id> ids_;
  std::vector<const Value*> values_;
};

}  // namespace mpirewind
