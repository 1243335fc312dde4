// What a report does not know, and what its search left out.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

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
    case unknown_object:
      return fmt::format("{} of {} names a communicator, a request or a peer that is not in the trace", call,
                         who(trace, doubt.call));
    case unmatched_call:
      return fmt::format("{} of {} finished, but the trace holds no call that matches it", call,
                         who(trace, doubt.call));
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
    case guessed_continuation:
      return "a poll or a match comes out otherwise here, and the program is guessed to go on as recorded; if it waits "
             "for that poll instead, it may hang, which check -- LAUNCHER tries";
    case recording_ends:
      return fmt::format("the recording ends before {} had finished, so what follows is unknown", ranks);
    case unknown_continuation:
      return "this run leaves the recorded one where the trace does not show what the program does next";
    case message_never_arrives:
      return fmt::format("the message of {} never arrives, and the trace does not show what that leads to", call);
    case unexplained_failures:
      return fmt::format("the search met {} that the budget left no steps to explain",
                         format_count(doubt.count, "more failure"));
    case search_incomplete: return "the search is not complete, and that was required";
    case reruns_interrupted: break;
  }
  return "the reruns were interrupted";
}

std::string_view unknown_words(Coverage::Unknown unknown) {
  constexpr auto names = std::to_array<std::string_view>(
      {"how some branches go on", "other outcomes of polls", "other batches of requests", "other outcomes of cancels",
       "other orders of threads", "the choices that its format leaves out", "the effect of calls that the model lacks",
       "what comes after its end"});
  return names.at(index(unknown));
}

std::string orders_covered(const Coverage& coverage) {
  if (!coverage.searched) return "no other run, since the recorded one is not whole";
  if (const auto& short_of = coverage.shortfall) {
    constexpr std::array bounds{"the budget", "the time limit", "the interruption"};
    return fmt::format("{} of {} of the trace fully searched within {}", format_count(short_of->searched),
                       format_count(short_of->stretches, "stretch", "stretches"), bounds.at(index(short_of->bound)));
  }
  if (!coverage.has_every_order()) return "every order that the trace can follow";
  return fmt::format("every order of matches, and every mixture of buffered sends{}",
                     coverage.assumes_same_calls ? ", if the program makes the same calls in each" : "");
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
  std::string text = orders_covered(coverage);
  for (const Coverage::Unknown& unknown : coverage.unknowns)
    text += fmt::format("{}{}", &unknown == coverage.unknowns.data() ? "; it does not show " : ", ",
                        unknown_words(unknown));
  if (coverage.samples_faults) text += ", but only a sample with faults";
  return {coverage.schedules,
          coverage.steps,
          coverage.leads,
          coverage.reruns,
          coverage.refuted,
          coverage.is_complete(),
          text};
}

}  // namespace mpirewind
