#include "traces/log/loop_exits.hpp"

#include <algorithm>
#include <regex>
#include <set>
#include <string>

#include "traces/log/loop_parts.hpp"

namespace mpirewind {
namespace {

using Mentions = std::multiset<std::string>;

// Whichever groups took part in each match.
Mentions mentions_in(const std::string& code, const std::regex& form) {
  Mentions names;
  for (std::sregex_iterator match(code.begin(), code.end(), form), end; match != end; ++match) {
    for (std::size_t group = 1; group < match->size(); ++group) {
      if (match->length(group) > 0) names.insert(match->str(group));
    }
  }
  return names;
}

Mentions words_in(const std::string& code) {
  static const std::regex word(R"(\b([a-z_]\w*))");
  return mentions_in(code, word);
}

bool share_a_name(const Mentions& some, const Mentions& others) {
  return std::ranges::any_of(some, [&](const std::string& name) { return others.contains(name); });
}

// Fortran's `/=` compares, and C's is rare.
Mentions changed_in(const std::string& code) {
  static const std::regex change(
      R"(\b(\w+)\s*(?:\[\w*\]\s*)?(?:(?:[-+*|&^]|<<|>>)?=(?!=)|\+\+|--)|(?:\+\+|--|[(,]\s*&)\s*(\w+))");
  return mentions_in(code, change);
}

Mentions counted_in(const std::string& condition) {
  static const std::regex count(R"(\b(\w+)\s*(?:\+\+|--)|(?:\+\+|--)\s*(\w+))");
  return mentions_in(condition, count);
}

// The buffers that one-sided reads fill.
Mentions fetched_in(const std::string& code) {
  static const std::regex read(
      R"((?:(?:mpi_r?|\.)get\s*\(|(?:fetch_and_op|\.get_accumulate)\s*\([^,]{0,80},|compare_and_swap\s*\((?:[^,]{0,80},){2})"
      R"(|mpi_get_accumulate\s*\((?:[^,]{0,80},){3})\s*(?:\(\w+\s*\*\)\s*)?[\[&]?\s*(\w+))");
  return mentions_in(code, read);
}

bool reads_clock(const std::string& code) {
  static const std::regex clock(
      R"(\b(\w*wtime|\w*get_?time\w*|(cpu_)?time|(system_)?clock|now|perf_counter|monotonic)\s*\()");
  return std::regex_search(code, clock);
}

// Other than to let time pass.
bool calls_something(const std::string& code) {
  static const std::regex call(
      R"((\]\s*\(|\b(?!(?:if|while|not|\w*sleep\w*|\w*seconds|\w*yield|\w*pause)\b)\w+\s*\())");
  return std::regex_search(code, call);
}

class LoopReading {
 public:
  LoopReading(const LoopParts& parts, const LoopSplitter& splitter, Language language) {
    for (const std::string& statement : parts.body) {
      fetched_.merge(fetched_in(statement));
      changed_.merge(changed_in(statement));
      body_calls_ |= calls_something(statement);
    }
    for (const std::string& step : parts.steps) changed_.merge(changed_in(step));
    changed_.merge(changed_in(parts.condition));
    follow_fetched_values(parts);
    find_counters(parts, splitter);
    has_fixed_way_ = parts.goes_through_range;
    add_ways_out(parts.condition);
    for (const std::string& statement : parts.body)
      add_jumps(statement, std::string(splitter.guard_of(statement)), language);
  }

  LoopExit exit() const {
    if (has_fixed_way_) return has_other_way_ ? LoopExit::unknown : LoopExit::fixed;
    return has_found_way_ ? LoopExit::found : LoopExit::unknown;
  }
  bool reads_for(const LoopReading& outer) const { return share_a_name(fetched_, outer.tested_); }

 private:
  // Where the loop does not read by itself, any function that it calls may.
  void follow_fetched_values(const LoopParts& parts) {
    found_ = fetched_;
    for (const std::string& statement : parts.body) {
      if (fetched_.empty() && calls_something(statement) && !reads_clock(statement)) found_.merge(words_in(statement));
      if (share_a_name(words_in(statement), found_)) found_.merge(changed_in(statement));
    }
  }

  // The name that a statement such as `i++`, `size *= 2` or `node = node->next` takes forward.
  void note_step(const std::string& statement, Mentions& steps) const {
    static const std::regex step(
        R"((?:(\w+)\s*(?:\+\+|--)|(?:\+\+|--)\s*(\w+)|(\w+)\s*(?:(?:[-+*]|<<|>>)=|=\s*\3\s*(?:->|[-+*/]))\s*(\w+))\s*;?)");
    static const std::regex owner(R"(\w+(?:->|\.|%)(?=\w+\s*(?:\+\+|--|[-+]=)))");
    if (statement.size() >= matched_line_max) return;
    const std::string bare = std::regex_replace(statement, owner, "");
    std::smatch match;
    if (!std::regex_match(bare, match, step)) return;
    if (!changed_.contains(match.str(4)) && !fetched_.contains(match.str(4)))
      steps.insert(match.str(1) + match.str(2) + match.str(3));
  }

