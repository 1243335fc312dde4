#include "traces/log/program_facts.hpp"

#include <algorithm>

#include "traces/log/source_counters.hpp"
#include "traces/log/source_occasions.hpp"
#include "traces/log/source_unrun.hpp"

namespace mpirewind {

std::map<std::string, std::vector<LineFact>> facts_of_program(const ProgramText& program,
                                                              const std::vector<Stack>& stacks) {
  std::map<std::pair<std::string_view, std::uint32_t>, std::uint32_t> numbers;
  for (std::uint32_t line = 1; const Frame& place : program.places)
    numbers.try_emplace({place.file, place.line}, line++);
  std::vector<std::vector<std::uint32_t>> in_text(stacks.size());
  StacksByLine by_line;
  for (std::size_t stack = 0; stack < stacks.size(); ++stack) {
    for (const Frame& frame : stacks[stack]) {
      const auto number = numbers.find({frame.file, frame.line});
      if (number != numbers.end()) by_line.emplace(in_text[stack].emplace_back(number->second), &in_text[stack]);
    }
  }
  const SourceFlow source(program.text, program.language());
  const std::vector<SourceFlow::Stretch> ending = arms_that_may_end(source);
  const Names wrapping = names_that_wrap(source);
  std::vector<LineFact> found = unrun_branches(source, by_line, usage_facts(source, ending, wrapping));
  std::ranges::copy(wrapping_tags(source, wrapping), std::back_inserter(found));
  for (const SourceFlow::Stretch arm : ending)
    found.push_back({{source[arm.first].lines.first, source[arm.end - 1].lines.last}, LineFact::Kind::may_end});
  std::map<std::string, std::vector<LineFact>> facts;
  for (const auto& [lines, kind] : found) {
    const Frame& place = program.places.at(lines.first - 1);
    const LineFact fact{{place.line, place.line + lines.last - lines.first}, kind};
    if (std::ranges::count(facts[place.file], fact) == 0) facts[place.file].push_back(fact);
  }
  return facts;
}

}  // namespace mpirewind
