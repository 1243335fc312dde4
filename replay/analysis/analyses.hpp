// The list of analyses. Each reads the outcomes that it needs from an AnalysisInput, and adds typed diagnoses.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "models/setup.hpp"
#include "replay/analysis/recorded_run.hpp"
#include "replay/analysis/resources/forecast.hpp"
#include "replay/diagnosis/assessment.hpp"
#include "replay/tasks/request.hpp"

namespace mpirewind {

enum class Purpose : std::uint8_t {
  forced_run,  // of the real program: only what did happen
  repeat,      // beside a replay that follows the recording: also what further cycles would bring
  what_if,     // beside a replay under other conditions
  check,       // also what other orders and the chosen library would bring
};

// What the analyses of one trace share. Each run in it is made when it is first asked for.
class AnalysisInput {
 public:
  // `setup` is loaded for the recording as it is, whatever --cycles says. All three must outlive this.
  AnalysisInput(const Program& recording, const Setup& its_setup, const Request& its_request, Purpose its_purpose);

  const Trace& trace() const { return program.trace(); }
  // Of the library that diagnoses speak of, and of the recorded one.
  const Forecast& forecast();
  const Forecast& recorded_forecast();

  const Program& program;
  const Setup& setup;
  const Request& request;
  const Purpose purpose;
  const Library library;  // Setup::concrete() under the recorded and the given limits
  RecordedRun recorded{program};
  std::vector<Lead>* leads = nullptr;  // if they are wanted

 private:
  std::optional<Forecast> forecast_;
  std::optional<Forecast> recorded_forecast_;
};

// An analysis that has to see the steps of the recorded run. It is made before that run.
class Watch : public Observer {
 public:
  virtual void diagnose(AnalysisInput& input, Assessment& assessment) = 0;
};

void diagnose_recorded_run(AnalysisInput& input, Assessment& assessment);
void doubt_hangs_of_running_job(AnalysisInput& input, Assessment& assessment);
void diagnose_failed_acquisitions(AnalysisInput& input, Assessment& assessment);
void diagnose_spawn_entries(AnalysisInput& input, Assessment& assessment);
void diagnose_invalid_arguments(AnalysisInput& input, Assessment& assessment);
void predict_resource_failures(AnalysisInput& input, Assessment& assessment);
void forecast_cycles(AnalysisInput& input, Assessment& assessment);
void diagnose_leaks(AnalysisInput& input, Assessment& assessment);
void diagnose_rising_usage(AnalysisInput& input, Assessment& assessment);
void note_unseen_passes(AnalysisInput& input, Assessment& assessment);
void search_orders(AnalysisInput& input, Assessment& assessment);
void search_faults(AnalysisInput& input, Assessment& assessment);
void predict_int_overflows(AnalysisInput& input, Assessment& assessment);
void note_unchecked_buffers(AnalysisInput& input, Assessment& assessment);
// These give nothing for a trace in which they could find nothing.
std::unique_ptr<Watch> watch_ready_sends(AnalysisInput& input);
std::unique_ptr<Watch> watch_process_rules(AnalysisInput& input);
std::unique_ptr<Watch> watch_local_conflicts(AnalysisInput& input);
std::unique_ptr<Watch> watch_window_conflicts(AnalysisInput& input);
// These add to the diagnoses that stand, since they take further runs.
void blame_injections(AnalysisInput& input, Assessment& assessment);
void explain_crashes(AnalysisInput& input, Assessment& assessment);
void find_matching_faults(AnalysisInput& input, Assessment& assessment);
void blame_dependencies(AnalysisInput& input, Assessment& assessment);

struct Analysis {
  Purpose from = Purpose::forced_run;  // it serves this purpose and all later ones
  void (*diagnose)(AnalysisInput&, Assessment&) = nullptr;
  std::unique_ptr<Watch> (*watch)(AnalysisInput&) = nullptr;
  bool after_resolve = false;
};

// Findings of one severity are reported in this order.
inline constexpr auto analyses = std::to_array<Analysis>({
    {Purpose::forced_run, diagnose_recorded_run},
    {Purpose::repeat, doubt_hangs_of_running_job},
    {.from = Purpose::repeat, .watch = watch_ready_sends},
    {Purpose::repeat, diagnose_failed_acquisitions},
    {Purpose::repeat, diagnose_spawn_entries},
    {Purpose::repeat, diagnose_invalid_arguments},
    {Purpose::what_if, predict_int_overflows},
    {.watch = watch_local_conflicts},
    {.watch = watch_window_conflicts},
    {Purpose::check, predict_resource_failures},
    {Purpose::repeat, forecast_cycles},
    {Purpose::repeat, diagnose_rising_usage},
    {Purpose::repeat, diagnose_leaks},
    {Purpose::repeat, note_unseen_passes},
    {Purpose::check, search_orders},
    {Purpose::check, search_faults},
    {.watch = watch_process_rules},
    {Purpose::check, note_unchecked_buffers},
    {.diagnose = blame_injections, .after_resolve = true},
    {.from = Purpose::repeat, .diagnose = explain_crashes, .after_resolve = true},
    {.from = Purpose::check, .diagnose = find_matching_faults, .after_resolve = true},
    {.diagnose = blame_dependencies, .after_resolve = true},
});

// Adds what the analyses for this purpose find, and resolves it with what was there.
void analyse(AnalysisInput& input, Assessment& assessment);

}  // namespace mpirewind
