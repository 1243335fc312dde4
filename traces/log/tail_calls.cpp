#include "traces/log/tail_calls.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <regex>

#include "traces/error.hpp"
#include "traces/frames.hpp"
#include "traces/log/source_statements.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

using Lines = std::vector<SourceLine>;

constexpr std::size_t chains_max = 256;

// Jumps that follow each other. It is stored as its target, with the kind for a line, and then the jumps' lines.
struct Chain {
  enum class Target : std::uint8_t { own, mpi, foreign, own_pointer, pointer };

  Target kind = Target::own;
  std::string target;
  Lines lines;  // innermost first

  bool may_lead_anywhere() const { return kind >= Target::foreign; }
  bool may_be_librarys() const { return kind == Target::foreign || kind == Target::pointer; }
};

// "mpi_send" for that function, its profiling name, its bindings and its wrapper. Empty for any other.
std::string mpi_function_of(std::string_view symbol) {
  static const std::regex name("(?:__wrap_)?[po]?(mpi_[a-z0-9_]+?)(?:_c|_f|_f08|_f08ts)?_*");
  const std::string lower = lower_case(symbol);
  std::smatch match;
  return lower.size() < matched_line_max && std::regex_match(lower, match, name) ? match.str(1) : "";
}

// What this program has too is the C or C++ library's, and makes no MPI call.
bool is_of_runtime(const std::string& symbol) {
  return symbol.starts_with("_gfortran_") || symbol.starts_with("__builtin_") ||
         dlsym(RTLD_DEFAULT, symbol.c_str()) != nullptr;
}

// A compiler may also keep the address in a register, for a call that the line spells out.
bool may_point_to(const SourceLine& caller, std::string_view callee) {
  const std::string wanted = lower_case(callee);
  try {
    for (const auto& [tokens, lines, parent, end] :
         statements_in_source(read_text_file(caller.file), language_of(caller.file))) {
      for (std::size_t at = 0; at < tokens.size(); ++at) {
        const bool is_called = at + 1 < tokens.size() && tokens[at + 1] == "(";
        if (lower_case(tokens[at]) == wanted && (!is_called || lines.holds(static_cast<std::uint32_t>(caller.line))))
          return true;
      }
    }
    return false;
  } catch (const InputError&) {
    return false;
  }
}

class ChainFinder {
 public:
  explicit ChainFinder(const DebugInfo& binary) : binary_(binary) {}

  void enter(std::uint64_t function) {
    const SourceLine head = binary_.lines_at(function, "").back();
    if (head.file.empty()) return add_foreign(head.function, head.function, {});
    chains_.push_back({Chain::Target::own, head.function});
    follow_jumps(function, {}, {function});
  }

  void enter_through_pointer(const SourceLine& caller) {
    if (!has_own_source({.file = caller.file, .line = 1}) || binary_.has_foreign_code())
      return chains_.push_back({Chain::Target::pointer});
    chains_.push_back({Chain::Target::own_pointer, "", {{std::string(function_without_frame), caller.file}}});
  }

  Lines stored() const {
    Lines all;
    for (const Chain& chain : chains_) {
      all.push_back({.function = chain.target, .line = raw(chain.kind)});
      std::ranges::copy_if(chain.lines, std::back_inserter(all),
                           [](const SourceLine& one) { return !one.file.empty(); });
    }
    return all;
  }

 private:
  void add_foreign(const std::string& symbol, const std::string& name, Lines lines) {
    if (const std::string function = mpi_function_of(symbol); !function.empty()) {
      chains_.push_back({Chain::Target::mpi, function, std::move(lines)});
    } else if (!symbol.empty() && !is_of_runtime(symbol)) {
      chains_.push_back({Chain::Target::foreign, name, std::move(lines)});
    }
  }

