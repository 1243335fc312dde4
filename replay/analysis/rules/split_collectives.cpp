// A file has at most one split collective under way, and no other collective call until its end (MPI 4.1, 14.4.5).
#include <utility>

#include "replay/analysis/rules/checks.hpp"
#include "traces/census.hpp"

namespace mpirewind {
namespace {

// Hints and atomicity involve no I/O.
bool is_collective_io(Function function) {
  return semantics(function).action == Action::collective && semantics(function).variant != Variant::hints &&
         function != Function::File_set_atomicity;
}

class FileSplits {
 public:
  FileSplits(const Trace& /*trace*/, BrokenRules& broken) : broken_(&broken) {}

  void follow(EventRef event, const Call& call) {
    const Variant variant = semantics(call.function).variant;
    if (was_made_to_fail(call)) return;
    if (variant == Variant::split_end) {
      if (!exists(begin_) || begin_of(call.function) != begun_) report(Rule::split_not_begun, event, {});
      begin_ = {};
      return;
    }
    if (is_collective_io(call.function)) finish(event);
    if (variant != Variant::split_begin) return;
    // The end of a begin that failed is no second mistake.
    const bool refused = call.outcome == Outcome::rejected;
    in_order_ = !refused && !exists(begin_);
    begin_ = refused ? EventRef() : event;
    begun_ = call.function;
  }

  void finish(EventRef deadline) {
    if (exists(begin_)) report(Rule::split_left_open, begin_, deadline);
  }

 private:
  // Nothing more is said until a pair begins in order.
  void report(Rule rule, EventRef call, EventRef other) {
    if (std::exchange(in_order_, false)) broken_->add(rule, call, other);
  }

  BrokenRules* broken_;
  EventRef begin_;
  Function begun_ = Function::Other;
  bool in_order_ = true;
};

}  // namespace

void check_split_collectives(const Trace& trace, BrokenRules& broken) {
  const auto is_split = [](const Semantics& meaning) {
    return meaning.variant == Variant::split_begin || meaning.variant == Variant::split_end;
  };
  if (calls_any(trace, is_split)) follow_processes<EachObject<FileSplits, Object::file>>(trace, broken);
}

}  // namespace mpirewind
