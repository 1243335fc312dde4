// What a report does not know, and what its search left out.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tools/report/coverage.hpp"
#include "tools/report/wording/sentences.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t gaps_listed_max = 5;

std::string sentence_for(const Doubt& doubt) {
  using enum Doubt::Why;
  const Trace& trace = doubt.program.trace();
  const std::string ranks = doubt.processes.empty() ? "" : describe(trace, doubt.processes);
  const std::string call = exists(doubt.call) ? call_at(trace, doubt.call) : "";
  switch (doubt.why) {
    case gaps: return trace.gaps.front().cause;
    case record_ends_early: return fmt::format("the record of {} ends early", ranks);
    case unmodelled_calls: return fmt::format("the model lacks {}", fmt::join(summary_of(trace).unsupported, ", "));
    case fault_never_struck:
      return fmt::format("the fault {} {}, so the run says nothing about it", trace.injections.at(doubt.count).fault,
                         trace.running ? "has not struck yet" : "never struck");
    case unknown_object:
      return fmt::format("{} of {} names a communicator, a request or a peer that is not in the trace", call,
                         who(trace, doubt.call));
    case unmatched_call:
      return fmt::format("{} of {} finished, but the trace holds no call that matches it", call,
                         who(trace, doubt.call));
    case changed_in_place:
      return fmt::format(
          "the buffer that {} of {} uses in place changed between two calls, by the program or for MPI by another "
          "thread "
          "or a network card; separate buffers would tell",
          call, who(trace, doubt.call));
    case still_progressing: return "the job was still making progress when its recording ended";
    case still_computing:
      return fmt::format("the job {} computing on {}, so it may be slow and not hung",
                         trace.running ? "is" : "was ended while", ranks);
    case waits_for_unrecorded:
      return fmt::format("{} waits in {} for something that was not recorded", who(trace, doubt.call), call);
    case ended_too_soon:
      return fmt::format("the job {} {} without progress, too soon to tell a hang from a pause",
                         trace.running ? "has run for" : "was ended after", format_duration(doubt.quiet));
    case exit_status: return fmt::format("{} exited with status {}", ranks, trace[doubt.processes.front()].ending.code);
    case launcher_status: return fmt::format("the launcher exited with status {}", trace.launcher_status.value());
    case not_all_replayed: return "not all of the recorded calls could be replayed";
    case abort_not_seen: return "the launcher was not seen to end by itself after the abort, so the job may have hung";
    case guessed_continuation:
      return "a poll or a match comes out otherwise here, and the program is guessed to go on as recorded; if it waits "
             "for that poll instead, it may hang, which check -- LAUNCHER tries";
    case recording_ends:
      return fmt::format("the recording ends before {} had finished, so what follows is unknown", ranks);
    case unknown_continuation:
      return "this run leaves the recorded one where the trace does not show what the program does next";
    case seldom_acquired:
      return fmt::format("the loop keeps what {} makes, too seldom to tell whether that goes on; record more cycles",
                         call);
    case branch_not_run:
    case descriptor_not_closed:
      return fmt::format("{} leads to a branch that {}; record more cycles",
                         place_of({.file = doubt.program.cycles()->loops.front().source().file,
                                   .line = static_cast<std::uint32_t>(doubt.count)}),
                         doubt.why == branch_not_run ? "leaves an object behind and may run often, but has not run yet"
                                                     : "opens a file every so often, and the loop closes none");
    case descriptors_rose:
      return fmt::format("the open descriptors of {} rose too seldom to tell whether that goes on; record more cycles",
                         ranks);
    case tags_collide:
      return fmt::format(
          "in cycle {} the tag of {} equals that of another message, and each gets the other's receive; `replay "
          "--cycles {}` shows what follows",
          format_count(doubt.count), call, doubt.count + 1);
    case tag_falls:
      return fmt::format(
          "the tag of {} counts down, and is negative from cycle {} unless a longer run starts it higher", call,
          format_count(doubt.count));
    case message_never_arrives:
      return fmt::format("the message of {} never arrives, and the trace does not show what that leads to", call);
    case unexplained_failures:
      return fmt::format("the search met {} that its limits left nothing to explain with",
                         format_count(doubt.count, "more failure"));
    case search_incomplete: return "the search is not complete, and that was required";
    case baseline_unfinished: return "the search was stopped before it had run the trace once with nothing buffered";
    case threads_kept_their_order:
      return "two threads could not be made to change their order; if a lock keeps them apart, a call that waits under "
             "it "
             "may hang when the other thread comes second";
    case fault_sites_untried:
      return fmt::format(
          "{} not made or missed the call that it aimed at; such runs need a first one that ends well, and room within "
          "--reruns and --time-limit",
          format_count(doubt.count, "run with a fault was", "runs with a fault were"));
    case faults_left_out:
      return fmt::format("{} nothing to strike in the recorded calls",
                         format_count(doubt.count, "fault found", "faults found"));
    case replay_interrupted: return "the replay was interrupted";
    case reruns_interrupted: break;
  }
  return "the reruns were interrupted";
}

