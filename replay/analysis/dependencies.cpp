// Whose fault it is if the calls that break a rule are a library's. The trace has the lines from which the program
// called that library and none of the arguments, so it takes agreement of those lines to clear the program, and a
// difference that can explain the fault to blame it.
#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "replay/analysis/analyses.hpp"
#include "sim/program/library_calls.hpp"
#include "traces/frames.hpp"

namespace mpirewind {
namespace {

const Stack& stack_at(const Diagnosis& diagnosis, EventRef event) {
  return diagnosis.trace().sites[diagnosis.program.call(event).site];
}

// These come about when ranks do different things.
bool is_between_processes(Kind kind) {
  return kind == Kind::deadlock || kind == Kind::collective_mismatch || kind == Kind::unreceived_message ||
         kind == Kind::type_mismatch || kind == Kind::truncation;
}

// The majority of a collective has as much part in a mismatch as the minority.
bool has_part(const Diagnosis& diagnosis, const InvolvedCall& call) {
  return exists(call.event) && (!call.victim || diagnosis.kind == Kind::collective_mismatch);
}

class BlameFinder {
 public:
  BlameFinder(const Diagnosis& diagnosis, const LibraryCalls& calls) : diagnosis_(diagnosis), calls_(calls) {
    for (const InvolvedCall& call : diagnosis.calls) {
      if (!has_part(diagnosis, call)) continue;
      parties_.push_back(call.event);
      const auto number = calls.number_of(call.event);
      if (number && (!exists(first_) || number < calls.number_of(first_))) first_ = call.event;
    }
  }

  // The faulty call that lies under the earliest call into the library.
  EventRef first() const { return first_; }

  Blame blame() const {
    const bool in_one_call =
        std::ranges::all_of(parties_, [&](EventRef one) { return calls_.is_same_call(first_, one); });
    const bool others_wait_there = std::ranges::all_of(diagnosis_.calls, [&](const InvolvedCall& one) {
      return exists(one.event) && calls_.is_same_call(first_, one.event);
    });
    const bool hangs = diagnosis_.kind == Kind::deadlock || diagnosis_.kind == Kind::collective_mismatch;
    // Only a process that the others wait for can have left the faulty call behind.
    if (!in_one_call && !hangs) return Blame::application;
    const bool is_self_contained = calls_.does_both_halves(first_);
    if (!all_agree()) {
      if (is_between_processes(diagnosis_.kind) && !(in_one_call && is_self_contained)) return Blame::application;
      return diagnosis_.kind == Kind::unreceived_message && others_wait_there ? Blame::dependency : Blame::unknown;
    }
    // A run that went on shows that the other half is another call of the program's.
    if (!is_self_contained) {
      const bool went_on = diagnosis_.kind == Kind::deadlock && diagnosis_.evidence != Evidence::observed;
      return went_on ? Blame::application : Blame::unknown;
    }
    if (std::ranges::any_of(stack_at(diagnosis_, first_), lacks_only_line) || may_be_passed_in() ||
        (may_follow_arguments() && (calls_may_differ_by_rank() || may_follow_setting())))
      return Blame::unknown;
    return in_one_call || !may_differ_unseen() ? Blame::dependency : Blame::unknown;
  }

  // Whether other arguments from the program could be all that is wrong. None reaches a library's own start and end.
  bool may_follow_arguments() const { return !calls_.begins_or_ends_mpi(first_); }

 private:
  // Whether the fault lies in a value of the kind that programs pass to libraries: a size, a root, an operation, a
  // peer or a buffer.
  bool may_be_passed_in() const {
    const auto* mismatch = cause_as<CollectiveMismatch>(diagnosis_);
    if (diagnosis_.kind == Kind::deadlock) return diagnosis_.evidence == Evidence::observed && names_a_sender();
    return diagnosis_.kind == Kind::truncation || diagnosis_.kind == Kind::buffer_conflict ||
           cause_as<InvalidArgument>(diagnosis_) != nullptr ||
           (mismatch != nullptr && mismatch->about != Disagreement::operation);
  }

  bool names_a_sender() const {
    return std::ranges::any_of(parties_,
                               [&](EventRef one) { return diagnosis_.program.call(one).receive.peer != Rank::none; });
  }

  // Whether a number that all ranks pass alike, in this call or in an earlier one, could be all that is wrong. None
  // excuses a library whose own sends wait for each other.
  bool may_follow_setting() const {
    if (diagnosis_.kind == Kind::deadlock && !names_a_sender() && !parts_ways()) return false;
    return std::ranges::any_of(diagnosis_.trace().sources, [](const SourceFile& file) {
      return std::ranges::count(file.facts, LineFact::Kind::call_with_setting, &LineFact::kind) > 0;
    });
  }

