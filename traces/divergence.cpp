#include "traces/divergence.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>

#include "traces/describe.hpp"
#include "traces/forks.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t branches_shown_max = 4;
constexpr std::size_t parting_lines_max = 7;
// Ranks that have both made more steps than this since they differed have different roles.
constexpr std::size_t steps_since_parting_max = 24;

std::string routine_name(const Frame& frame) {
  return frame.function.empty() ? place_of(frame) : describe(Frame{.function = frame.function});
}

// Without a source line, the module is named once for the whole routine.
std::string short_place(const Frame& frame) {
  return frame.file.empty() && !frame.module.empty() ? fmt::format("+{:#x}", frame.offset) : place_of(frame);
}

std::string routine_title(const Frame& frame) {
  const std::string name = frame.function.empty() ? "one routine" : routine_name(frame);
  const bool has_module = frame.file.empty() && !frame.module.empty();
  return has_module ? name + " of " + std::filesystem::path(frame.module).filename().string() : name;
}

// " > solve() > halo()" for the frames inside the one at `depth`.
std::string callees_of(const Stack& stack, std::size_t depth, std::size_t most) {
  std::string text;
  for (std::size_t shown = 0; depth > 0 && shown < most; ++shown) text += " > " + routine_name(stack[--depth]);
  return depth > 0 && most > 1 ? text + " > ..." : text;
}

// The ranks whose last call was one function from one site.
struct LastCall {
  Function function = Function::Other;
  const Stack* stack = nullptr;
  std::vector<ProcessId> processes;
  ThreadId example = ThreadId::none;
};

// The thread that waits, or else the first.
ThreadId telling_thread(const Trace& trace, const Process& process) {
  for (const ThreadId thread : process.threads) {
    const Sequence& events = trace[thread].events;
    if (!events.empty() && events.call(events.size() - 1).outcome != Outcome::returned) return thread;
  }
  return process.threads.front();
}

std::vector<LastCall> last_calls_of_first_job(const Trace& trace) {
  std::map<std::pair<Function, SiteId>, std::size_t> numbers;
  std::vector<LastCall> last_calls;
  for (std::uint32_t rank = 0; rank < trace.jobs.front().size; ++rank) {
    const Process& process = trace.processes[rank];
    const ThreadId thread = telling_thread(trace, process);
    const Sequence& events = trace[thread].events;
    if (events.empty() || process.ending.fate == Fate::unknown) continue;
    const Call& last = events.call(events.size() - 1);
    if (last.site == SiteId::none) continue;
    const auto [entry, added] = numbers.try_emplace({last.function, last.site}, last_calls.size());
    if (added) last_calls.push_back({last.function, &trace.sites[last.site], {}, thread});
    last_calls[entry->second].processes.push_back(as<ProcessId>(rank));
  }
  return last_calls;
}

// The statements of one routine, numbered as they are met.
class Statements {
 public:
  using Number = std::uint32_t;
  static constexpr Number elsewhere = UINT32_MAX;

  Statements(const Trace& trace, Activation routine) : trace_(&trace), routine_(routine) {}

  Number number_of(Function function, const Stack& stack) {
    const auto depth = depth_in(stack, routine_);
    if (!depth) return elsewhere;
    const auto [entry, added] = numbers_.try_emplace({stack[*depth], *depth == 0 ? function : Function::Other},
                                                     static_cast<Number>(known_.size()));
    if (added) known_.push_back({&stack, *depth, function});
    return entry->second;
  }

  // One step for each MPI call that the routine makes itself, and one for each stay in a routine that it calls.
  std::vector<Number> history_of(ThreadId thread) {
    std::map<std::pair<Function, SiteId>, Number> by_site;
    std::vector<Number> steps;
    Number previous = elsewhere;
    const Sequence& events = (*trace_)[thread].events;
    for (Position position = 0; position < events.size(); ++position) {
      const Call& call = events.call(position);
      if (position + 1 < events.size() && !keeps_step(call)) continue;
      const auto [entry, added] = by_site.try_emplace({call.function, call.site});
      if (added) entry->second = number_of(call.function, trace_->sites[call.site]);
      const Number step = entry->second;
      if (step != elsewhere && (step != previous || known_[step].depth == 0)) steps.push_back(step);
      previous = step;
    }
    return steps;
  }

  std::size_t size() const { return known_.size(); }

  std::string text_of(Number number) const {
    const auto& [stack, depth, function] = known_[number];
    const std::string callee = depth == 0 ? std::string(name_of(function)) : routine_name((*stack)[depth - 1]);
    const std::string place = short_place((*stack)[depth]);
    return place.empty() ? callee : callee + " at " + place;
  }

 private:
  struct Known {
    const Stack* stack = nullptr;
    std::size_t depth = 0;
    Function function = Function::Other;
  };

  // How often a rank polls, or picks among requests, depends on timing.
  static bool keeps_step(const Call& call) {
    const Semantics& meaning = semantics(call.function);
    const bool local =
        meaning.action == Action::acquire || meaning.action == Action::release || meaning.action == Action::local;
    return !local && meaning.form != Form::poll && meaning.quantifier != Quantifier::some;
  }

  const Trace* trace_;
  Activation routine_;
  std::map<std::pair<Frame, Function>, Number> numbers_;
  std::vector<Known> known_;
};

using History = std::vector<Statements::Number>;

// Keeps what `other` does too, and the last step.
History shared_steps(const History& own, const History& other, std::size_t statements) {
  std::vector<bool> shared(statements);
  for (const auto step : other) shared[step] = true;
  History kept;
  for (std::size_t at = 0; at < own.size(); ++at) {
    if (shared[own[at]] || at + 1 == own.size()) kept.push_back(own[at]);
  }
  return kept;
}

