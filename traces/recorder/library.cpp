#include "traces/recorder/library.hpp"

#include <dlfcn.h>

#include <string_view>

namespace mpirewind::recorder {
namespace {

Word open_mpi_object(const std::string& name) { return to_word(find_real(("ompi_" + name).c_str())); }

// In the order of MPICH's handles.
constexpr std::array<std::pair<const char*, Reduction>, 14> predefined_reductions{{
    {"max", Reduction::max},
    {"min", Reduction::min},
    {"sum", Reduction::sum},
    {"prod", Reduction::prod},
    {"land", Reduction::land},
    {"band", Reduction::band},
    {"lor", Reduction::lor},
    {"bor", Reduction::bor},
    {"lxor", Reduction::lxor},
    {"bxor", Reduction::bxor},
    {"minloc", Reduction::minloc},
    {"maxloc", Reduction::maxloc},
    {"replace", Reduction::replace},
    {"no_op", Reduction::no_op},
}};

Abi open_mpi_abi() {
  Abi abi{.open_mpi = true,
          .any_source = -1,
          .proc_null = -2,
          .root = -4,
          .lock_exclusive = 1,
          .cartesian = 1,
          .graph = 2,
          .error_in_status = 18,
          .error_pending = 19,
          .in_place = 1,
          .status_ignore = 0,
          .status_size = 24,
          .comm_world = open_mpi_object("mpi_comm_world"),
          .comm_self = open_mpi_object("mpi_comm_self"),
          .comm_null = open_mpi_object("mpi_comm_null"),
          .window_null = open_mpi_object("mpi_win_null"),
          .file_null = open_mpi_object("mpi_file_null"),
          .group_null = open_mpi_object("mpi_group_null"),
          .group_empty = open_mpi_object("mpi_group_empty"),
          .type_null = open_mpi_object("mpi_datatype_null"),
          .request_null = open_mpi_object("request_null"),
          .message_null = open_mpi_object("message_null"),
          .message_no_proc = open_mpi_object("message_no_proc"),
          .packed = open_mpi_object("mpi_packed"),
          .byte = open_mpi_object("mpi_byte")};
  for (const auto& [name, reduction] : predefined_reductions) {
    abi.reductions.emplace_back(open_mpi_object(std::string("mpi_op_") + name), reduction);
  }
  abi.reductions.emplace_back(open_mpi_object("mpi_op_null"), Reduction::null);
  return abi;
}

Abi mpich_abi() {
  Abi abi{.any_source = -2,
          .proc_null = -1,
          .root = -3,
          .lock_exclusive = 234,
          .cartesian = 2,
          .graph = 1,
          .error_in_status = 17,
          .error_pending = 18,
          .in_place = ~Word{0},
          .status_ignore = 1,
          .status_size = 20,
          .comm_world = 0x44000000,
          .comm_self = 0x44000001,
          .comm_null = 0x04000000,
          .window_null = 0x20000000,
          .file_null = 0,
          .group_null = 0x08000000,
          .group_empty = 0x48000000,
          .type_null = 0x0c000000,
          .request_null = 0x2c000000,
          .message_null = 0x2c000000,
          .message_no_proc = 0x6c000000,
          .packed = 0x4c00010f,
          .byte = 0x4c00010d};
  Word op = 0x58000000;
  for (const auto& predefined : predefined_reductions) abi.reductions.emplace_back(++op, predefined.second);
  abi.reductions.emplace_back(0x18000000, Reduction::null);
  return abi;
}

// MPICH can also be built with the standard ABI of MPI 5, under the same version text.
bool has_mpich_abi(std::string_view version, void* symbol) {
  Dl_info module{};
  if (dladdr(symbol, &module) == 0 || std::strstr(module.dli_fname, "libmpi_abi") != nullptr) return false;
  const auto names = {"MPICH", "Intel(R) MPI", "MVAPICH", "ParaStation"};
  return std::ranges::any_of(names, [&](const char* name) { return version.find(name) != std::string_view::npos; });
}

// MPICH aligns its text with tabs or runs of spaces.
std::string first_line_of(const std::string& text) {
  std::string line = text.substr(0, text.find('\n'));
  std::ranges::replace(line, '\t', ' ');
  line.erase(std::unique(line.begin(), line.end(), [](char left, char right) { return left == ' ' && right == ' '; }),
             line.end());
  return line;
}

struct ErrorNumbers {
  ErrorClass error;
  int open_mpi;
  int mpich;
};

constexpr std::array<ErrorNumbers, 33> error_numbers{{
    {ErrorClass::buffer, 1, 1},     {ErrorClass::count, 2, 2},
    {ErrorClass::type, 3, 3},       {ErrorClass::tag, 4, 4},
    {ErrorClass::comm, 5, 5},       {ErrorClass::rank, 6, 6},
    {ErrorClass::request, 7, 19},   {ErrorClass::root, 8, 7},
    {ErrorClass::group, 9, 8},      {ErrorClass::op, 10, 9},
    {ErrorClass::topology, 11, 10}, {ErrorClass::topology, 12, 11},
    {ErrorClass::argument, 13, 12}, {ErrorClass::truncate, 15, 14},
    {ErrorClass::internal, 17, 16}, {ErrorClass::no_memory, 39, 34},
    {ErrorClass::spawn, 50, 42},    {ErrorClass::port, 43, 38},
    {ErrorClass::name, 38, 33},     {ErrorClass::name, 48, 41},
    {ErrorClass::window, 53, 45},   {ErrorClass::synchronisation, 47, 50},
    {ErrorClass::file, 30, 27},     {ErrorClass::file, 42, 37},
    {ErrorClass::file, 20, 20},     {ErrorClass::file, 28, 25},
    {ErrorClass::file, 35, 32},     {ErrorClass::argument, 22, 53},
    {ErrorClass::argument, 24, 46}, {ErrorClass::argument, 26, 52},
    {ErrorClass::argument, 37, 47}, {ErrorClass::argument, 49, 51},
    {ErrorClass::argument, 68, 55},
}};

}  // namespace

Library identify_library() {
  std::string text(8192, '\0');  // MPICH's MPI_MAX_LIBRARY_VERSION_STRING, the largest
  int length = 0;
  if (ask<"PMPI_Get_library_version">(text.data(), &length) != 0) return {};
  text.resize(std::strlen(text.c_str()));
  Library library{.version = first_line_of(text)};
  if (open_mpi_object("mpi_comm_world") != 0) {
    library.abi = open_mpi_abi();
    library.known = true;
  } else if (has_mpich_abi(text, find_real("PMPI_Get_library_version"))) {
    library.abi = mpich_abi();
    library.known = true;
  }
  return library;
}

Reduction Abi::reduction(Word op) const {
  const auto found = std::ranges::find(reductions, op, &std::pair<Word, Reduction>::first);
  return found == reductions.end() ? Reduction::user : found->second;
}

Status Abi::status(const void* raw_status) const {
  const auto* words = static_cast<const std::int32_t*>(raw_status);
  const auto low = [&](int at) { return std::uint64_t{static_cast<std::uint32_t>(words[at])}; };
  if (open_mpi) return {rank(words[0]), receive_tag(words[1]), {low(4) | low(5) << 32U}};
  return {rank(words[2]), receive_tag(words[3]), {low(0) | low(1) >> 1U << 32U}};
}

bool Abi::cancelled(const void* raw_status) const {
  const auto* words = static_cast<const std::uint32_t*>(raw_status);
  return open_mpi ? words[3] != 0 : (words[1] & 1U) != 0;
}

int Abi::error_of(const void* raw_status) const { return static_cast<const int*>(raw_status)[open_mpi ? 2 : 4]; }

// MPICH keeps the class in the seven low bits of a code, and Open MPI's codes are their classes.
int Abi::class_number(int code) { return code < 0 ? code : code % 128; }

ErrorClass Abi::error_class(int code) const {
  const auto found =
      std::ranges::find(error_numbers, class_number(code), open_mpi ? &ErrorNumbers::open_mpi : &ErrorNumbers::mpich);
  return found == error_numbers.end() ? ErrorClass::other : found->error;
}

}  // namespace mpirewind::recorder