  void find_counters(const LoopParts& parts, const LoopSplitter& splitter) {
    static const std::regex skip(R"(\b(continue|cycle)\b)");
    static const std::regex clock_argument(R"((?:system_clock|cpu_time)\s*\(\s*(\w+))");
    Mentions steps = counted_in(parts.condition);
    for (const std::string& step : parts.steps) note_step(step, steps);
    for (const std::string& statement : parts.body) {
      note_step(statement, steps);
      steps.merge(counted_in(std::string(splitter.guard_of(statement))));
      if (reads_clock(statement) && !share_a_name(words_in(statement), fetched_)) {
        forward_.merge(changed_in(statement));
        forward_.merge(mentions_in(statement, clock_argument));
      }
      if (std::regex_search(statement, skip)) break;
    }
    for (const std::string& name : steps) {
      if (steps.count(name) == changed_.count(name)) forward_.insert(name);
    }
  }

  void add_ways_out(const std::string& condition) {
    static const std::regex junction(R"(&&|\|\||\b(and|or)\b)");
    static const std::regex constant(R"([\s.:]*(1|true)?[\s.:]*)");
    static const std::regex subscripts(R"(\[[^\[\]]{0,80}\]|\b\([^()]{0,80}\))");
    for (std::sregex_token_iterator test(condition.begin(), condition.end(), junction, -1), end; test != end; ++test) {
      if (static_cast<std::size_t>(test->length()) < matched_line_max && std::regex_match(test->str(), constant))
        continue;
      const Mentions names = words_in(std::regex_replace(test->str(), subscripts, ""));
      const bool is_fixed = (reads_clock(*test) || share_a_name(names, forward_)) && !share_a_name(names, fetched_);
      is_fixed ? void(has_fixed_way_ = true) : add_other_way(*test);
    }
  }

  void add_other_way(const std::string& test) {
    const Mentions names = words_in(test);
    has_other_way_ = true;
    has_found_way_ |= share_a_name(names, found_) || (!body_calls_ && calls_something(test));
    tested_.insert(names.begin(), names.end());
  }

  // To give up after a call has failed is no way of waiting.
  void add_jumps(const std::string& statement, const std::string& guard, Language language) {
    static const std::regex far_jump(R"(\b(return|go\s*to)\b)");
    static const std::regex named_exit(R"(\bexit\s+\w)");
    static const std::regex inner(R"(^(for|while|do|switch)\b)");
    static const std::regex branch(R"(\b(if|elif|else|case)\b(?!\s*(?:;|$)))");
    static const std::regex c_break(R"(\bbreak\b)");
    static const std::regex fortran_exit(R"(\bexit\b)");
    const bool is_fortran = language >= Language::fortran;
    const bool jumps =
        std::regex_search(statement, far_jump) || (is_fortran && std::regex_search(statement, named_exit)) ||
        (std::regex_search(statement, is_fortran ? fortran_exit : c_break) && !std::regex_search(statement, inner));
    if (!jumps || guard.find("mpi_success") != std::string::npos) return;
    !guard.empty() && mentions_in(statement, branch).size() == 1 ? add_ways_out(guard) : add_other_way(statement);
  }

  Mentions fetched_;
  Mentions found_;  // those, and the names that get their values from them
  Mentions changed_;
  Mentions forward_;  // counters, and readings of the clock
  Mentions tested_;   // by the ways out that are not fixed
  bool body_calls_ = false;
  bool has_fixed_way_ = false;
  bool has_other_way_ = false;
  bool has_found_way_ = false;
};

}  // namespace

std::vector<LoopExit> exits_of_loops(std::string_view text, const SourceFile& file) {
  const Language language = language_of(file.path);
  const LoopSplitter splitter(text, language);
  std::vector<LoopExit> exits;
  struct Open {
    std::uint32_t last = 0;
    LoopReading reading;
    LoopExit exit = LoopExit::unknown;
  };
  std::vector<Open> around;
  for (const SourceLoop& loop : file.loops) {
    std::erase_if(around, [&](const Open& outer) { return outer.last < loop.first; });
    // A line does not tell in which of its loops a call lies.
    std::set<LoopExit> on_line;
    for (const LoopParts& parts : splitter.parts_of(loop)) {
      LoopReading reading(parts, splitter, language);
      LoopExit exit = reading.exit();
      for (const Open& outer : around) {
        if (exit != LoopExit::found && reading.reads_for(outer.reading)) exit = outer.exit;
      }
      on_line.insert(exit);
      around.push_back({loop.last, std::move(reading), exit});
    }
    if (on_line.empty() && !around.empty()) on_line.insert(around.back().exit);
    exits.push_back(on_line.contains(LoopExit::found) ? LoopExit::found
                    : on_line.empty()                 ? LoopExit::unknown
                                                      : *on_line.rbegin());
  }
  return exits;
}

}  // namespace mpirewind
