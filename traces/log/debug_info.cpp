#include "traces/log/debug_info.hpp"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "traces/log/fortran_source.hpp"
#include "traces/log/machine_calls.hpp"

namespace mpirewind {
namespace {

constexpr Dwfl_Callbacks offline_callbacks{.find_elf = dwfl_build_id_find_elf,
                                           .find_debuginfo = dwfl_standard_find_debuginfo,
                                           .section_address = dwfl_offline_section_address};

constexpr Dwfl_Callbacks binary_only_callbacks{.find_elf = dwfl_build_id_find_elf,
                                               .find_debuginfo = [](auto...) { return -1; },
                                               .section_address = dwfl_offline_section_address};

Dwfl_Module* open_module(Dwfl* session, const std::string& path) {
  std::error_code error;
  if (session == nullptr || !std::filesystem::is_regular_file(path, error)) return nullptr;
  Dwfl_Module* found = dwfl_report_elf(session, path.c_str(), path.c_str(), -1, 0, true);
  dwfl_report_end(session, nullptr, nullptr);
  return found;
}

// "Comm::exchange" for the symbol of "Comm::exchange(int) const".
std::string readable_name(const std::string& symbol) {
  std::string plain = symbol.substr(0, symbol.find_first_of(".@"));
  if (!plain.starts_with("_Z")) return plain;
  const std::unique_ptr<char, void (*)(void*)> text(abi::__cxa_demangle(plain.c_str(), nullptr, nullptr, nullptr),
                                                    std::free);
  if (!text) return plain;
  const std::string name = text.get();
  int depth = 0;
  for (std::size_t at = name.rfind(')'); at != std::string::npos; --at) {
    depth += name[at] == ')' ? 1 : 0;
    if (name[at] == '(' && --depth == 0) return name.substr(0, at);
  }
  return text.get();
}

std::string text_attribute(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
  return text != nullptr ? text : "";
}

Dwarf_Word number_attribute(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number);
  return number;
}

// A template's full name runs over several lines.
std::string function_name(Dwarf_Die& function) {
  const std::string symbol = text_attribute(function, DW_AT_linkage_name);
  const std::string full = symbol.starts_with("_Z") ? readable_name(symbol) : "";
  return full.empty() || full.find('<') != std::string::npos ? text_attribute(function, DW_AT_name) : full;
}

std::string full_path(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return {};
  return (std::filesystem::path(text_attribute(unit, DW_AT_comp_dir)) / file).lexically_normal();
}

// Outermost first. The code of a lambda, of a Fortran `contains` or of an OpenMP region lies outside its parent's.
bool find_functions(Dwarf_Die& scope, Dwarf_Addr address, std::vector<Dwarf_Die>& functions) {
  Dwarf_Die child;
  for (int end = dwarf_child(&scope, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    if ((tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) && dwarf_haspc(&child, address) > 0) {
      if (tag == DW_TAG_subprogram) functions.clear();
      functions.push_back(child);
      find_functions(child, address, functions);
      return true;
    }
    if (dwarf_haschildren(&child) > 0 && find_functions(child, address, functions)) return true;
  }
  return false;
}

// How many x86-64 call instructions in `code` have the target of the one with which it ends.
std::size_t like_calls_in(std::string_view code) {
  constexpr std::size_t call_size = 5;
  const auto target_at = [&](std::size_t at) {
    std::int32_t distance = 0;
    std::memcpy(&distance, &code[at + 1], sizeof distance);
    return code[at] == '\xe8' ? std::optional(static_cast<std::int64_t>(at) + distance) : std::nullopt;
  };
  std::size_t count = 0;
  for (std::size_t at = 0; at + 2 * call_size <= code.size(); ++at) {
    count += target_at(at) && target_at(at) == target_at(code.size() - call_size) ? 1 : 0;
  }
  return count;
}

std::string_view code_between(Dwfl_Module* module, Dwarf_Addr first, Dwarf_Addr last) {
  Dwarf_Addr offset = first;
  Dwarf_Addr bias = 0;
  const Elf_Data* section = elf_getdata(dwfl_module_address_section(module, &offset, &bias), nullptr);
  if (section == nullptr || section->d_buf == nullptr || offset + (last - first) >= section->d_size) return {};
  return {static_cast<const char*>(section->d_buf) + offset, last - first + 1};
}

void mend_fortran_line(Dwfl_Module* module, Dwarf_Die& unit, Dwarf_Die& procedure, Dwarf_Addr address,
                       std::string_view callee, SourceLine& line) {
  int first_line = 0;
  if (callee.empty() || !text_attribute(unit, DW_AT_producer).starts_with("GNU Fortran") ||
      dwarf_decl_line(&procedure, &first_line) != 0) {
    return;
  }
  const auto given = static_cast<int>(line.line);
  const FortranLine role = given == first_line ? FortranLine::other : role_of_fortran_line(line.file, line.line);
  if (role == FortranLine::ends_procedure) {
    line.line =
        find_fortran_call(line.file, {callee, static_cast<unsigned>(first_line), 0, SIZE_MAX}).value_or(line.line);
    return;
  }
  if (given != first_line && role == FortranLine::other) return;
  int previous_line = given;
  Dwarf_Addr start = address + 1;  // of the code that has no line of its own
  while (Dwarf_Line* row = dwarf_haspc(&procedure, start - 1) > 0 ? dwarf_getsrc_die(&unit, start - 1) : nullptr) {
    if (dwarf_lineno(row, &previous_line) != 0 || previous_line != given || dwarf_lineaddr(row, &start) != 0) break;
  }
  const LostCall call{callee, static_cast<unsigned>(first_line), static_cast<unsigned>(previous_line),
                      like_calls_in(code_between(module, start, address)),
                      role == FortranLine::ends_block ? line.line : UINT64_MAX};
  line.line = find_fortran_call(line.file, call).value_or(line.line);
}

std::vector<SourceLine> lines_in_unit(Dwfl_Module* module, Dwarf_Die& unit, Dwarf_Addr address,
                                      std::string_view callee) {
  Dwarf_Line* row = dwarf_getsrc_die(&unit, address);
  int number = 0;
  if (row == nullptr || dwarf_lineno(row, &number) != 0) return {{}};
  SourceLine line{.file = full_path(unit, dwarf_linesrc(row, nullptr, nullptr)), .line = static_cast<unsigned>(number)};
  std::vector<Dwarf_Die> functions;
  if (!find_functions(unit, address, functions)) return {line};
  mend_fortran_line(module, unit, functions.back(), address, callee, line);
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&unit, &files, nullptr);
  std::vector<SourceLine> lines;
  for (; !functions.empty(); functions.pop_back()) {
    Dwarf_Die& function = functions.back();
    line.function = function_name(function);
    lines.push_back(line);
    line.file = full_path(unit, dwarf_filesrc(files, number_attribute(function, DW_AT_call_file), nullptr, nullptr));
    line.line = number_attribute(function, DW_AT_call_line);
  }
  return lines;
}

// `visit` gets each one's entry, an address inside its instruction, and the entry that names its target.
void for_each_call_site(Dwarf_Die& scope, const auto& visit) {
  Dwarf_Die site;
  for (int end = dwarf_child(&scope, &site); end == 0; end = dwarf_siblingof(&site, &site)) {
    if (dwarf_tag(&site) != DW_TAG_call_site && dwarf_tag(&site) != DW_TAG_GNU_call_site) {
      for_each_call_site(site, visit);
      continue;
    }
    Dwarf_Attribute attribute;
    Dwarf_Addr address = 0;
    if (dwarf_formaddr(dwarf_attr(&site, DW_AT_call_pc, &attribute), &address) != 0) {
      if (dwarf_formaddr(dwarf_attr(&site, DW_AT_call_return_pc, &attribute), &address) != 0)
        dwarf_lowpc(&site, &address);
      --address;
    }
    Dwarf_Die target = site;  // before DWARF 5 it has its target's names itself
    dwarf_formref_die(dwarf_attr(&site, DW_AT_call_origin, &attribute), &target);
    visit(site, address, target);
  }
}

void find_jumps(Dwarf_Die& function, Dwarf_Addr bias, std::vector<DebugInfo::Jump>& found) {
  for_each_call_site(function, [&](Dwarf_Die& site, Dwarf_Addr address, Dwarf_Die& target) {
    const bool is_jump =
        dwarf_hasattr(&site, DW_AT_call_tail_call) != 0 || dwarf_hasattr(&site, DW_AT_GNU_tail_call) != 0;
    if (!is_jump || dwarf_haspc(&function, address) <= 0) return;
    const std::string symbol = text_attribute(target, DW_AT_linkage_name);
    found.push_back(
        {address + bias, symbol.empty() ? text_attribute(target, DW_AT_name) : symbol, function_name(target)});
    if (Dwarf_Addr start = 0;
        dwarf_tag(&target) == DW_TAG_subprogram && dwarf_lowpc(&target, &start) == 0 && start != 0)
      found.back().target = start + bias;
  });
}

std::string_view section_at(Dwfl_Module* module, Dwarf_Addr address) {
  Dwarf_Addr bias = 0;
  GElf_Shdr header{};
  std::size_t names = 0;
  Elf* file = dwfl_module_getelf(module, &bias);
  if (gelf_getshdr(dwfl_module_address_section(module, &address, &bias), &header) == nullptr ||
      elf_getshdrstrndx(file, &names) != 0)
    return {};
  const char* name = elf_strptr(file, names, header.sh_name);
  return name != nullptr ? name : "";
}

bool needs_other_library(Elf* file) {
  constexpr std::array usual{"libmpi",    "libopen-", "libc.",       "libm.",       "libdl.",  "librt.",  "libpthread",
                             "libstdc++", "libgcc",   "libgfortran", "libquadmath", "libgomp", "ld-linux"};
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file, section)) != nullptr;) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_DYNAMIC) continue;
    GElf_Dyn entry{};
    for (int nth = 0; gelf_getdyn(elf_getdata(section, nullptr), nth, &entry) != nullptr; ++nth) {
      const char* name = entry.d_tag == DT_NEEDED ? elf_strptr(file, header.sh_link, entry.d_un.d_val) : nullptr;
      const auto names_it = [&](const char* prefix) { return std::string_view(name).starts_with(prefix); };
      if (name != nullptr && std::ranges::none_of(usual, names_it)) return true;
    }
  }
  return false;
}

}  // namespace

