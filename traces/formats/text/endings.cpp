#include "traces/formats/text/endings.hpp"

#include <fmt/format.h>

#include <csignal>

#include "traces/describe.hpp"
#include "traces/formats/text/values.hpp"
#include "traces/quantity.hpp"

namespace mpirewind::text_format {
namespace {

int read_code(const std::string& text, const Variables& variables) {
  for (int signal = 1; signal < NSIG; ++signal) {
    if (equals_ignoring_case(text, signal_name(signal))) return signal;
  }
  return static_cast<int>(read_integer(text, variables, INT32_MIN, INT32_MAX));
}

}  // namespace

Ending usual_ending(Fate fate) {
  return {.fate = fate,
          .code = fate == Fate::signalled ? SIGSEGV : 0,
          .quiet = std::chrono::seconds(fate == Fate::stopped ? 60 : 0)};
}

std::optional<Ending> read_ending(const std::vector<Word>& words, Scope& scope) {
  const auto fate = find_named<Fate>(lower_case(words.front().value));
  if (!fate || !words.front().is_bare()) return std::nullopt;
  Ending ending = usual_ending(*fate);
  std::vector<Stack> stacks(1);  // of the fault, and then of each thread
  for (const Word& word : std::span(words).subspan(1)) {
    if (word.key == "quiet") {
      ending.quiet = read_time(word.value);
    } else if (word.is("working")) {
      ending.working = true;
    } else if (word.is("all-threads-in-mpi")) {
      ending.all_threads_in_mpi = true;
    } else if (word.is("counted-loop") || word.is("unknown-loop")) {
      ending.window_loop = word.is("counted-loop") ? LoopExit::fixed : LoopExit::unknown;
    } else if (word.key.empty() && word.value.starts_with('@')) {
      const Stack frames = scope.stack_named(std::string_view(word.value).substr(1));
      stacks.back().insert(stacks.back().end(), frames.begin(), frames.end());
    } else if (word.key == "thread") {
      ThreadStack& taken = ending.stacks.emplace_back();
      if (!equals_ignoring_case(word.value, "other"))
        taken.thread = read_integer(word.value, scope.variables(), 0, UINT32_MAX);
      stacks.emplace_back();
    } else if (word.key == "code" || (word.key.empty() && &word == &words[1])) {
      ending.code = read_code(word.value, scope.variables());
    } else {
      refuse_word(word, in_quotes(word_for(*fate)), "code, quiet, working, all-threads-in-mpi, thread");
    }
  }
  ending.fault = scope.trace().sites.intern(stacks.front());
  for (std::size_t nth = 0; nth < ending.stacks.size(); ++nth)
    ending.stacks[nth].stack = scope.trace().sites.intern(stacks[nth + 1]);
  return ending;
}

std::string ending_line(const Ending& ending, const Vocabulary& vocabulary) {
  std::string line(word_for(ending.fate));
  if (ending.code != 0 || ending.fate == Fate::signalled) line += fmt::format(" {}", ending.code);
  if (ending.quiet != Duration{} || ending.fate == Fate::stopped)
    line += " quiet=" + format_duration_exact(ending.quiet);
  if (ending.working) line += " working";
  if (ending.all_threads_in_mpi) line += " all-threads-in-mpi";
  if (ending.window_loop != LoopExit::found)
    line += ending.window_loop == LoopExit::fixed ? " counted-loop" : " unknown-loop";
  if (ending.fault != SiteId::none) line += " @" + vocabulary.sites[index(ending.fault)];
  for (const auto& [thread, stack] : ending.stacks) {
    line += " thread=" + (thread ? std::to_string(*thread) : "other");
    if (stack != SiteId::none) line += " @" + vocabulary.sites[index(stack)];
  }
  return line;
}

}  // namespace mpirewind::text_format
