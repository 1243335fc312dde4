// Turns the addresses in logs into stacks, and finds the loops in the files that those name. `record` stores both in
// the recording, so that they outlive the binaries and sources; what is not stored there is looked up, if those are
// still the same.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "traces/log/debug_info.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

Stack frames_of(const std::vector<SourceLine>& script);

class SourceLines {
 public:
  struct Module {
    LoggedModule identity;
    std::map<std::uint64_t, std::vector<SourceLine>>
        lines;                           // by offset; also the tail calls after it, by that with a high bit
    std::unique_ptr<DebugInfo> binary;   // opened on demand
    std::unique_ptr<DebugInfo> symbols;  // likewise, without the debugging information that is kept elsewhere
  };
  using Address = std::pair<Module*, std::uint64_t>;

  // A damaged file becomes a gap.
  SourceLines(const std::filesystem::path& folder, std::vector<Gap>& gaps);

  Module& module(const LoggedModule& identity);
  // It ends at the program's main function.
  Stack stack_of(const std::vector<Address>& addresses, std::string_view callee);
  Stack stack_of(const LoggedStack& logged, const std::vector<LoggedModule>& modules);

  // Takes note of the files of a stack that stack_of() did not give.
  void read_sources(const Stack& stack);
  // Those of all stacks so far that could be read.
  std::vector<SourceFile> sources() const;

  // Of the innermost loop around a call that has been made `repeats` times in a row.
  LoopExit exit_of_loop_around(const Stack& stack, std::uint64_t repeats);

  // Looks up every address in the folder's logs. False, with errno set, if there are new lines that cannot be stored.
  static bool store(const std::filesystem::path& folder);

 private:
  const std::vector<SourceLine>& lines_at(Address address, std::string_view callee);
  const std::vector<SourceLine>& tail_calls_at(Address address, std::string_view callee);
  std::vector<DebugInfo::CompiledCall> calls_compiled_with(const Frame& frame) const;
  void note_unrun_branches(const std::vector<Stack>& stacks);
  const std::vector<LoopExit>& exits_in(const SourceFile& file);
  void name_entry_point(Address address);

  std::map<LoggedModule, Module> modules_;
  std::map<std::string, SourceFile> files_;             // by path
  std::map<std::string, std::vector<LoopExit>> exits_;  // of their loops; only a program with windows needs these
  std::map<std::string, Frame> sought_;                 // by path: a frame in each
  bool grown_ = false;
};

}  // namespace mpirewind