DebugInfo::DebugInfo(const LoggedModule& module, Depth depth)
    : session_(dwfl_begin(depth == Depth::lines ? &offline_callbacks : &binary_only_callbacks), dwfl_end) {
  Dwfl_Module* found = open_module(session_.get(), module.path);
  Dwarf_Addr unused = 0;
  if (found == nullptr || dwfl_module_getelf(found, &unused) == nullptr) return;
  const unsigned char* id = nullptr;
  const int length = std::max(dwfl_module_build_id(found, &id, &unused), 0);
  if (std::string_view(reinterpret_cast<const char*>(id), length) != module.build_id) return;
  module_ = found;
  if (depth == Depth::lines) index_units();
}

// libdw's own index needs .debug_aranges, which clang does not write.
void DebugInfo::index_units() {
  Dwarf_Addr bias = 0;
  for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module_, unit, &bias)) != nullptr;) {
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (std::ptrdiff_t next = 0; (next = dwarf_ranges(unit, next, &base, &start, &end)) > 0;) {
      if (start != 0) units_.push_back({start + bias, end + bias, dwarf_dieoffset(unit)});  // 0: dropped by the linker
    }
  }
  std::ranges::stable_sort(units_, {}, &UnitRange::start);
}

// In a stripped binary the nearest symbol may belong to another function.
std::string DebugInfo::symbol_at(std::uint64_t offset) const {
  GElf_Off inside = 0;
  GElf_Sym symbol{};
  const char* name = dwfl_module_addrinfo(module_, offset, &inside, &symbol, nullptr, nullptr, nullptr);
  return name != nullptr && inside < symbol.st_size ? readable_name(name) : "";
}

