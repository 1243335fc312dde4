#include "traces/log/source_caches.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "traces/text.hpp"

namespace mpirewind {
namespace {

using Stretch = SourceFlow::Stretch;
using WriteKind = SourceFlow::Write::Kind;

bool have_in_common(const Names& one, const Names& other) {
  return std::ranges::any_of(one, [&](const std::string& name) { return other.contains(name); });
}

// All of a statement, but for a conditional expression.
Tokens test_in(Tokens statement) {
  const auto end = std::ranges::find(statement, "?");
  if (end == statement.end()) return statement;
  auto first = end;
  for (int depth = 0; first != statement.begin() && (depth += nesting_of(first[-1])) <= 0;) --first;
  return {first, end};
}

// What some statements do, with the functions that they call.
struct RegionEffects {
  Names stored;
  Names assigned;
  Names passed_on;      // to functions of other files
  Names made_in_place;  // members and the like, each of which holds one object
  bool keeps = false;   // what it makes, in a table or in new memory
  bool releases = false;
  bool calls_unseen = false;  // a function of another file, which may keep it
};

// What a condition depends on.
struct LookUp {
  Names read;
  Names carried;
  Names passed_on;
  bool inserts = false;  // as a map's try_emplace() does
};

class CacheFinder {
 public:
  explicit CacheFinder(const SourceFlow& source) : source_(source) {
    for (std::size_t statement = 0; statement < source.size(); ++statement) {
      for (const SourceFlow::Write& write : source.effects_of(statement).writes) {
        if (source.is_loop(statement) && write.kind == WriteKind::counts) counters_.insert(write.name);
        if (has_token(statement, "defaultdict")) self_filling_.insert(write.name);
      }
    }
  }

  std::vector<LineRange> find() const {
    std::vector<LineRange> fills;
    for (std::size_t statement = 0; statement < source_.size(); ++statement) {
      std::optional<Stretch> fill = memoised_by_python(statement);
      for (const Stretch guarded : guarded_by(statement)) {
        if (may_be_fill(statement, guarded)) fill = guarded;
      }
      if (fill) fills.push_back({source_[statement].lines.first, source_[fill->end - 1].lines.last});
      for (const Stretch part : filled_until_evicted_by(statement))
        fills.push_back({source_[part.first].lines.first, source_[part.end - 1].lines.last});
    }
    return fills;
  }

 private:
  bool has_token(std::size_t statement, std::string_view token) const {
    return std::ranges::count(source_[statement].tokens, token) > 0;
  }

  std::optional<Stretch> memoised_by_python(std::size_t statement) const {
    const auto speaks_of = [&](std::initializer_list<const char*> parts) {
      return std::ranges::any_of(source_[statement].tokens,
                                 [&](const auto& one) { return contains_any_of(one, parts); });
    };
    if (source_.language() != Language::python) return std::nullopt;
    const auto fills_on_demand = [&](const std::string& name, const std::string& next) {
      return next == "[" && self_filling_.contains(name);
    };
    const Tokens tokens = source_[statement].tokens;
    if (speaks_of({"defaultdict", "__missing__"}) ||
        std::ranges::adjacent_find(tokens, fills_on_demand) != tokens.end())
      return Stretch{statement, source_[statement].end};
    if (!source_.begins_with(statement, {"@"}) || !speaks_of({"cache", "memo"})) return std::nullopt;
    std::size_t function = statement;
    while (function + 1 < source_.size() && source_.begins_with(function, {"@"})) ++function;
    return Stretch{statement, source_[function].end};
  }

  bool allocates(std::size_t statement) const {
    const auto is_allocator = [](const SourceFlow::FunctionCall& call) { return call.name.ends_with("alloc"); };
    return has_token(statement, "new") || std::ranges::any_of(source_.effects_of(statement).calls, is_allocator);
  }

  // The statements that run or not as this one decides.
  std::vector<Stretch> guarded_by(std::size_t statement) const {
    const bool is_branch = source_.begins_with(statement, {"if", "elif", "elseif", "else", "switch", "select", "try"});
    if (!is_branch && !source_.is_loop(statement)) {
      const bool chooses = has_token(statement, "?") || has_token(statement, "if") || has_token(statement, "or");
      return chooses ? std::vector<Stretch>{{statement, statement + 1}} : std::vector<Stretch>();
    }
    if (!is_branch) {
      // One that starts its own counter runs whatever it did before.
      const auto& writes = source_.effects_of(statement).writes;
      const bool resumes = source_.language() == Language::c
                               ? std::ranges::count(writes, WriteKind::assigns, &SourceFlow::Write::kind) == 0
                               : has_token(statement, "while");
      return resumes ? std::vector<Stretch>{{statement, source_[statement].end}} : std::vector<Stretch>();
    }
    std::vector<Stretch> guarded{{statement + 1, source_.end_of_branches(statement)}};
    const std::size_t last = source_[statement].end - 1;
    if (source_.begins_with(last, {"return", "continue", "cycle", "goto"}) && !source_.checks_for_error(statement))
      guarded.push_back({last + 1, source_.function_around(statement).end});
    if (source_.begins_with(last, {"break"}) && source_[statement].parent != SourceStatement::none) {
      const std::size_t loop = source_[statement].parent;
      guarded.push_back({source_[loop].end, source_.end_of_branches(loop)});
    }
    return guarded;
  }

