#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "tools/report/coverage.hpp"
#include "tools/report/phrases.hpp"
#include "tools/report/wording/extrapolated.hpp"
#include "tools/report/wording/sentences.hpp"
#include "tools/report/wording/thread_stacks.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t places_listed_max = 6;
constexpr std::size_t faults_noted_max = 8;

class NoteSentences {
 public:
  NoteSentences(const Trace& trace, std::vector<std::string>& lines) : trace_(trace), lines_(lines) {}

  void operator()(const LastSeen& seen) {
    if (++places_ > places_listed_max) return;
    add("last seen {} {}: {}", seen.inside ? "in" : "outside MPI, after", call_at(trace_, seen.call),
        describe(trace_, seen.processes));
    if (!seen.inside) std::ranges::move(describe_stacks(trace_, seen.processes), std::back_inserter(lines_));
  }
  void operator()(const LibraryNote& note) { lines_.push_back(note.text); }
  void operator()(const ForcedToReturn& forced) {
    add("under {}, {} of {} would not return; it did when recorded, so it does here", forced.library,
        call_at(trace_, forced.call), who(trace_, forced.call));
  }
  void operator()(const HangsIfLarger& larger) {
    const std::string summary = word(larger.hang).summary;
    if (larger.hang.threshold) add("with messages of {} or more, {}", format_bytes(*larger.hang.threshold), summary);
    for (const Island& island : larger.hang.islands)
      add("with messages of {} over {}, {}", phrase_sizes(island), island.transport, summary);
  }
  void operator()(const NoFaultDrawn& /*none*/) { add("no fault came up under this seed"); }

  void operator()(const FaultFates& fates) {
    for (const bool fired : {true, false}) {
      const auto count = static_cast<std::size_t>(
          std::ranges::count(fates.all, fired, [](const FaultFate& one) { return one.fired.has_value(); }));
      const std::size_t shown = count > faults_noted_max ? faults_noted_max - 1 : count;
      const std::size_t end = lines_.size() + shown;
      for (const FaultFate& fate : fates.all) {
        if (fate.fired.has_value() == fired && lines_.size() < end)
          add("the fault {} {}", fate.spec, what_became_of(fate));
      }
      if (shown < count) add("{} {}", format_count(count - shown, "more fault"), fired ? "fired" : "never fired");
    }
  }

  void operator()(const Lateness& late) {
    if (late.late_by <= Duration{}) return add("the job finishes, and no later than without faults");
    add("the job is only late, by {}: it takes {} without faults", format_duration(late.late_by),
        format_duration(late.without_faults));
  }

  void operator()(const FaultSample& sample) {
    const std::vector<std::string> lines = phrase_fault_runs(summary_of(sample));
    lines_.insert(lines_.end(), lines.begin(), lines.end());
  }

  void operator()(const FaultTrials& trials) {
    constexpr std::array ends{"finished", "aborted cleanly", "failed", "came to no known end"};
    add("the real program was given faults in {}", format_count(trials.all.size(), "run"));
    for (std::size_t end = 0; end < ends.size(); ++end) {
      std::vector<std::string> names;
      for (const FaultTrials::Trial& trial : trials.all) {
        if (index(trial.end) != end) continue;
        names.push_back(trial.place.empty() ? fmt::format("{}", fmt::join(trial.faults, " with "))
                                            : phrase_place_key(trial.place));
      }
      const std::size_t count = names.size();
      if (count > faults_noted_max) {
        names.resize(faults_noted_max - 1);
        names.push_back(fmt::format("and {} more", count - names.size()));
      }
      if (count > 0) add("it {} in {}: {}", ends.at(end), format_count(count, "run"), fmt::join(names, "; "));
    }
  }
  void operator()(const OnlySimulated& one) { add("the fault {} was simulated, since {}", one.fault, one.why); }

  void name_injections() {
    std::size_t count = 0;
    for (const auto& [fault, struck] : trace_.injections) {
      if (!struck.empty() && count++ < faults_noted_max)
        add("the fault {} struck {} of the real program", fault, describe(trace_, struck));
    }
    if (count > faults_noted_max) add("{} struck", format_count(count - faults_noted_max, "more fault"));
  }

  void operator()(const NoCycles& /*none*/) { add("the trace has no repeating part, so there is nothing to forecast"); }

  void operator()(const CycleOutlook& outlook) {
    const std::string period = outlook.period == 1 ? "each" : "every " + format_count(outlook.period);
    add("{} has {}, from {}; {}", describe(outlook.loop), format_count(outlook.cycles, "cycle"),
        call_at(outlook.program.trace(), outlook.start),
        outlook.added ? period + " adds " + describe(*outlook.added)
                      : "the late ones are balanced, releasing all that they acquire");
    for (const CycleOutlook::Failure& one : outlook.failures)
      add("under {} cycle {} would fail: {}", one.library, format_count(one.cycle),
          one.workaround ? "a known defect; " + *one.workaround : why_it_fails(one.limit));
  }

  void operator()(const MeasuredGrowth& growth) { lines_.push_back(describe(growth)); }
  void operator()(const ThreadsTakeTurns& turns) {
    add("{}; the trace cannot show what keeps them in that order", describe(trace_, turns));
  }
  void operator()(const UncheckedBuffers& unchecked) { lines_.push_back(describe(unchecked)); }
  void operator()(const FirstIntOverflow& first) { lines_.push_back(describe(trace_, first)); }
  void operator()(const SkippedCycles& skipped) {
    add("the run repeats itself, so {} were added up and not simulated", format_count(skipped.count, "cycle"));
  }
  void operator()(const LeadsLeft& leads) {
    add("{} not tried on the real program{}; --reruns allows more",
        format_count(leads.count, "other answer was", "other answers were"),
        leads.allowed ? fmt::format(" within the {} allowed", format_duration(*leads.allowed)) : "");
  }

 private:
  template <typename... Args>
  void add(fmt::format_string<Args...> text, Args&&... args) {
    lines_.push_back(fmt::format(text, std::forward<Args>(args)...));
  }

  static std::string what_became_of(const FaultFate& fate) {
    using enum FaultFate::Silence;
    const std::uint64_t count = fate.count.value_or(0);
    if (fate.fired)
      return "fired at " + format_duration(*fate.fired) +
             (fate.count ? " and struck " + format_count(count, "message") : "");
    switch (fate.silence) {
      case before_cycle: return "never fired: the run ended before that cycle";
      case before_time: return "never fired: the run ended before that time";
      case few_calls:
        return fmt::format("never fired: no process makes more than {} of the kind that it waits for",
                           format_count(count, "call"));
      case few_calls_of_rank:
        return fmt::format("never fired: the run makes {} of the kind that it waits for", format_count(count, "call"));
      case few_messages: return fmt::format("never fired: {} met its conditions", format_count(count, "message"));
      case no_work: return "never fired: it found no work to hold up";
      case no_crossing: break;
    }
    return "never fired: no message crossed there while it lasted";
  }

  const Trace& trace_;
  std::vector<std::string>& lines_;
  std::size_t places_ = 0;
};

}  // namespace

void word_notes(const Assessment& assessment, Report& report) {
  report.notes = assessment.program.trace().blind_spots;
  if (const auto provenance = provenance_of(assessment.program.trace()))
    report.notes.push_back("no run made these calls: they are " + describe(*provenance));
  NoteSentences sentences(assessment.program.trace(), report.notes);
  sentences.name_injections();
  for (const Note& note : assessment.notes) std::visit(sentences, note);
}

}  // namespace mpirewind
