#include "replay/check.hpp"

#include "replay/explain.hpp"
#include "replay/setup.hpp"
#include "replay/unseen_matches.hpp"
#include "sim/untimed_driver.hpp"

namespace mpirewind {

Report check(const Trace& trace, const Request& request) {
  const Setup setup = load_setup(trace, request.what_if, DefaultLibrary::portable);
  const Program program(trace);
  const Library portable = load_library("portable");
  Report report = start_report(trace);
  UntimedDriver driver(portable, setup.placement, Steering(Steering::Mode::recorded, unseen_matches(program, setup)));
  Machine recorded(program, driver);
  driver.run(recorded);
  explain_recorded(recorded, report);
  return report;
}

}  // namespace mpirewind
