#include "tools/report/wording/extrapolated.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "tools/report/phrases.hpp"
#include "tools/report/wording/sentences.hpp"
#include "tools/report/wording/wording.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t unforeseen_listed_max = 12;

std::string describe_scales(const std::vector<Scale>& scales) {
  const auto listed = [&](std::uint64_t Scale::*axis) {
    std::set<std::uint64_t> values;
    for (const Scale& scale : scales) values.insert(scale.*axis);
    std::vector<std::string> words;
    words.reserve(values.size());
    for (const std::uint64_t value : values) words.push_back(format_count(value));
    return words;
  };
  const std::vector<std::string> sizes = listed(&Scale::size);
  return in_a_row(listed(&Scale::ranks)) + (scales.back().ranks == 1 ? " rank" : " ranks") +
         (scales.front().size == 0 ? "" : fmt::format(" at size{} {}", sizes.size() > 1 ? "s" : "", in_a_row(sizes)));
}

std::string cause_of_gap(const Trace& trace, const Unforeseen& unforeseen) {
  constexpr std::array<std::string_view, index(laws::Aspect::argument) + 1> aspects{
      "who calls",           "the count of the loop around",
      "the communicator of", "the root of",
      "the peer of",         "the tag of",
      "the size of",         "the datatype of",
      "the layout of",       "the group of",
      "the requests of",     "the result of",
      "an argument of"};
  constexpr std::array<std::string_view, index(laws::Lack::unsupported) + 1> lacks{
      "fits no law",
      "fits a law that says nothing of this scale",
      "fits several laws, which differ at this scale",
      "follows a law that gives an impossible value at this scale",
      "follows a law that leaves it without a partner at this scale",
      "cannot be extrapolated"};
  const std::string place = phrase_place(trace.sites[unforeseen.site]);
  const bool is_unbalanced = unforeseen.lack == laws::Lack::unbalanced;
  const bool concerns_all = unforeseen.processes.empty() || unforeseen.processes.size() == trace.processes.size();
  return fmt::format("{}{}{}{} {}{}", is_unbalanced ? "" : aspects.at(index(unforeseen.aspect)),
                     is_unbalanced ? "" : " ", name_of(unforeseen.function), place.empty() ? "" : " at " + place,
                     lacks.at(index(unforeseen.lack)),
                     concerns_all ? "" : " (" + describe(trace, unforeseen.processes, 3) + ")");
}

std::string describe_onset(const FirstFailure& onset, const std::string& value, std::string_view nouns) {
  if (onset.value == onset.lowest) return fmt::format("it shows already {}, the smallest that was recorded", value);
  std::string text = fmt::format("it first shows {}, of the {} from {} up", value, nouns, format_count(onset.lowest));
  if (onset.has_blanks) text += " at which the laws hold";
  if (onset.all_from < onset.value)
    text += fmt::format("; from {} on, the range was halved", format_count(onset.all_from));
  return text;
}

void word_onsets(const FirstFailures& onsets, Finding& finding) {
  std::vector<std::string> notes;
  if (const auto& ranks = onsets.ranks) {
    finding.first_failing_ranks = ranks->value;
    notes.push_back(describe_onset(*ranks, "with " + format_count(ranks->value, "rank"), "counts"));
  }
  if (const auto& size = onsets.size) {
    finding.first_failing_size = size->value;
    notes.push_back(describe_onset(*size, "at problem size " + format_count(size->value), "sizes"));
  }
  finding.notes.insert(finding.notes.begin(), notes.begin(), notes.end());
}

std::string cause_of_gap(const laws::UntriedCondition& condition) {
  const std::string_view axis = condition.axis == ScaleAxis::ranks ? "ranks" : "program's input";
  const std::string place = place_of(condition.place);
  if (condition.is_untraced)
    return fmt::format(
        "the count at {} grows with the problem in a way that the source is not seen to show, and may be cut off",
        place);
  return condition.callee.empty()
             ? fmt::format("the condition at {} follows the {}, and may go a way that no recording took", place, axis)
             : fmt::format("what {} gives at {} follows the {} and bears on a call, and its source is not at hand",
                           condition.callee, place, axis);
}

}  // namespace

std::string describe(const Provenance& provenance) {
  std::vector<Scale> recorded;
  for (const Provenance::Source& source : provenance.sources) recorded.push_back(source.scale);
  return "extrapolated to " + describe_scales({provenance.target}) +
         (recorded.empty() ? "" : " from recordings of " + describe_scales(recorded));
}