// How many steps two histories share, if they then differ and that was lately. If one merely ends, it is only behind.
std::optional<std::size_t> steps_before_parting(const History& one, const History& other) {
  const auto common = static_cast<std::size_t>(std::ranges::mismatch(one, other).in1 - one.begin());
  const std::size_t since = std::min(one.size(), other.size()) - common;
  return common > 1 && since > 0 && since <= std::min(steps_since_parting_max, common) ? std::optional(common)
                                                                                       : std::nullopt;
}

class DivergenceFinder {
 public:
  explicit DivergenceFinder(const Trace& trace) : trace_(&trace) {}

  std::vector<std::string> find() {
    const std::vector<LastCall> last_calls = last_calls_of_first_job(*trace_);
    Branch all;
    for (const LastCall& last_call : last_calls) all.push_back(&last_call);
    for (pending_.push_back(all); !pending_.empty() && lines_.size() + 3 <= parting_lines_max;) {
      const Branch next = std::move(pending_.front());
      pending_.erase(pending_.begin());
      if (next.size() > 1) describe_fork(next);
    }
    return telling_ ? std::move(lines_) : std::vector<std::string>();
  }

 private:
  using Branch = std::vector<const LastCall*>;

  static std::vector<const Stack*> stacks_of(const Branch& branch) {
    std::vector<const Stack*> stacks;
    for (const LastCall* last_call : branch) stacks.push_back(last_call->stack);
    return stacks;
  }

  static std::vector<ProcessId> processes_in(const Branch& branch) {
    std::vector<ProcessId> processes;
    for (const LastCall* last_call : branch)
      processes.insert(processes.end(), last_call->processes.begin(), last_call->processes.end());
    return processes;
  }

  void describe_fork(const Branch& last_calls) {
    const Activation routine = common_activation(stacks_of(last_calls));
    if (routine.empty()) return;
    Statements statements(*trace_, routine);
    std::map<Statements::Number, Branch> by_statement;
    for (const LastCall* last_call : last_calls)
      by_statement[statements.number_of(last_call->function, *last_call->stack)].push_back(last_call);
    if (by_statement.size() < 2) return;
    std::vector<Branch> branches;
    branches.reserve(by_statement.size());
    for (auto& [statement, branch] : by_statement) branches.push_back(std::move(branch));
    // The odd ones out come first.
    std::ranges::stable_sort(branches, {}, [](const Branch& branch) { return processes_in(branch).size(); });

    lines_.push_back(fmt::format("{} are at {} places in {}", describe(*trace_, processes_in(last_calls)),
                                 branches.size(), routine_title(routine[0])));
    if (branches.size() > branches_shown_max)
      branches.erase(branches.begin() + branches_shown_max - 1, branches.end() - 1);
    bool parted = false;
    for (std::size_t odd = 0; odd + 1 < branches.size() && !parted; ++odd)
      parted = describe_history(statements, branches[odd].front()->example, branches.back().front()->example);
    for (const Branch& branch : branches) describe_last_call(branch, routine);
    // Further in, ranks that have parted differ as a matter of course.
    if (parted) return pending_.clear();
    pending_.insert(pending_.end(), branches.begin(), branches.end());
  }

  void describe_last_call(const Branch& branch, Activation routine) {
    const Stack& stack = *branch.front()->stack;
    const std::size_t depth = depth_in(stack, routine).value_or(0);
    const bool forks_again = branch.size() > 1;
    telling_ |= depth > 1;
    lines_.push_back(fmt::format("  now {}: {}{}{}", describe(*trace_, processes_in(branch)), short_place(stack[depth]),
                                 callees_of(stack, depth, forks_again ? 1 : 3),
                                 forks_again ? "" : fmt::format(" > {}", name_of(branch.front()->function))));
  }

  bool describe_history(Statements& statements, ThreadId first, ThreadId second) {
    History one = statements.history_of(first);
    History other = statements.history_of(second);
    auto common = steps_before_parting(one, other);
    if (!common) {
      // A root has statements of its own all along.
      const std::size_t all_steps = one.size() + other.size();
      History shared = shared_steps(one, other, statements.size());
      other = shared_steps(other, one, statements.size());
      one = std::move(shared);
      if (2 * (one.size() + other.size()) >= all_steps) common = steps_before_parting(one, other);
    }
    if (!common) return false;
    const auto last = one[*common - 1];
    const auto visits = static_cast<std::uint64_t>(std::ranges::count(std::span(one).first(*common), last));
    const std::array names{trace_->name_of((*trace_)[first].process), trace_->name_of((*trace_)[second].process)};
    lines_.push_back(fmt::format("  ranks {} and {} were in step up to {}{}", names[0], names[1],
                                 visits > 1 ? fmt::format("call {} of ", format_count(visits)) : "",
                                 statements.text_of(last)));
    lines_.push_back(fmt::format("  then rank {} went to {}, and rank {} to {}", names[0],
                                 statements.text_of(one[*common]), names[1], statements.text_of(other[*common])));
    return telling_ = true;
  }

  const Trace* trace_;
  std::vector<Branch> pending_;
  std::vector<std::string> lines_;
  bool telling_ = false;
};

}  // namespace

std::vector<std::string> describe_partings(const Trace& trace) { return DivergenceFinder(trace).find(); }

std::string describe_branch(const Stack& stack, const Stack& other) {
  const std::array stacks{&stack, &other};
  const auto depth = depth_in(stack, common_activation(stacks));
  return depth ? describe(stack[*depth]) + callees_of(stack, *depth, 3) : describe(stack);
}

}  // namespace mpirewind