std::string_view unknown_words(Coverage::Unknown unknown) {
  constexpr auto names =
      std::to_array<std::string_view>({"how some branches go on", "the choices that its format leaves out",
                                       "the effect of calls that the model lacks", "what comes after its end"});
  return names.at(index(unknown));
}

std::string orders_covered(const Coverage& coverage) {
  if (!coverage.searched) return "no other run, since the recorded one is not whole";
  if (const auto& short_of = coverage.shortfall) {
    constexpr std::array bounds{"the budget", "the time limit", "the interruption"};
    return fmt::format("{} of {} of the trace fully searched within {}", format_count(short_of->searched),
                       format_count(short_of->stretches, "stretch", "stretches"), bounds.at(index(short_of->bound)));
  }
  return coverage.has_every_order() && coverage.assumes_same_calls
             ? "this holds if the program makes the same calls in each order"
             : "";
}

// Rounded up, since it is a bound.
std::string at_most(double chance) {
  constexpr double negligible = 1e-6;
  if (chance <= negligible) return "0.0001%";
  const double unit = std::pow(10, std::floor(std::log10(chance)) - 1);
  return fmt::format("{:g}%", 100 * std::min(std::ceil(chance / unit) * unit, 1.0));
}

std::string sample_taken(const Coverage::Sample& sample) {
  std::vector<std::string> chances;
  std::ranges::transform(sample.miss_chances, std::back_inserter(chances), at_most);
  return fmt::format("{} by PCT miss a failure of depth 1, 2, 3 with a chance of at most {}",
                     format_count(sample.runs, "random run"), fmt::join(chances, ", "));
}

}  // namespace

void word_doubts(const Assessment& assessment, Report& report) {
  for (const Doubt& doubt : assessment.doubts) {
    report.doubts.push_back((doubt.under_faults ? "under some faults, " : "") + sentence_for(doubt));
    if (doubt.why != Doubt::Why::gaps) continue;
    const std::vector<Gap>& gaps = doubt.program.trace().gaps;
    for (std::size_t gap = 1; gap < std::min(gaps.size(), gaps_listed_max); ++gap)
      report.doubts.push_back(gaps[gap].cause);
    if (gaps.size() > gaps_listed_max)
      report.doubts.push_back(
          fmt::format("the trace has {} like these", format_count(gaps.size() - gaps_listed_max, "more gap")));
  }
  for (const FailedRerun& rerun : assessment.failed_reruns) {
    const std::vector<std::string> story = word(rerun.story);
    report.doubts.push_back(
        fmt::format("the program {} in the rerun that is recorded in {}{}{}",
                    rerun.status ? fmt::format("exited with status {}", *rerun.status) : "did not finish",
                    rerun.recording, story.empty() ? "" : ", when ", fmt::join(story, ", and ")));
  }
}

SearchSummary word(const Coverage& coverage) {
  SearchSummary summary{coverage.schedules, coverage.steps,   coverage.leads.size() + coverage.unknowns.size(),
                        coverage.reruns,    coverage.refuted, coverage.is_complete()};
  std::set<std::string> untried = coverage.unsearched;
  for (const BranchName& lead : coverage.leads) untried.insert(lead.place);
  std::set<std::string> all = coverage.places;
  all.insert(untried.begin(), untried.end());
  summary.sites = all.size();
  for (const std::string& place : untried) summary.untried.push_back(phrase_place_key(place));
  std::vector<std::string> parts{coverage.searched ? phrase_sites(summary) : "", orders_covered(coverage)};
  if (coverage.sample) parts.push_back(sample_taken(*coverage.sample));
  std::vector<std::string_view> unknowns;
  std::ranges::transform(coverage.unknowns, std::back_inserter(unknowns), unknown_words);
  if (!unknowns.empty()) parts.push_back(fmt::format("the trace does not show {}", fmt::join(unknowns, ", ")));
  if (coverage.samples_faults) parts.emplace_back("only a sample of the runs with faults");
  std::erase(parts, "");
  summary.coverage = fmt::format("{}", fmt::join(parts, "; "));
  return summary;
}

FaultRuns summary_of(const FaultSample& sample) {
  FaultRuns runs{.library = sample.library, .never_fired = sample.never_fired};
  for (const auto& [course, count] : sample.runs) runs.courses.push_back({course, count});
  if (sample.latest) {
    runs.late_by = sample.latest->late_by;
    runs.without_faults = sample.latest->without_faults;
  }
  return runs;
}

}  // namespace mpirewind
