// One MPI call in progress: the words that the program passed, read by role, and what will be logged of it.
#pragma once

#include <span>
#include <vector>

#include "traces/recorder/call_sites.hpp"
#include "traces/recorder/library.hpp"
#include "traces/recorder/parameters.hpp"

namespace mpirewind::recorder {

struct ThreadState;

// Equals the serial of no run of failed polls.
inline constexpr std::uint64_t no_run = UINT64_MAX;

struct Invocation {
  const Abi* abi = nullptr;
  ThreadState* thread = nullptr;
  std::size_t depth = 0;  // how many calls it is inside
  const Binding* binding = nullptr;
  const Semantics* meaning = nullptr;
  const Signature* signature = nullptr;
  Words* words = nullptr;
  CallSite* site = nullptr;

  const void* frame = nullptr;

  bool open = false;
  bool timed = false;
  bool is_routine = false;      // see routine_calls.hpp
  bool repeats_itself = false;  // see window_polls.hpp

  bool borrows_statuses = false;
  bool has_long_array = false;  // its requests are those of the State's LongArray, and are not claimed
  bool revised = false;         // `logged` has gained results since it was entered in the dictionary
  ErrorClass raised = ErrorClass::none;
  std::uint32_t entry = 0;
  std::uint32_t telling = 0;  // the signature's, one load nearer
  Ticks start = 0;
  LoggedCall logged;
  std::vector<Handle> requests;
  std::vector<std::int64_t> conflicts;  // found so far
  Words asked{};                        // before the recorder changed any
  std::uint64_t generation = 0;         // the journal's, if `logged` and `entry` still are what was asked
  std::uint64_t spun = no_run;          // the run in which it has failed, if spinning.hpp may repeat it
  std::vector<RawStatus> own_statuses;  // for a program that ignores them

  bool has(Role role) const { return signature->position[index(role)] != Signature::absent; }
  Word& word(Role role) const { return (*words)[signature->position[index(role)]]; }
  int integer(Role role) const { return static_cast<int>(word(role)); }
  Word handle(Role role) const { return abi->handle(word(role)); }
  std::int64_t count(Role role) const { return binding->large ? static_cast<std::int64_t>(word(role)) : integer(role); }

  template <typename Value = void>
  Value* pointer(Role role) const {
    return reinterpret_cast<Value*>(word(role));
  }
  std::int64_t count_at(Role role, std::size_t position) const {
    return binding->large ? pointer<std::int64_t>(role)[position] : pointer<int>(role)[position];
  }
  // A file is a pointer in every ABI.
  Word handle_behind(Role role, Object kind) const {
    return kind == Object::file ? *pointer<Word>(role) : abi->handle_at(pointer(role));
  }

  // Whether this is a poll that returned without success.
  bool found_nothing() const {
    return meaning->form == Form::poll && *pointer<int>(has(Role::flag) ? Role::flag : Role::done) == 0;
  }

  // The caller appends the `length` values to what this returns.
  std::vector<std::int64_t>& begin_list(CallList list, std::size_t length) {
    logged.lists.push_back(raw(list));
    logged.lists.push_back(static_cast<std::int64_t>(length));
    return logged.lists;
  }
  void add_list(CallList list, std::span<const std::int64_t> values) {
    begin_list(list, values.size()).insert(logged.lists.end(), values.begin(), values.end());
  }

  std::span<const std::int64_t> list(CallList wanted) const {
    for (std::span<const std::int64_t> rest = logged.lists; !rest.empty(); rest = rest.subspan(2 + rest[1])) {
      if (rest[0] == raw(wanted)) return rest.subspan(2, rest[1]);
    }
    return {};
  }

  // For results: the fields, noting that they change.
  CallFields& revise() {
    revised = true;
    generation = 0;
    return logged.fixed;
  }
};

}  // namespace mpirewind::recorder
