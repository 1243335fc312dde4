#include "traces/log/merged_calls.hpp"

#include <algorithm>
#include <map>

namespace mpirewind {

std::vector<LineFact> merged_calls(const SourceFlow& source, const std::vector<DebugInfo::CompiledCall>& compiled) {
  struct Statements {
    std::vector<std::size_t> with_code;
    std::vector<std::size_t> without;
  };
  std::map<std::string, Statements> by_function;
  for (std::size_t statement = 0; statement < source.size(); ++statement) {
    for (const SourceFlow::FunctionCall& call : source.effects_of(statement).calls) {
      if (!call.is_mpi) continue;
      const bool has_code = std::ranges::any_of(compiled, [&](const DebugInfo::CompiledCall& one) {
        return one.callee == call.name && source[statement].lines.holds(one.line);
      });
      (has_code ? by_function[call.name].with_code : by_function[call.name].without).push_back(statement);
    }
  }
  std::vector<LineFact> facts;
  for (const auto& [function, statements] : by_function) {
    for (const std::size_t kept : statements.with_code) {
      for (const std::size_t lost : statements.without) {
        if (!source.function_around(kept).holds(lost) && source[kept].tokens != source[lost].tokens) continue;
        const auto [first, last] = std::minmax(source[kept].lines.first, source[lost].lines.first);
        facts.push_back({{first, last}, LineFact::Kind::merged});
      }
    }
  }
  return facts;
}

}  // namespace mpirewind
