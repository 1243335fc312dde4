// A file has at most one split collective under way, and no other collective call until its end (MPI 4.1, 14.4.5).
#include <map>
#include <utility>

#include "replay/analysis/rules/follow_processes.hpp"
#include "traces/census.hpp"

namespace mpirewind {
namespace {

// Hints and atomicity involve no I/O.
bool is_collective_io(Function function) {
  return semantics(function).action == Action::collective && semantics(function).variant != Variant::hints &&
         function != Function::File_set_atomicity;
}

class ProcessFiles {
 public:
  ProcessFiles(const Trace& /*trace*/, BrokenRules& broken) : broken_(broken) {}

  void follow(EventRef event, const Call& call) {
    const Semantics& meaning = semantics(call.function);
    if (meaning.makes == Object::file && raw(call.made) >= 0) files_[call.made] = {};
    const auto found = files_.find(call.comm);
    if (found == files_.end()) return;
    File& file = found->second;
    if (meaning.variant == Variant::split_end) {
      if (!exists(file.begin) || begin_of(call.function) != file.begun) report(file, Rule::split_not_begun, event, {});
      file.begin = {};
      return;
    }
    if (exists(file.begin) && is_collective_io(call.function)) report(file, Rule::split_left_open, file.begin, event);
    if (meaning.variant == Variant::split_begin) {
      // The end of a begin that failed is no second mistake.
      const bool refused = call.outcome == Outcome::rejected;
      file = refused ? File{.in_order = false} : File{event, call.function, !exists(file.begin)};
    }
    if (meaning.frees == Object::file && call.outcome == Outcome::returned) files_.erase(found);
  }

  void finish(EventRef finalize) {
    for (auto& [handle, file] : files_) {
      if (exists(file.begin)) report(file, Rule::split_left_open, file.begin, finalize);
    }
  }

 private:
  struct File {
    EventRef begin;
    Function begun = Function::Other;
    bool in_order = true;
  };

  // Nothing more is said until a pair begins in order.
  void report(File& file, Rule rule, EventRef call, EventRef other) {
    if (std::exchange(file.in_order, false)) broken_.add(rule, call, other);
  }

  BrokenRules& broken_;
  std::map<Handle, File> files_;
};

}  // namespace

void check_split_collectives(const Trace& trace, BrokenRules& broken) {
  const auto is_split = [](const Semantics& meaning) {
    return meaning.variant == Variant::split_begin || meaning.variant == Variant::split_end;
  };
  if (calls_any(trace, is_split)) follow_processes<ProcessFiles>(trace, broken);
}

}  // namespace mpirewind
