#include "tools/report/wording/wording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <variant>

#include "replay/witnesses/witness.hpp"
#include "tools/report/wording/extrapolated.hpp"
#include "tools/report/wording/sentences.hpp"
#include "traces/call_number.hpp"
#include "traces/census.hpp"
#include "traces/last_calls.hpp"
#include "traces/place.hpp"
#include "traces/rerun_plan.hpp"

namespace mpirewind {
namespace {

std::vector<std::string> unsupported_functions(const Trace& trace) {
  std::set<std::string> names;
  for (std::size_t thread = 0; has_unmodelled_calls(trace) && thread < trace.threads.size(); ++thread) {
    const Sequence& events = trace.threads[thread].events;
    for (Position position = 0; position < events.size(); ++position) {
      if (events.call(position).function == Function::Other) names.insert(trace.texts[events.call(position).text]);
    }
  }
  return {names.begin(), names.end()};
}

// With the sizes of this run in place of the recorded ones.
std::string call_text(const Program& program, const Call& call) {
  std::string text = describe(program.trace(), call);
  std::size_t done = 0;
  for (const Side& side : {call.send, call.receive}) {
    Bytes before;
    Bytes after;
    for (std::size_t block = 0; block < std::max<std::size_t>(program.trace().lists[side.counts].size(), 1); ++block) {
      before += program.recorded_size(side, block);
      after += program.size(side, block);
    }
    if (before == after) continue;
    const std::string recorded = format_bytes(before);
    const std::size_t place = text.find(recorded, done);
    if (place == std::string::npos) continue;
    const std::string scaled = format_bytes(after);
    text.replace(place, recorded.size(), scaled);
    done = place + scaled.size();
  }
  return text;
}

Site site_of(const Program& program, const InvolvedCall& involved) {
  constexpr std::array relations{"", "before ", "after ", "outside MPI, after ", "for ", "and "};
  const Trace& trace = program.trace();
  Site site{.process = trace.name_of(involved.process),
            .text = "before its first call",
            .event = involved.event,
            .victim = involved.victim,
            .waits_for_any = involved.waits_for_any};
  for (const ProcessId process : involved.waits_for) site.waits_for.push_back(trace.name_of(process));
  if (!exists(involved.event)) return site;
  const Call call = program.call(involved.event);
  site.call = function_name(trace, call);
  site.text = relations.at(index(involved.relation)) + call_text(program, call);
  site.stack = trace.sites[call.site];
  if (const auto& started = involved.started) {
    site.text +=
        fmt::format(", a {} {}, tag={}", started->sends ? "send to" : "receive from",
                    started->peer == ProcessId::none ? "any rank" : who(trace, started->peer), describe(started->tag));
  }
  return site;
}

Growth growth_of(const UsageByCycle& usage, const RisingUsage* rise) {
  const bool is_measured = rise != nullptr && rise->resource == Resource::memory;
  const Holding* leaked = std::get_if<Holding>(&usage.of);
  return {leaked != nullptr ? fmt::format("{}s from this line", noun_of(*leaked))
                            : std::string(is_measured ? "resident memory" : noun_of(std::get<Resource>(usage.of))),
          usage.amounts, usage.ceiling, leaked == nullptr && is_size(std::get<Resource>(usage.of))};
}

// The culprits' calls come first. With another count of cycles, only those of recorded cycles keep their numbers.
std::optional<StopPoint> stop_point_of(const Diagnosis& diagnosis) {
  const Program& program = diagnosis.program;
  const auto first = std::ranges::find_if(diagnosis.calls, [](const InvolvedCall& call) { return exists(call.event); });
  if (first == diagnosis.calls.end() || why_not_rerunnable(program.trace()) || !program.was_recorded(first->event))
    return std::nullopt;
  const bool is_recounted = diagnosis.witness && diagnosis.witness->what_if.cycles;
  if (is_recounted && !program.cycle_of(first->event)) return std::nullopt;
  return StopPoint{format_call_number(program.trace(), first->event),
                   diagnosis.witness && !diagnosis.plan.text.empty() && !is_recounted};
}

void note_merged_calls(const Trace& trace, Finding& finding) {
  std::set<std::string> notes;
  for (const Site& site : finding.sites) {
    const SourceFile* file = site.stack.empty() ? nullptr : trace.source_of(site.stack.front());
    if (file == nullptr) continue;
    const Frame& frame = site.stack.front();
    for (const auto& [lines, kind] : file->facts) {
      if (kind != LineFact::Kind::merged || (frame.line != lines.first && frame.line != lines.last)) continue;
      notes.insert(
          fmt::format("{} may be line {}, whose like call has no code of its own; a build with -O0 tells them apart",
                      place_of(frame), frame.line == lines.first ? lines.last : lines.first));
    }
  }
  finding.notes.insert(finding.notes.end(), notes.begin(), notes.end());
}

}  // namespace

Finding word(const Diagnosis& diagnosis) {  // NOLINT(misc-no-recursion): a consequence may have one of its own
  Finding finding{.kind = diagnosis.kind,
                  .severity = diagnosis.severity,
                  .evidence = diagnosis.evidence,
                  .blame = diagnosis.blame,
                  .thresholds = diagnosis.thresholds,
                  .islands = diagnosis.islands,
                  .threshold = diagnosis.threshold,
                  .first_failing_cycle = diagnosis.first_failing_cycle,
                  .fault = diagnosis.fault,
                  .story = word(diagnosis.story),
                  .recording = diagnosis.recording,
                  .route_rank = diagnosis.route_rank,
                  .stop = stop_point_of(diagnosis)};
  for (const ProcessId culprit : diagnosis.culprits) finding.culprits.push_back(diagnosis.trace().name_of(culprit));
  for (const InvolvedCall& call : diagnosis.calls) finding.sites.push_back(site_of(diagnosis.program, call));
  std::visit([&](const auto& family) { word(family, diagnosis, finding); }, diagnosis.cause);
  if (diagnosis.cycle) finding.summary += ", in cycle " + format_count(*diagnosis.cycle);
  word_basis_and_remarks(diagnosis, finding);
  word_extrapolation(diagnosis, finding);
  note_merged_calls(diagnosis.trace(), finding);
  for (const Diagnosis& effect : diagnosis.consequences) {
    // The words of these two would name another cause.
    finding.notes.push_back("as a result, " + (effect.kind == Kind::invalid_argument ? "the job ended"
                                               : effect.kind == Kind::stall          ? "the job hung"
                                                                                     : word(effect).summary));
  }
  if (diagnosis.usage) finding.growth = growth_of(*diagnosis.usage, cause_as<RisingUsage>(diagnosis));
  for (const auto& [limit, cycle] : diagnosis.failing_cycles)
    finding.failing_cycles.push_back({limit.library, cycle, why_it_fails(limit)});
  if (diagnosis.witness)
    finding.witness_text =
        write_witness(diagnosis.trace(), *diagnosis.witness, {diagnosis.plan, finding.summary, finding.story});
  return finding;
}

TraceSummary summary_of(const Trace& trace) {
  TraceSummary summary{trace.processes.size(), trace.census.calls, unsupported_functions(trace), trace.library,
                       trace.launcher_status.value_or(0) != 0};
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    const Ending& ending = trace.processes[process].ending;
    summary.unfinished |= ending.fate != Fate::exited || ending.code != 0 || has_crashed(trace, as<ProcessId>(process));
  }
  return summary;
}

Report word(const Assessment& assessment) {
  Report report{summary_of(assessment.program.trace()), assessment.replay};
  if (assessment.search) report.search = word(*assessment.search);
  for (const Note& note : assessment.notes) {
    if (const auto* sample = std::get_if<FaultSample>(&note)) report.search->fault_runs = summary_of(*sample);
  }
  for (const Diagnosis& diagnosis : assessment.diagnoses) report.findings.push_back(word(diagnosis));
  if (assessment.simulated_time)
    report.simulated_time = time_table_of(assessment.program.trace(), *assessment.simulated_time);
  word_doubts(assessment, report);
  word_notes(assessment, report);
  return report;
}

}  // namespace mpirewind
