#include "replay/search/unknowns.hpp"

#include <algorithm>

#include "sim/program/selects/choice_sites.hpp"
#include "traces/census.hpp"
#include "traces/formats/otf2.hpp"

namespace mpirewind {

Unknowns unknowns_of(const Program& program) {
  const Trace& trace = program.trace();
  const ChoiceSites sites = find_choice_sites(program);
  Unknowns unknowns;
  const auto note = [&](std::size_t count, Coverage::Unknown kind) {
    unknowns.count += count;
    if (count > 0) unknowns.kinds.emplace_back(kind);
  };
  note(sites.polls, Coverage::Unknown::polls);
  note(sites.batches, Coverage::Unknown::batches);
  note(sites.cancels, Coverage::Unknown::cancels);
  note(trace.threads.size() > trace.processes.size() ? 1 : 0, Coverage::Unknown::threads);
  note(static_cast<std::size_t>(std::ranges::count(trace.blind_spots, otf2_hides_choices)),
       Coverage::Unknown::hidden_choices);
  note(has_unmodelled_calls(trace) ? 1 : 0, Coverage::Unknown::unmodelled_calls);
  const auto was_cut_off = [](const Process& process) { return process.ending.fate != Fate::exited; };
  note(std::ranges::any_of(trace.processes, was_cut_off) ? 1 : 0, Coverage::Unknown::after_the_end);
  return unknowns;
}

}  // namespace mpirewind