const DebugInfo::UnitRange* DebugInfo::unit_at(std::uint64_t offset) const {
  const auto after = std::ranges::upper_bound(units_, offset, {}, &UnitRange::start);
  return after != units_.begin() && offset < std::prev(after)->end ? &*std::prev(after) : nullptr;
}

std::vector<SourceLine> DebugInfo::lines_at(std::uint64_t offset, std::string_view callee) const {
  std::vector<SourceLine> lines(1);
  Dwarf_Addr bias = 0;
  Dwarf_Die unit;
  const UnitRange* range = unit_at(offset);
  if (range != nullptr && dwarf_offdie(dwfl_module_getdwarf(module_, &bias), range->unit, &unit) != nullptr)
    lines = lines_in_unit(module_, unit, offset - bias, callee);
  if (lines.back().function.empty()) lines.back().function = symbol_at(offset);
  return lines;
}

bool DebugInfo::starts_function(std::uint64_t offset) const {
  GElf_Off inside = 0;
  GElf_Sym symbol{};
  return dwfl_module_addrinfo(module_, offset, &inside, &symbol, nullptr, nullptr, nullptr) != nullptr && inside == 0 &&
         GELF_ST_TYPE(symbol.st_info) == STT_FUNC;
}

DebugInfo::Target DebugInfo::target_of_call(std::uint64_t offset) const {
  using enum CallInstruction::Kind;
  Dwarf_Addr bias = 0;
  GElf_Ehdr header{};
  gelf_getehdr(dwfl_module_getelf(module_, &bias), &header);
  const auto [kind, distance] =
      call_ending(code_between(module_, offset + 1 - CallInstruction::size_max, offset), header.e_machine);
  const std::uint64_t place = offset + static_cast<std::uint64_t>(distance);
  if (kind == direct && starts_function(place)) return {place};
  return {.is_indirect =
              kind == indirect || (kind == through_variable && !section_at(module_, place).starts_with(".got"))};
}

