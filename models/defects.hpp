// A known defect of a library, as data: the calls that set it off, what then happens, and how to avoid it. A trigger is
// a condition on one call and its circumstances, and never the shape of one program.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "models/collectives/rules.hpp"
#include "models/resources.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

class TomlTable;

// An MPI setting in the environment that has a value, or lists it as I_MPI_FABRICS=shm:ofa lists ofa.
struct SettingIs {
  std::string name;
  std::string value;
};

// Every condition that is given must hold.
struct Trigger {
  std::vector<Function> calls;
  std::uint64_t after = 0;  // the process has made so many of those calls before
  std::uint64_t nodes_from = 1;
  std::optional<Algorithm> algorithm;  // that the library chooses for this collective
  bool shifted_type = false;           // the receive type's true lower bound is not its lower bound
  std::optional<Resource> exhausts;    // the call meets this ceiling through what the library keeps of ended jobs
  std::optional<SettingIs> with;       // taken to hold if the trace does not have the variable
  std::optional<SettingIs> unless;

  bool names(Function function) const;
  bool allowed_by(const Trace& trace) const;  // by its settings
};

struct KnownDefect {
  std::string name;
  std::string versions;
  std::string effect;  // completes a sentence that starts with the library's title
  std::string workaround;
  std::string source;
  bool fatal = true;  // the call does not return; otherwise it does silent harm
  Trigger trigger;
};

// Reads one [[defect]] table into the list. One of the same name is amended, or with `fixed = true` removed.
void read_defect(TomlTable& table, std::vector<KnownDefect>& defects);

}  // namespace mpirewind
