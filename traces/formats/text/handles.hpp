// The handles that one process holds while its lines are read. A name works like a variable of the program: a call
// stores a handle in it, and it turns null when the handle is released. Numbers are given out lowest first, so every
// turn of a loop makes the same calls.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind::text_format {

// Where a process sits in a communicator, as far as its own lines tell.
struct Membership {
  std::optional<std::int64_t> rank;
  std::optional<std::int64_t> size;
  std::optional<std::int64_t> remote_size;
  bool inter = false;
};

struct Held {
  Object object = Object::none;  // none for a matched message
  Membership membership;
  Side receive;  // of the call that made a request
  bool persistent = false;
  bool active = true;
  std::string name;
  std::uint64_t age = 0;
};

// The object that stands for all those which share their numbers with `object`.
Object range_of(Object object);

class HeldHandles {
 public:
  // A name, a number, or one of world, self, null, unknown and none.
  Handle resolve(std::string_view word, Object object) const;
  bool knows(std::string_view name, Object object) const;
  Handle unused(Object object) const;
  Handle never_used(Object object) const;
  const Held* find(Handle handle, Object object) const;
  // At most `most` of the handles held to such objects that `fits` accepts, from the oldest or from the newest.
  std::vector<Handle> select(Object object, std::size_t most, bool newest, bool (*fits)(const Held&) = nullptr) const;

  void hold(Handle handle, Held held);
  void release(Handle handle, Object object);
  void activate(Handle request);
  void complete(Handle request);

 private:
  using Key = std::pair<Object, Handle>;

  std::map<Key, Held> held_;
  std::map<std::pair<Object, std::uint64_t>, Handle> by_age_;
  std::set<Key> spare_;  // released, or one past a number that was given out
  std::map<std::pair<Object, std::string>, Handle> names_;
  std::uint64_t made_ = 0;
};

// Whether a word for a handle is a name that the writer chose.
bool is_handle_name(std::string_view word);

}  // namespace mpirewind::text_format