  void note_unknown_calls(std::size_t statement, Names& passed_on) const {
    for (const SourceFlow::FunctionCall& call : source_.effects_of(statement).calls) {
      if (!source_.is_foreign(call)) continue;
      if (!call.receiver.empty()) passed_on.insert(call.receiver);
      for (const Tokens argument : call.arguments) {
        for (const std::string& name : argument)
          if (is_identifier(name) && !counters_.contains(name)) passed_on.insert(name);
      }
    }
  }

  RegionEffects effects_of(Stretch guarded) const {
    RegionEffects region;
    Names made;
    bool has_new_memory = false;
    for (const Stretch part : source_.code_run_by(guarded)) {
      for (std::size_t statement = part.first; statement < part.end; ++statement) {
        const SourceFlow::Effects& effects = source_.effects_of(statement);
        note_unknown_calls(statement, region.passed_on);
        region.calls_unseen |=
            std::ranges::any_of(effects.calls, [&](const auto& call) { return source_.is_foreign(call); });
        has_new_memory |= allocates(statement);
        region.releases |= std::ranges::any_of(effects.calls, [](const SourceFlow::FunctionCall& call) {
          return call.name != "free" &&
                 contains_any_of(call.name, {"free", "close", "destroy", "disconnect", "pop", "erase"});
        });
        for (const SourceFlow::Write& write : effects.writes) {
          const bool is_made = !effects.calls.empty() || (!write.value.empty() && made.contains(write.value.back()));
          if (write.kind == WriteKind::stores) {
            region.stored.insert(write.name);
            region.keeps |= is_made && (write.in_table || has_new_memory);
            if (is_made) region.made_in_place.insert(write.name);
          } else if (!counters_.contains(write.name) || statement == guarded.first) {
            if (std::ranges::none_of(effects.calls, &SourceFlow::FunctionCall::is_mpi))
              region.assigned.insert(write.name);
            if (is_made) made.insert(write.name);
          }
        }
      }
    }
    return region;
  }

  LookUp look_up_in(std::size_t condition) const {
    const std::size_t tested = source_.begins_with(condition, {"try"}) ? source_[condition].end - 1 : condition;
    const Tokens test = test_in(source_[tested].tokens);
    SourceFlow::Origins origins = source_.origins_of(test, tested);
    LookUp found{std::move(origins.names), std::move(origins.carried)};
    if (std::ranges::count(test, "(") > 0) origins.statements.insert(tested);
    std::vector<Stretch> callers;
    for (const std::size_t statement : origins.statements) {
      callers.push_back({statement, statement + 1});
      note_unknown_calls(statement, found.passed_on);
      const SourceFlow::Effects& effects = source_.effects_of(statement);
      found.inserts |= std::ranges::any_of(effects.calls, [&](const SourceFlow::FunctionCall& call) {
        return std::ranges::count(effects.writes, call.receiver, &SourceFlow::Write::name) > 0;
      });
      if (!allocates(statement)) continue;
      for (const SourceFlow::Write& write : effects.writes) {
        if (!found.carried.contains(write.name) && write.kind == WriteKind::assigns) found.read.erase(write.name);
      }
    }
    for (const Stretch function : source_.functions_called_by(callers)) {
      for (std::size_t statement = function.first + 1; statement < function.end; ++statement) {
        found.read.insert(source_[statement].tokens.begin(), source_[statement].tokens.end());
        found.carried.insert(source_[statement].tokens.begin(), source_[statement].tokens.end());
      }
    }
    return found;
  }

