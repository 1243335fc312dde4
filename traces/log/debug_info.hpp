// Source lines and function names, from a binary's DWARF or else its symbols. The only code that uses libdw.
#pragma once

#include <memory>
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
  // Innermost first, and more than one where functions were inlined or left no frame. Never empty. `callee` is the MPI
  // function that is called there, if any.
  std::vector<SourceLine> lines_at(std::uint64_t offset, std::string_view callee) const;

 private:
  struct UnitRange {
    std::uint64_t start;
    std::uint64_t end;
    std::uint64_t unit;  // the offset of its entry
  };

  void index_units();
  std::vector<SourceLine> lines_of_code(std::uint64_t offset, std::string_view callee) const;
  std::vector<SourceLine> lines_without_frame(std::uint64_t offset, std::string_view callee,
                                              const SourceLine& caller) const;
  std::vector<SourceLine> lines_of_tail_call(std::uint64_t function, std::string_view callee) const;
  bool has_tail_call(std::string_view callee) const;
  const UnitRange* unit_at(std::uint64_t offset) const;
  std::string symbol_starting_at(std::uint64_t offset) const;
  std::string symbol_at(std::uint64_t offset) const;

  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  Dwfl_Module* module_ = nullptr;
  std::vector<UnitRange> units_;  // in order of their starts
};

// All that its line tables name.
std::vector<std::string> source_files_of(const std::string& binary);

}  // namespace mpirewind