// One that is only used has the offset 0.
const std::map<std::string, std::uint64_t>& DebugInfo::functions() const {
  const int count = functions_.empty() ? dwfl_module_getsymtab(module_) : 0;
  for (int nth = 1; nth < count; ++nth) {
    GElf_Sym symbol{};
    GElf_Addr offset = 0;
    const char* name = dwfl_module_getsym_info(module_, nth, &symbol, &offset, nullptr, nullptr, nullptr);
    const bool is_defined = symbol.st_shndx != SHN_UNDEF;
    if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && (symbol.st_size > 0 || !is_defined) &&
        std::strstr(name, ".cold") == nullptr)
      functions_.try_emplace(std::string(name, std::strcspn(name, ".@")), is_defined ? offset : 0);
  }
  return functions_;
}

std::vector<DebugInfo::Jump> DebugInfo::jumps_of(std::uint64_t function) const {
  Dwarf_Addr bias = 0;
  Dwarf_Die unit;
  std::vector<Dwarf_Die> scopes;
  std::vector<Jump> jumps;
  const UnitRange* range = unit_at(function);
  if (range != nullptr && dwarf_offdie(dwfl_module_getdwarf(module_, &bias), range->unit, &unit) != nullptr &&
      find_functions(unit, function - bias, scopes))
    find_jumps(scopes.front(), bias, jumps);
  for (Jump& jump : jumps) {
    const auto found = functions().find(jump.symbol);
    if (!jump.target && found != functions().end() && unit_at(found->second) != nullptr) jump.target = found->second;
  }
  return jumps;
}

std::vector<DebugInfo::CompiledCall> DebugInfo::calls_near(std::uint64_t offset, const std::string& file) const {
  Dwarf_Addr bias = 0;
  Dwarf_Die unit;
  std::vector<CompiledCall> calls;
  const UnitRange* range = unit_at(offset);
  if (range == nullptr || dwarf_offdie(dwfl_module_getdwarf(module_, &bias), range->unit, &unit) == nullptr)
    return calls;
  for_each_call_site(unit, [&](Dwarf_Die& /*site*/, Dwarf_Addr address, Dwarf_Die& target) {
    const std::string callee = text_attribute(target, DW_AT_name);
    Dwarf_Line* row = callee.starts_with("MPI_") ? dwarf_getsrc_die(&unit, address) : nullptr;
    int line = 0;
    if (row != nullptr && dwarf_lineno(row, &line) == 0 &&
        full_path(unit, dwarf_linesrc(row, nullptr, nullptr)) == file)
      calls.push_back({callee, static_cast<std::uint32_t>(line)});
  });
  return calls;
}

bool DebugInfo::has_foreign_code() const {
  const auto is_foreign = [&](const auto& function) {
    const auto& [symbol, offset] = function;
    const bool is_of_start_up = symbol == "_start" || symbol.starts_with("__libc_") || symbol.starts_with("_dl_") ||
                                symbol.starts_with("_ZTh") || symbol == "atexit" || symbol == "call_weak_fn";
    return offset == 0 ? symbol == "dlopen" : unit_at(offset) == nullptr && !is_of_start_up;
  };
  if (Dwarf_Addr bias = 0; !has_foreign_code_) {
    has_foreign_code_ = !functions().contains("main") || std::ranges::any_of(functions(), is_foreign) ||
                        needs_other_library(dwfl_module_getelf(module_, &bias));
  }
  return *has_foreign_code_;
}

std::vector<std::string> source_files_of(const std::string& binary) {
  constexpr std::size_t units_max = 200;
  const std::unique_ptr<Dwfl, void (*)(Dwfl*)> session(dwfl_begin(&offline_callbacks), dwfl_end);
  Dwfl_Module* module = open_module(session.get(), binary);
  std::vector<std::string> paths;
  Dwarf_Addr bias = 0;
  Dwarf_Die* unit = nullptr;
  for (std::size_t read = 0; read < units_max && (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr; ++read) {
    Dwarf_Files* files = nullptr;
    std::size_t count = 0;
    if (dwarf_getsrcfiles(unit, &files, &count) != 0) continue;
    for (std::size_t nth = 0; nth < count; ++nth)
      paths.push_back(full_path(*unit, dwarf_filesrc(files, nth, nullptr, nullptr)));
  }
  return paths;
}

}  // namespace mpirewind
