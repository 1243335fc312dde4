// Leads foretell nothing. They take the real program where the trace does not say what it does, many in one run.
#pragma once

#include <cstddef>
#include <deque>
#include <vector>

#include "replay/search/search.hpp"
#include "sim/program/selects/choice_sites.hpp"

namespace mpirewind {

// The branches that no trace holds come first, and then other answers that do no harm as far as this one shows.
std::vector<Lead> leads_of(const Program& program, const Setup& setup, const SearchResult& found,
                           const ChoiceSites& sites);

// The answers of the leads that reverse two threads, under Freedom::overtake.
inline constexpr std::int64_t reversed_in_one = 0;
inline constexpr std::int64_t reversed_in_all = 1;
// Their lock may not be seen, so only the run's trace tells whether that has worked.
inline constexpr std::int64_t reversed_if_unlocked = 2;

struct ForcedLeads {
  struct Member {
    std::size_t lead = 0;            // its place in the queue
    std::vector<std::size_t> steps;  // that take the program into its branch
    Story story;
  };

  ForcedRunPlan plan;
  std::vector<Member> members;
};

// One plan for the first of the leads, and for all others that can be had in the same run.
ForcedLeads plan_leads(const std::deque<Lead>& leads, const WhatIf& what_if, Duration patience);

Story join_stories(const std::vector<ForcedLeads::Member>& members);

}  // namespace mpirewind
