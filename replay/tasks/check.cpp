#include "replay/tasks/check.hpp"

#include "replay/analysis/analyses.hpp"
#include "replay/analysis/endings.hpp"

namespace mpirewind {
namespace {

Assessment assess(const Program& recording, const Request& request, Purpose purpose, std::vector<Lead>* leads) {
  const std::optional<std::string>& cycle_at = request.what_if.cycle_at;
  const Program program = cycle_at ? recording.with_cycle_at(*cycle_at) : recording;
  const Setup setup = load_setup(program.trace(), request.what_if, DefaultLibrary::portable);
  AnalysisInput input(program, setup, request, purpose);
  input.leads = leads;
  Assessment assessment = start_assessment(program);
  analyse(input, assessment);
  return assessment;
}

}  // namespace

Assessment check(const Program& program, const Request& request, std::vector<Lead>* leads) {
  Request timed = request;
  timed.search = request.search.started();
  Assessment assessment = assess(program, timed, Purpose::check, leads);
  if (request.search.require_complete && !(assessment.search && assessment.search->is_complete()))
    assessment.doubt(Doubt::Why::search_incomplete);
  return assessment;
}

Assessment check_recorded_run(const Program& program) { return assess(program, {}, Purpose::forced_run, nullptr); }

}  // namespace mpirewind
