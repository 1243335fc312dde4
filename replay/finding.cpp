#include "replay/finding.hpp"

#include <algorithm>
#include <set>

#include "replay/names.hpp"
#include "traces/describe.hpp"

namespace mpirewind {

std::set<std::string> places_at_fault(const Finding& finding) {
  std::set<std::string> places;
  for (const Site& site : finding.sites) {
    const Frame* frame = shown_frame(site.stack);
    if (!site.victim) places.insert(site.call + "@" + (frame == nullptr ? "" : place_of(*frame)));
  }
  return places;
}

bool is_stronger(const Finding& one, const Finding& other) {
  const auto strength = [](const Finding& finding) {
    const Evidence evidence = finding.evidence;
    return std::pair(evidence == Evidence::possible ? 0 : evidence == Evidence::predicted ? 1 : 2, finding.severity);
  };
  return strength(one) > strength(other);
}

std::string cause_of(const Finding& finding) {
  std::string cause(name_of(finding.kind));
  for (const std::string& place : places_at_fault(finding)) cause += " " + place;
  return cause;
}

bool share_cause(const Finding& one, const Finding& other) {
  if (one.kind != other.kind) return false;
  const std::set<std::string> ours = places_at_fault(one);
  const std::set<std::string> theirs = places_at_fault(other);
  return std::includes(ours.begin(), ours.end(), theirs.begin(), theirs.end()) ||
         std::includes(theirs.begin(), theirs.end(), ours.begin(), ours.end());
}

Site site_at(const Trace& trace, EventRef event) {
  const Call call = trace[event.thread].events.call(event.position);
  return {.process = trace.name_of(trace[event.thread].process),
          .call = call.function == Function::Other ? trace.texts[call.text] : std::string(name_of(call.function)),
          .text = describe(trace, call),
          .stack = trace.sites[call.site],
          .event = event};
}

}  // namespace mpirewind
