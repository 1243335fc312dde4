// Recognises the loops that amount to one wait: polling until something succeeds, and draining a set of requests.
#include <algorithm>
#include <unordered_map>

#include "sim/program/belief.hpp"

namespace mpirewind {
namespace {

struct PollingSite {
  bool spins_alone = false;  // it failed again and again, with nothing else in the loop, until it succeeded
  bool has_company = false;  // it failed in a loop that polls other things too
  bool gives_up = false;     // it failed, and the thread computed or went on to other calls
};

struct Success {
  Position position = 0;
  Position first_failure = 0;
  std::uint64_t site = 0;
  bool retried = false;
};

}  // namespace

void infer_loops(const Sequence& events, ThreadBeliefs& beliefs) {
  std::unordered_map<std::uint64_t, PollingSite> sites;
  std::vector<Success> successes;
  std::vector<std::uint64_t> failing;
  for (Position position = 0; position < events.size(); ++position) {
    const Call& call = events.call(position);
    if (call.outcome == Outcome::empty) {
      failing.push_back(site_key(call));
      continue;
    }
    const bool polls = semantics(call.function).form == Form::poll;
    if (!polls && failing.empty()) continue;
    const std::uint64_t site = site_key(call);
    const Position first = position - failing.size();
    bool retried = false;
    for (std::size_t nth = 0; nth < failing.size(); ++nth) {
      const Timing timing = events.timing(first + nth);
      PollingSite& failed = sites[failing[nth]];
      failed.gives_up |= !polls || timing.worked;
      failed.has_company |= failing.size() > 1 || failing[nth] != site;
      // One failure before a success may be an `if` in a longer loop; several in a row are a loop of their own.
      retried |= failing[nth] == site && timing.repeats > 1;
    }
    if (polls) {
      sites[site].spins_alone |= retried && failing.size() == 1;
      successes.push_back({position, first, site, retried});
    }
    failing.clear();
  }
  for (const Success& success : successes) {
    const PollingSite& site = sites[success.site];
    if (!site.gives_up && (success.retried || (site.spins_alone && !site.has_company))) {
      beliefs.loops.emplace_hint(beliefs.loops.end(), success.position, success.first_failure);
    }
  }
}

void infer_drains(const Trace& trace, const Sequence& events, ThreadBeliefs& beliefs) {
  std::vector<Position> run;
  std::ptrdiff_t outstanding = 0;
  std::uint64_t run_site = 0;
  for (Position position = 0; position < events.size(); ++position) {
    const Call& call = events.call(position);
    if (call.outcome == Outcome::empty) continue;
    const bool picks = semantics(call.function).quantifier != Quantifier::all && call.outcome == Outcome::returned;
    if (!picks || site_key(call) != run_site) run.clear();
    if (!picks) continue;
    if (run.empty()) {
      const List& requests = trace.lists[call.items];
      outstanding = std::count_if(requests.begin(), requests.end(), [](std::int64_t handle) { return handle >= 0; });
      run_site = site_key(call);
    }
    run.push_back(position);
    outstanding -= static_cast<std::ptrdiff_t>(trace.completions(call).size());
    if (outstanding > 0) continue;
    beliefs.drains.insert(run.begin(), run.end());
    run.clear();
  }
}

}  // namespace mpirewind