  // Whether the ranks have taken different ways through the library, as they may if its state differs among them.
  bool parts_ways() const {
    std::map<ProcessId, std::uint64_t> sites;
    for (const InvolvedCall& one : diagnosis_.calls) {
      if (exists(one.event)) sites.try_emplace(one.process, site_key(diagnosis_.program.call(one.event)));
    }
    return std::ranges::any_of(sites, [&](const auto& one) { return one.second != sites.begin()->second; });
  }

  // Where all ranks are stuck alike, only the arguments of that very call can have made them so.
  bool calls_may_differ_by_rank() const {
    const Trace& trace = diagnosis_.trace();
    const auto has_such_call = [](const SourceFile* file, std::optional<std::uint32_t> line) {
      return file != nullptr && std::ranges::any_of(file->facts, [&](const LineFact& fact) {
               return fact.kind == LineFact::Kind::call_of_some_ranks && (!line || fact.lines.holds(*line));
             });
    };
    if (diagnosis_.kind == Kind::deadlock && !parts_ways()) {
      return std::ranges::any_of(stack_at(diagnosis_, first_),
                                 [&](const Frame& frame) { return has_such_call(trace.source_of(frame), frame.line); });
    }
    return trace.sources.empty() || std::ranges::any_of(trace.sources, [&](const SourceFile& file) {
             return has_such_call(&file, std::nullopt);
           });
  }

  bool all_agree() const {
    const Trace& trace = diagnosis_.trace();
    const Process& own = trace[trace[first_.thread].process];
    // Which thread makes which call is often chance.
    if (own.threads.front() != first_.thread) return false;
    std::set<ThreadId> threads;
    for (const InvolvedCall& call : diagnosis_.calls) threads.insert(trace[call.process].threads.front());
    for (const Process& process : trace.processes) {
      if (process.job == own.job && has_come_as_far(process.threads.front())) threads.insert(process.threads.front());
    }
    const auto has_got_there = [&](EventRef one) { return calls_.begun_by(one) > calls_.number_of(first_).value(); };
    return std::ranges::all_of(parties_, has_got_there) &&
           std::ranges::all_of(threads, [&](ThreadId thread) { return calls_.agrees_up_to(first_, thread); });
  }

  // A job that ends in the fault may leave others anywhere before it.
  bool has_come_as_far(ThreadId thread) const {
    return calls_.begun_by({thread, diagnosis_.program.length(thread)}) > calls_.number_of(first_).value();
  }

  // Whether one that has left may have made the call less often than those that are in it.
  bool may_differ_unseen() const {
    return std::ranges::any_of(parties_, [&](EventRef one) {
      const ThreadId thread = diagnosis_.trace()[diagnosis_.program.process_of(one.thread)].threads.front();
      return !calls_.is_same_call(first_, one) && calls_.may_repeat_unseen(thread, calls_.number_of(first_).value());
    });
  }

  const Diagnosis& diagnosis_;
  const LibraryCalls& calls_;
  std::vector<EventRef> parties_;
  EventRef first_;
};

}  // namespace

void blame_dependencies(AnalysisInput& input, Assessment& assessment) {
  std::map<std::string, LibraryCalls> libraries;
  for (Diagnosis& diagnosis : assessment.diagnoses) {
    const auto inside = std::ranges::find_if(diagnosis.calls, [&](const InvolvedCall& call) {
      return has_part(diagnosis, call) && library_call_of(stack_at(diagnosis, call.event));
    });
    // A library ends the job, idles or piles up objects when it is told to.
    const bool is_as_told = diagnosis.kind == Kind::crash || diagnosis.kind == Kind::stall ||
                            diagnosis.kind == Kind::exhaustion || diagnosis.usage;
    if (diagnosis.blame != Blame::application || inside == diagnosis.calls.end() || is_as_told) continue;
    // What it keeps to the end may be its own, or belong to an object that the program never destroyed.
    const bool is_unnamed = std::ranges::any_of(diagnosis.calls, [&](const InvolvedCall& call) {
      const Stack& stack = has_part(diagnosis, call) ? stack_at(diagnosis, call.event) : Stack();
      return !stack.empty() && stack.front().function == function_without_frame && stack.front().file.empty();
    });
    if (diagnosis.kind == Kind::leak || is_unnamed || &diagnosis.trace() != &input.trace()) {
      diagnosis.blame = Blame::unknown;
      diagnosis.remarks.emplace_back(InDependency{inside->event});
      continue;
    }
    const std::string library = dependency_of(*library_call_of(stack_at(diagnosis, inside->event)).entry);
    const BlameFinder finder(diagnosis, libraries.try_emplace(library, input.trace(), library).first->second);
    diagnosis.blame = finder.blame();
    if (diagnosis.blame != Blame::application)
      diagnosis.remarks.emplace_back(InDependency{finder.first(), finder.may_follow_arguments()});
  }
}

}  // namespace mpirewind
