// The real MPI library, which is found when it is first called and used without its header. Every parameter of an MPI
// function is an integer or a pointer, so a call is a row of machine words, and the three ABIs differ only in their
// constants, the width of a handle and the layout of a status.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "traces/call.hpp"

namespace mpirewind::recorder {

using Word = std::uintptr_t;
using Words = std::array<Word, 13>;  // as many as MPI_Rget_accumulate takes
using Entry = int (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

// The first definition of the name, past any wrapper, or null. It also looks into libraries that were loaded privately.
void* find_real(const char* name);

[[gnu::always_inline]] inline int invoke(Entry entry, const Words& words) {
  return [&]<std::size_t... at>(std::index_sequence<at...>) __attribute__((always_inline)) {
    return entry(words[at]...);
  }
  (std::make_index_sequence<std::tuple_size_v<Words>>());
}

template <typename Value>
Word to_word(Value value) {
  if constexpr (std::is_pointer_v<Value>) {
    return reinterpret_cast<Word>(value);
  } else {
    return static_cast<Word>(value);
  }
}

template <std::size_t size>
struct SymbolName {
  std::array<char, size> text{};
  constexpr SymbolName(const char (&name)[size]) { std::copy_n(name, size, text.begin()); }
};

// Calls the library on the recorder's own behalf: ask<"PMPI_Comm_size">(comm, &size).
template <SymbolName name>
int ask(auto... arguments) {
  static const auto entry = reinterpret_cast<Entry>(find_real(name.text.data()));
  return entry != nullptr ? invoke(entry, {to_word(arguments)...}) : -1;
}

// Room for an MPI_Status of any ABI.
struct alignas(8) RawStatus {
  std::array<std::int32_t, 8> words{};
};

// Open MPI's own, MPICH's, which its derivatives share, and that of MPI 5.0, chapter 20, which any library may offer.
enum class AbiKind : std::uint8_t { open_mpi, mpich, standard };

// A constant in each of them, in that order.
template <typename Value>
using ByAbi = std::array<Value, 3>;

struct Abi {
  static constexpr int undefined = -32766;

  AbiKind kind = AbiKind::mpich;
  AbiKind inner_kind = kind;  // of the error codes that the library passes around inside
  int any_source = 0;
  int any_tag = -1;
  int proc_null = 0;
  int root = 0;
  int lock_exclusive = 0;
  int cartesian = 0;
  int graph = 0;
  int tag_bound_key = 0;
  std::array<int, 4> thread_levels{0, 1, 2, 3};
  int error_in_status = 0;
  int error_pending = 0;
  Word in_place = 0;
  Word status_ignore = 0;
  std::size_t status_size = 0;
  Word comm_world = 0;
  Word comm_self = 0;
  Word comm_null = 0;
  Word window_null = 0;
  Word file_null = 0;
  Word group_null = 0;
  Word group_empty = 0;
  Word type_null = 0;
  Word request_null = 0;
  Word message_null = 0;
  Word message_no_proc = 0;
  Word packed = 0;
  Word byte = 0;
  Word errors_are_fatal = 0;
  std::vector<std::pair<Word, Reduction>> reductions;

  bool has_wide_handles() const { return kind != AbiKind::mpich; }
  std::size_t handle_size() const { return has_wide_handles() ? sizeof(Word) : sizeof(std::uint32_t); }
  // A register that carries a narrower argument has junk in its upper half.
  Word handle(Word word) const { return has_wide_handles() ? word : static_cast<std::uint32_t>(word); }
  Word handle_at(const void* array, std::size_t position = 0) const {
    return has_wide_handles() ? static_cast<const Word*>(array)[position]
                              : static_cast<const std::uint32_t*>(array)[position];
  }
  void put_handle(void* array, std::size_t position, Word handle) const {
    const auto narrow = static_cast<std::uint32_t>(handle);
    std::memcpy(static_cast<char*>(array) + position * handle_size(),
                has_wide_handles() ? static_cast<const void*>(&handle) : &narrow, handle_size());
  }

  Rank rank(int passed) const {
    if (passed >= 0) return as<Rank>(passed);
    if (passed == any_source) return Rank::any;
    if (passed == proc_null) return Rank::null;
    return passed == root ? Rank::root : as<Rank>(std::max(passed, raw(Rank::root) + 1));
  }
  static Tag send_tag(int passed) { return as<Tag>(std::max(passed, raw(Tag::any) + 1)); }
  Tag receive_tag(int passed) const { return passed == any_tag ? Tag::any : send_tag(passed); }

  int thread_level(int passed) const;  // as ThreadLevel
  Reduction reduction(Word op) const;
  Status status(const void* raw_status) const;
  bool cancelled(const void* raw_status) const;
  int error_of(const void* raw_status) const;
  static int class_number(int code);
  ErrorClass error_class(int code) const;
  ErrorClass inner_error_class(int code) const;
};

struct Library {
  std::string version;      // its first line
  std::string description;  // the whole text
  std::string abi_version;  // of the standard ABI, if that is in use
  bool known = false;
  Abi abi;
};

// May be called before MPI_Init.
Library identify_library();

}  // namespace mpirewind::recorder
