#include "traces/recorder/library.hpp"

#include <dlfcn.h>

#include <string_view>

#include "traces/log/error_numbers.hpp"

namespace mpirewind::recorder {
namespace {

Word open_mpi_object(const std::string& name) { return to_word(find_real(("ompi_" + name).c_str())); }

struct PredefinedReduction {
  Reduction reduction;
  const char* open_mpi_name;
  Word standard_handle;
};

// In the order of MPICH's handles.
constexpr std::array<PredefinedReduction, 14> predefined_reductions{{
    {Reduction::max, "max", 0x23},
    {Reduction::min, "min", 0x22},
    {Reduction::sum, "sum", 0x21},
    {Reduction::prod, "prod", 0x24},
    {Reduction::land, "land", 0x30},
    {Reduction::band, "band", 0x28},
    {Reduction::lor, "lor", 0x31},
    {Reduction::bor, "bor", 0x29},
    {Reduction::lxor, "lxor", 0x32},
    {Reduction::bxor, "bxor", 0x2a},
    {Reduction::minloc, "minloc", 0x38},
    {Reduction::maxloc, "maxloc", 0x39},
    {Reduction::replace, "replace", 0x3c},
    {Reduction::no_op, "no_op", 0x3d},
}};

Abi open_mpi_abi() {
  Abi abi{.kind = AbiKind::open_mpi,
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
          .byte = open_mpi_object("mpi_byte"),
          .errors_are_fatal = open_mpi_object("mpi_errors_are_fatal")};
  for (const auto& [reduction, name, unused] : predefined_reductions) {
    abi.reductions.emplace_back(open_mpi_object(std::string("mpi_op_") + name), reduction);
  }
  abi.reductions.emplace_back(open_mpi_object("mpi_op_null"), Reduction::null);
  return abi;
}

Abi mpich_abi() {
  Abi abi{.kind = AbiKind::mpich,
          .any_source = -2,
          .proc_null = -1,
          .root = -3,
          .lock_exclusive = 234,
          .cartesian = 2,
          .graph = 1,
          .tag_bound_key = 0x64400001,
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
          .byte = 0x4c00010d,
          .errors_are_fatal = 0x54000000};
  Word op = 0x58000000;
  for (const auto& predefined : predefined_reductions) abi.reductions.emplace_back(++op, predefined.reduction);
  abi.reductions.emplace_back(0x18000000, Reduction::null);
  return abi;
}

Abi standard_abi() {
  Abi abi{.kind = AbiKind::standard,
          .inner_kind = open_mpi_object("mpi_comm_world") != 0 ? AbiKind::open_mpi : AbiKind::standard,
          .any_source = -1,
          .any_tag = -2,
          .proc_null = -3,
          .root = -4,
          .lock_exclusive = 301,
          .cartesian = 211,
          .graph = 212,
          .tag_bound_key = 501,
          .thread_levels = {0, 1024, 2048, 4096},
          .error_in_status = 19,
          .error_pending = 18,
          .in_place = 1,
          .status_ignore = 0,
          .status_size = 32,
          .comm_world = 0x101,
          .comm_self = 0x102,
          .comm_null = 0x100,
          .window_null = 0x110,
          .file_null = 0x118,
          .group_null = 0x108,
          .group_empty = 0x109,
          .type_null = 0x200,
          .request_null = 0x180,
          .message_null = 0x128,
          .message_no_proc = 0x129,
          .packed = 0x207,
          .byte = 0x247,
          .errors_are_fatal = 0x141};
  for (const auto& [reduction, name, handle] : predefined_reductions) abi.reductions.emplace_back(handle, reduction);
  abi.reductions.emplace_back(0x20, Reduction::null);
  return abi;
}

// MPICH 4.2 and 4.3 offer drafts of the standard ABI, which cannot be asked for their version.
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

ErrorClass error_class_in(AbiKind kind, int code) {
  const auto found = std::ranges::find(error_numbers, Abi::class_number(code),
                                       [&](const ErrorNumbers& row) { return row.numbers[index(kind)]; });
  return found == error_numbers.end() ? ErrorClass::other : found->error;
}

}  // namespace

Library identify_library() {
  std::string text(8192, '\0');  // MPICH's MPI_MAX_LIBRARY_VERSION_STRING, the largest
  int length = 0;
  if (ask<"PMPI_Get_library_version">(text.data(), &length) != 0) return {};
  text.resize(std::strlen(text.c_str()));
  Library library{.version = first_line_of(text), .description = text};
  // A library that has this function says -1 in its own ABI. Later minor versions only add to the first.
  int major = -1;
  int minor = -1;
  if (ask<"PMPI_Abi_get_version">(&major, &minor) == 0 && major >= 0) {
    library.abi_version = std::to_string(major) + "." + std::to_string(minor);
    library.abi = standard_abi();
    library.known = major == 1;
  } else if (open_mpi_object("mpi_comm_world") != 0) {
    library.abi = open_mpi_abi();
    library.known = true;
  } else if (has_mpich_abi(text, find_real("PMPI_Get_library_version"))) {
    library.abi = mpich_abi();
    library.known = true;
  }
  return library;
}

int Abi::thread_level(int passed) const {
  const auto found = std::ranges::find(thread_levels, passed);
  return found == thread_levels.end() ? 0 : static_cast<int>(found - thread_levels.begin());
}

Reduction Abi::reduction(Word op) const {
  const auto found = std::ranges::find(reductions, op, &std::pair<Word, Reduction>::first);
  return found == reductions.end() ? Reduction::user : found->second;
}

Status Abi::status(const void* raw_status) const {
  const auto* words = static_cast<const std::int32_t*>(raw_status);
  const auto low = [&](int at) { return std::uint64_t{static_cast<std::uint32_t>(words[at])}; };
  if (kind == AbiKind::open_mpi) return {rank(words[0]), receive_tag(words[1]), {low(4) | low(5) << 32U}};
  if (kind == AbiKind::mpich) return {rank(words[2]), receive_tag(words[3]), {low(0) | low(1) >> 1U << 32U}};
  // The standard leaves the rest of a status to each library.
  std::int64_t size = 0;
  ask<"PMPI_Get_count_c">(raw_status, byte, &size);
  return {rank(words[0]), receive_tag(words[1]), {static_cast<std::uint64_t>(std::max<std::int64_t>(size, 0))}};
}

bool Abi::cancelled(const void* raw_status) const {
  const auto* words = static_cast<const std::uint32_t*>(raw_status);
  if (kind != AbiKind::standard) return kind == AbiKind::open_mpi ? words[3] != 0 : (words[1] & 1U) != 0;
  int flag = 0;
  ask<"PMPI_Test_cancelled">(raw_status, &flag);
  return flag != 0;
}

int Abi::error_of(const void* raw_status) const {
  return static_cast<const int*>(raw_status)[kind == AbiKind::mpich ? 4 : 2];
}

// MPICH keeps the class in the seven low bits of a code, and Open MPI's codes are their classes.
int Abi::class_number(int code) { return code < 0 ? code : code % 128; }

ErrorClass Abi::error_class(int code) const { return error_class_in(kind, code); }

ErrorClass Abi::inner_error_class(int code) const { return error_class_in(inner_kind, code); }

}  // namespace mpirewind::recorder
