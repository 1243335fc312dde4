// Source lines and function names, from a binary's DWARF or else its symbols.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "traces/log/records.hpp"

struct Dwfl;
struct Dwfl_Module;

namespace mpirewind {

class DebugInfo {
 public:
  enum class Depth : std::uint8_t { lines, symbols };

  explicit DebugInfo(const LoggedModule& module, Depth depth = Depth::lines);

  // False if the binary is gone, or has been built anew since the run.
  bool usable() const { return module_ != nullptr; }
  // Innermost first, and more than one where functions were inlined. Never empty. `callee` is the MPI
  // function that is called there, if any.
  std::vector<SourceLine> lines_at(std::uint64_t offset, std::string_view callee) const;

  // Of the call instruction that ends at an offset. Neither is set if it goes to another module.
  struct Target {
    std::optional<std::uint64_t> offset;
    bool is_indirect = false;
  };
  Target target_of_call(std::uint64_t offset) const;
  bool starts_function(std::uint64_t offset) const;

  // A tail call.
  struct Jump {
    std::uint64_t offset = 0;
    std::string symbol;  // empty if it goes through a pointer
    std::string function;
    std::optional<std::uint64_t> target;  // if that has lines here
  };
  std::vector<Jump> jumps_of(std::uint64_t function) const;
  struct CompiledCall {
    std::string callee;
    std::uint32_t line = 0;
  };
  // Those from this file in the unit around an offset. DWARF lists them only for optimised code.
  std::vector<CompiledCall> calls_near(std::uint64_t offset, const std::string& file) const;
  // Whether it has code without lines, or may call any library but MPI and the languages' own.
  bool has_foreign_code() const;

 private:
  struct UnitRange {
    std::uint64_t start;
    std::uint64_t end;
    std::uint64_t unit;  // the offset of its entry
  };

  void index_units();
  const UnitRange* unit_at(std::uint64_t offset) const;
  const std::map<std::string, std::uint64_t>& functions() const;
  std::string symbol_at(std::uint64_t offset) const;

  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  Dwfl_Module* module_ = nullptr;
  std::vector<UnitRange> units_;                            // in order of their starts
  mutable std::map<std::string, std::uint64_t> functions_;  // by symbol
  mutable std::optional<bool> has_foreign_code_;
};

// Those that the line tables of its first units name.
std::vector<std::string> source_files_of(const std::string& binary);

}  // namespace mpirewind
