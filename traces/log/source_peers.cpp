#include "traces/log/source_peers.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "traces/text.hpp"

namespace mpirewind {
namespace {

std::optional<Tokens> peer_argument(const SourceFlow::FunctionCall& call, Language language) {
  const std::string name = lower_case(call.name);
  if (!name.ends_with("send") && !name.ends_with("recv")) return std::nullopt;
  if (language != Language::python) {
    constexpr std::size_t after_the_buffer = 3;
    const bool has_it = call.is_mpi && call.arguments.size() > after_the_buffer && !name.ends_with("mrecv");
    return has_it ? std::optional(call.arguments[after_the_buffer]) : std::nullopt;
  }
  for (const Tokens argument : call.arguments) {
    if (argument.size() > 2 && argument[1] == "=" && (argument[0] == "dest" || argument[0] == "source"))
      return argument.subspan(2);
  }
  return call.arguments.size() > 1 ? std::optional(call.arguments[1]) : std::nullopt;
}

bool names_a_status_source(Tokens tokens) {
  const auto reads_it = [](const std::string& name) {
    return lower_case(name) == "mpi_source" || name == "Get_source";
  };
  const auto is_member = [](const std::string& one, const std::string& next) { return one == "." && next == "source"; };
  return std::ranges::any_of(tokens, reads_it) || std::ranges::adjacent_find(tokens, is_member) != tokens.end();
}

// Those that are no subscript and no argument.
Names operands_of(Tokens expression) {
  Names names;
  for (std::size_t at = 0; at < expression.size(); ++at) {
    if (!is_identifier(expression[at])) continue;
    names.insert(expression[at]);
    if (at + 1 < expression.size() && nesting_of(expression[at + 1]) > 0) at = closing_bracket(expression, at + 1);
  }
  return names;
}

std::optional<LineFact::Kind> origin_of_peer(const SourceFlow& source, Tokens peer, std::size_t statement) {
  const SourceFlow::Origins origins = source.origins_of(peer, statement);
  Names operands = operands_of(peer);
  bool has_source = names_a_status_source(peer);
  bool has_counter = false;
  bool has_other = false;
  for (std::size_t known = 0; std::exchange(known, operands.size()) != operands.size();) {
    for (const std::size_t writer : origins.statements) {
      const SourceFlow::Effects& effects = source.effects_of(writer);
      has_source |= names_a_status_source(source[writer].tokens);
      has_other |= std::ranges::any_of(effects.calls, [](const auto& call) { return call.name != "range"; });
      for (const SourceFlow::Write& write : effects.writes) {
        if (!operands.contains(write.name)) continue;
        has_counter |= write.kind == SourceFlow::Write::Kind::counts;
        if (write.kind == SourceFlow::Write::Kind::assigns) operands.merge(operands_of(write.value));
      }
    }
  }
  if (has_source) return has_counter ? std::nullopt : std::optional(LineFact::Kind::reply);
  // A loop may go over all ranks to find the one that has asked.
  for (std::size_t outer = source[statement].parent; outer != SourceStatement::none; outer = source[outer].parent) {
    const Tokens condition = source[outer].tokens;
    const auto is_operand = [&](const std::string& name) { return operands.contains(name); };
    has_other |= source.begins_with(outer, {"if", "elif"}) && std::ranges::any_of(condition, is_operand);
  }
  return has_counter && !has_other ? std::optional(LineFact::Kind::counted_peer) : std::nullopt;
}

}  // namespace

std::vector<LineFact> peers_in_source(const SourceFlow& source) {
  std::vector<LineFact> peers;
  for (std::size_t statement = 0; statement < source.size(); ++statement) {
    for (const SourceFlow::FunctionCall& call : source.effects_of(statement).calls) {
      const std::optional<Tokens> peer = peer_argument(call, source.language());
      if (const auto origin = peer ? origin_of_peer(source, *peer, statement) : std::nullopt)
        peers.push_back({source[statement].lines, *origin});
    }
  }
  return peers;
}

}  // namespace mpirewind