  void follow_jumps(std::uint64_t function, const Lines& outer, std::vector<std::uint64_t> entered) {
    for (const DebugInfo::Jump& jump : binary_.jumps_of(function)) {
      Lines lines = binary_.lines_at(jump.offset, mpi_function_of(jump.symbol));
      lines.insert(lines.end(), outer.begin(), outer.end());
      if (jump.symbol.empty() || chains_.size() >= chains_max) {
        chains_.push_back(
            {binary_.has_foreign_code() ? Chain::Target::pointer : Chain::Target::own_pointer, "", lines});
      } else if (!jump.target) {
        add_foreign(jump.symbol, jump.function, std::move(lines));
      } else if (std::ranges::count(entered, *jump.target) == 0) {
        chains_.push_back({Chain::Target::own, binary_.lines_at(*jump.target, "").back().function, lines});
        entered.push_back(*jump.target);
        follow_jumps(*jump.target, lines, entered);
        entered.pop_back();
      }
    }
  }

  const DebugInfo& binary_;
  std::vector<Chain> chains_;
};

std::vector<Chain> chains_in(const Lines& stored) {
  std::vector<Chain> chains;
  for (const SourceLine& line : stored) {
    if (line.file.empty()) {
      chains.push_back({as<Chain::Target>(line.line), line.function});
    } else if (!chains.empty()) {
      chains.back().lines.push_back(line);
    }
  }
  return chains;
}

// What these ways have in common.
Lines frames_of_any(const std::vector<Chain>& chains) {
  const auto is_like_first = [&](const Chain& one) {
    return one.kind == chains.front().kind && one.target == chains.front().target && one.lines == chains.front().lines;
  };
  if (chains.empty() || std::ranges::all_of(chains, is_like_first))
    return chains.empty() ? Lines() : chains.front().lines;
  if (chains.front().lines.empty()) return {};
  const SourceLine& first = chains.front().lines.back();
  const bool is_one_function = std::ranges::all_of(
      chains, [&](const Chain& one) { return !one.lines.empty() && one.lines.back().function == first.function; });
  return {{.function = is_one_function ? first.function : std::string(function_without_frame), .file = first.file}};
}

Lines with_library_entry(const std::vector<Chain>& chains) {
  Lines frames = frames_of_any(chains);
  if (chains.size() == 1 && chains.front().kind == Chain::Target::foreign)
    frames.insert(frames.begin(), {.function = chains.front().target});
  return frames;
}

}  // namespace

Lines tail_calls_after(const DebugInfo& binary, std::uint64_t offset, std::string_view callee) {
  const Lines lines = binary.lines_at(offset, "");
  const bool has_lines = !lines.front().file.empty();
  ChainFinder finder(binary);
  // The recorder names a function of another module that left no frame by its start.
  const DebugInfo::Target target = !callee.empty() && binary.starts_function(offset)
                                       ? DebugInfo::Target{.offset = offset}
                                       : binary.target_of_call(offset);
  if (target.offset && has_lines) {
    finder.enter(*target.offset);
  } else if (target.is_indirect && !callee.empty() && !(has_lines && may_point_to(lines.front(), callee))) {
    finder.enter_through_pointer(lines.back());
  }
  return finder.stored();
}

Lines frames_before_mpi(const Lines& tail_calls, std::string_view callee) {
  std::vector<Chain> chains = chains_in(tail_calls);
  const std::string wanted = lower_case(callee);
  std::erase_if(chains, [&](const Chain& one) { return !one.may_lead_anywhere() && one.target != wanted; });
  Lines frames = with_library_entry(chains);
  const bool is_named = chains.size() == 1 && chains.front().kind == Chain::Target::foreign;
  if (!is_named && std::ranges::any_of(chains, &Chain::may_be_librarys))
    frames.insert(frames.begin(), {.function = std::string(function_without_frame)});
  return frames;
}

Lines frames_before_function(const Lines& tail_calls, std::string_view function) {
  std::vector<Chain> chains = chains_in(tail_calls);
  if (chains.empty() || (chains.front().target == function && chains.front().lines.empty())) return {};
  const bool is_reached = !function.empty() && std::ranges::count(chains, function, &Chain::target) > 0;
  std::erase_if(chains,
                [&](const Chain& one) { return is_reached ? one.target != function : !one.may_lead_anywhere(); });
  return is_reached ? frames_of_any(chains) : with_library_entry(chains);
}

}  // namespace mpirewind