// One line of a library may be reached through many stacks.
void add_gaps(Extrapolated& result) {
  std::vector<Gap>& gaps = result.trace.gaps;
  for (const Unforeseen& one : result.unforeseen) {
    const std::string cause = cause_of_gap(result.trace, one);
    const auto known = std::ranges::find(gaps, cause, &Gap::cause);
    (known != gaps.end() ? *known : gaps.emplace_back(Gap{.cause = cause})).hole |= one.loss == laws::Loss::hole;
  }
  for (const laws::UntriedCondition& condition : result.untried) {
    const std::string cause = cause_of_gap(condition);
    if (std::ranges::count(gaps, cause, &Gap::cause) == 0) gaps.push_back({.cause = cause});
  }
  for (const std::string& code : result.unread) {
    gaps.push_back(
        {.cause = fmt::format("the source of {} is not at hand, and may have a branch that no recording took",
                              code.empty() ? "the program" : file_name(code))});
  }
}

std::string extrapolation_text(const Extrapolated& result, bool whole) {
  const Trace& trace = result.trace;
  std::string text =
      fmt::format("{}: {}\n", describe(provenance_of(trace).value()), format_count(trace.census.calls, "call"));
  const auto line = [&](const std::string& words) { text += "  " + printable(words) + '\n'; };
  if (result.open_matches) line("note: which message or request comes first is left open, for check to search");
  if (trace.gaps.empty()) line("every call follows laws that were tested on a recording which did not go into them");
  const std::size_t shown =
      whole || trace.gaps.size() <= unforeseen_listed_max + 1 ? trace.gaps.size() : unforeseen_listed_max;
  for (std::size_t nth = 0; nth < shown; ++nth) line("gap: " + trace.gaps[nth].cause);
  if (shown < trace.gaps.size()) line(format_count(trace.gaps.size() - shown, "more gap") + ", which -v lists");
  std::vector<ProcessId> ended;
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    if (trace.processes[process].ending.fate == Fate::unknown) ended.push_back(as<ProcessId>(process));
  }
  if (!ended.empty())
    line("note: the record of " + describe(trace, ended) + " ends before the first call that is not known");
  if (result.unread.contains("")) line("try: build with -g, and extrapolate with the sources in place");
  if (std::ranges::any_of(result.untried, [](const auto& one) { return one.callee.empty() && !one.is_untraced; }))
    line("try: add a recording in which that condition goes the other way");
  if (result.has_holes()) line("note: some calls need not fit together, so check will infer no fault from this trace");
  const auto has = [&](laws::Lack lack) { return std::ranges::count(result.unforeseen, lack, &Unforeseen::lack) > 0; };
  if (has(laws::Lack::rivals) || has(laws::Lack::out_of_reach) || has(laws::Lack::impossible) ||
      has(laws::Lack::unbalanced))
    line(
        "try: add a recording that is like the target: odd if it is odd, no power of two or square if it is none, with "
        "a rest if its problem does not divide evenly");
  if (has(laws::Lack::no_law)) line("try: add a larger recording; a number that depends on the data has no law");
  return text;
}

void word_extrapolation(const Diagnosis& diagnosis, Finding& finding) {
  const std::optional<Provenance> provenance = provenance_of(diagnosis.trace());
  if (!provenance) return;
  // No run has got past these calls.
  const auto* past = std::get_if<GotPast>(&diagnosis.basis);
  const auto* grounds = std::get_if<Grounds>(&diagnosis.basis);
  if ((past != nullptr && (past->is_collective || !past->library)) ||
      (grounds != nullptr && *grounds == Grounds::allowed_wait))
    finding.basis = "MPI lets these calls wait";
  if (grounds != nullptr && *grounds == Grounds::allowed_match) finding.basis = "MPI allows this match";
  finding.basis = fmt::format("it rests on extrapolation to {}{}{}", describe_scales({provenance->target}),
                              finding.basis.empty() ? "" : "; ", finding.basis);
}

Report word_with_onsets(const Assessor& task, const Trace& trace, const Request& request) {
  Request timed = request;
  timed.search = request.search.started();
  const Assessment assessment = task(Program(trace), timed);
  Report report = word(assessment);
  if (report.findings.empty() || request.witness || !is_extrapolated(trace)) return report;
  const std::unique_ptr<Extrapolation> extrapolation = extrapolation_behind(trace);
  if (!extrapolation) {
    report.notes.emplace_back(
        "the smallest scale that fails is not known, as the recordings have moved or no longer give this trace");
    return report;
  }
  const std::vector<FirstFailures> onsets = find_onsets(*extrapolation, assessment, task, timed);
  for (std::size_t nth = 0; nth < onsets.size(); ++nth) word_onsets(onsets[nth], report.findings[nth]);
  return report;
}

}  // namespace mpirewind
