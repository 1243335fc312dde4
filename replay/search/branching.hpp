// Which moves a search has to try from one state.
//
// At each stop one question is taken up. Either it gets one of its present answers, and then it may as well get it
// now, or it gets one that has yet to come, and then it is postponed. Only for a postponed question's sake is anything
// buffered, left early or overtaken, and only by processes that could bring that answer about. This is a stubborn-set
// reduction (Valmari, 1990): it reaches every state in which nothing can move, and every match.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "replay/search/workers.hpp"

namespace mpirewind {

struct SearchNode {
  SearchPath path;
  SleepSet sleep_set;
};

struct Move {
  enum class Kind : std::uint8_t { take, postpone, refuse };

  Kind kind = Kind::take;
  Choice choice;
  std::optional<Postponed> postponed;
};

// The one that stays nearest to the recording is first. None if a sibling path covers all that is left.
std::vector<Move> moves_at(SearchNode& node, const std::vector<Question>& questions, Worker& worker);

// Whether the machine moved.
bool apply(SearchNode& node, Move move, Worker& worker);

}  // namespace mpirewind