  // As in `if (step < 16)` or `if (step / 365 == 0)`, which turn false for good.
  bool bounds_a_counter(std::size_t condition) const {
    const auto has_counter_before = [&](std::size_t statement, std::string_view sign) {
      const Tokens tokens = source_[statement].tokens;
      const auto counter =
          std::ranges::find_if(tokens, [&](const std::string& name) { return counters_.contains(name); });
      return std::any_of(counter, tokens.end(), [&](const std::string& token) { return token.starts_with(sign); });
    };
    if (source_.is_loop(condition)) return false;
    std::set<std::size_t> origins = source_.origins_of(source_[condition].tokens, condition).statements;
    origins.insert(condition);
    const auto divides = [&](std::size_t statement) { return has_counter_before(statement, "/"); };
    const auto wraps = [&](std::size_t statement) { return has_token(statement, "%") || has_token(statement, "mod"); };
    return (has_counter_before(condition, "<") || std::ranges::any_of(origins, divides)) &&
           std::ranges::none_of(origins, wraps);
  }

  // Whether the branch takes an entry out of what it has found not to be empty, and leaves the making to other code.
  bool takes_from_pool(std::size_t branch, const LookUp& look_up) const {
    const Stretch arm{branch + 1, source_[branch].end};
    bool reads_entry = false;
    for (std::size_t statement = arm.first; statement < arm.end; ++statement) {
      const auto& calls = source_.effects_of(statement).calls;
      if (std::ranges::any_of(calls, &SourceFlow::FunctionCall::is_mpi)) return false;
      reads_entry |= has_token(statement, "[") || !calls.empty();
      const auto pops = [&](const auto& call) {
        return call.name.starts_with("pop") && look_up.read.contains(call.receiver);
      };
      if (std::ranges::any_of(calls, pops)) return true;
    }
    const bool leaves = source_.begins_with(arm.end - 1, {"return"}) || source_.end_of_branches(branch) > arm.end;
    return reads_entry && leaves && have_in_common(effects_of(arm).assigned, look_up.carried);
  }

  bool may_be_fill(std::size_t condition, Stretch guarded) const {
    const RegionEffects region = effects_of(guarded);
    const LookUp look_up = look_up_in(condition);
    if (look_up.inserts || takes_from_pool(condition, look_up)) return true;
    // A cache of another file is asked and filled with the same argument.
    if (guarded.first != condition && have_in_common(region.passed_on, look_up.passed_on)) return true;
    if (have_in_common(region.made_in_place, look_up.read) && has_null_test(condition)) return true;
    if ((region.keeps || region.calls_unseen) && guarded.first == condition + 1 && bounds_a_counter(condition))
      return true;
    return region.keeps &&
           (have_in_common(region.stored, look_up.read) || have_in_common(region.assigned, look_up.carried));
  }

  // As opposed to one of a quantity, which may stand in a function that does nothing else.
  bool has_null_test(std::size_t condition) const {
    const auto compares = [&](std::size_t statement) {
      return has_any_of(source_[statement].tokens, {"<", ">", "<=", ">="});
    };
    const auto only_compares = [&](Stretch function) {
      return function.end == function.first + 2 && compares(function.first + 1);
    };
    return !compares(condition) &&
           std::ranges::none_of(source_.functions_called_by({{condition, condition + 1}}), only_compares);
  }

  // The code that fills a table whose old entries this branch releases, once there are enough of them.
  std::vector<Stretch> filled_until_evicted_by(std::size_t branch) const {
    const bool counts = std::ranges::any_of(std::array{">", ">=", "gt", "ge", "%", "mod", "[", "size", "len"},
                                            [&](const char* token) { return has_token(branch, token); });
    if (!source_.begins_with(branch, {"if", "while"}) || !counts || source_.checks_for_error(branch)) return {};
    const Stretch guarded{branch + 1, source_[branch].end};
    if (!effects_of(guarded).releases) return {};
    Names released;
    const std::vector<Stretch> code = source_.code_run_by(guarded);
    for (const Stretch part : code) {
      for (std::size_t statement = part.first; statement < part.end; ++statement)
        released.insert(source_[statement].tokens.begin(), source_[statement].tokens.end());
    }
    const auto fills_it = [&](const SourceFlow::Write& write) {
      return write.kind == WriteKind::stores && released.contains(write.name);
    };
    std::vector<Stretch> filling;
    for (std::size_t statement = 0; statement < source_.size(); ++statement) {
      const auto is_releasing = [&](Stretch part) { return part.holds(statement); };
      if (std::ranges::none_of(source_.effects_of(statement).writes, fills_it) ||
          std::ranges::any_of(code, is_releasing))
        continue;
      const std::size_t parent = source_[statement].parent;
      filling.push_back({parent == SourceStatement::none ? statement : parent + 1, statement + 1});
    }
    return filling;
  }

  const SourceFlow& source_;
  Names counters_;      // of the file's loops
  Names self_filling_;  // Python's tables that make what they lack
};

}  // namespace

std::vector<LineRange> cache_fills_in_source(const SourceFlow& source) { return CacheFinder(source).find(); }

}  // namespace mpirewind
