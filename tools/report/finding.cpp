#include "tools/report/finding.hpp"

#include "traces/describe.hpp"
#include "traces/place.hpp"

namespace mpirewind {

std::set<std::string> places_at_fault(const Finding& finding) {
  std::set<std::string> places;
  for (const Site& site : finding.sites) {
    if (!site.victim) places.insert(place_key(site.call, site.stack));
  }
  return places;
}

std::string cause_of(const Finding& finding) { return cause_key(finding.kind, places_at_fault(finding)); }

}  // namespace mpirewind
