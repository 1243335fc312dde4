// Changes to a trace that must not change what is said about it.
#include <fmt/core.h>

#include <sstream>

#include "models/random.hpp"
#include "tests/replay/random_programs.hpp"
#include "tests/support/reports.hpp"
#include "tools/report/report_json.hpp"
#include "tools/report/suppressions.hpp"
#include "traces/formats/native.hpp"
#include "traces/validate.hpp"

namespace mpirewind::brute_force {
namespace {

class VerdictProperty : public testing::TestWithParam<Feature> {
 protected:
  template <typename Test>
  static void for_programs(Test test) {
    for (const bool wildcards : {false, true}) for_random_programs(GetParam(), wildcards, 30, test);
  }
};

// The start of a line of the text, after those that declare the ranks and initialize them.
std::size_t random_line(const std::string& text, Random& random) {
  std::vector<std::size_t> starts;
  for (std::size_t end = text.find('\n'); end + 1 < text.size(); end = text.find('\n', end + 1)) {
    if (text.compare(end + 1, 4, "all:") != 0) starts.push_back(end + 1);
  }
  return starts[random.between(0, starts.size() - 1)];
}

TEST_P(VerdictProperty, RenumberingTheRanksChangesNoVerdict) {
  for_programs([](const Sample& sample) {
    const Verdict verdict = verdict_of(check_text(sample.text));
    for (int shift = 1; shift < sample.script.ranks(); ++shift)
      EXPECT_EQ(verdict_of(check_text(text_of(sample.script, sample.run, shift))), verdict) << "shifted by " << shift;
  });
}

TEST_P(VerdictProperty, IndependentTrafficChangesNoVerdict) {
  for_programs([](const Sample& sample) {
    const std::string other_job =
        "1:0: repeat 3 as i { Recv from=any ignore-status @o.c:1 -> from=i+1 }\n"
        "1:1-3: Send to=0 @o.c:2\n1:0-3: Allreduce @o.c:3\n";
    EXPECT_EQ(verdict_of(check_text(sample.text + other_job)), verdict_of(check_text(sample.text)));
  });
}

TEST_P(VerdictProperty, SuppressingOtherFindingsChangesNoVerdict) {
  for_programs([](const Sample& sample) {
    Report report = check_text(sample.text + "1:0-1: Send to=1-rank @known.c:1; Recv from=1-rank @known.c:2\n");
    EXPECT_EQ(verdict_of(report), Verdict::fail);
    suppress(report, parse_suppressions("deadlock file=known.c", "known"));
    EXPECT_EQ(verdict_of(report), verdict_of(check_text(sample.text)));
  });
}

TEST_P(VerdictProperty, ConvertingTheTraceChangesNothing) {
  for_programs([](const Sample& sample) {
    std::stringstream native;
    write_native_trace(parse_text_trace(sample.text), native);
    Trace converted = read_native_trace(native);
    validate(converted);
    std::ostringstream text;
    write_text_trace(converted, text);
    EXPECT_EQ(to_json(check_text(text.str())), to_json(check_text(sample.text)));
  });
}

TEST_P(VerdictProperty, AnUnrelatedCallHidesNoHang) {
  constexpr std::array unrelated{"Irecv self from=0 -> u; Cancel u; Wait u -> cancelled",
                                 "Iprobe self from=any -> empty", "Isend self to=0 -> u; Recv self from=0; Test u",
                                 "Other name=MPIX_Query_state", "Barrier self"};
  for_programs([&](const Sample& sample) {
    if (sample.script.has_second_thread || !has_kind(check_text(sample.text), Kind::deadlock)) return;
    Random random(sample.seed);
    for (const char* calls : unrelated) {
      std::string text = sample.text;
      const std::size_t line = random_line(text, random);
      // A message among the answers to one request alone looks like a reaction to it, which is a lead.
      if (GetParam() == Feature::statuses && text[line] == '0') continue;
      text.insert(line, fmt::format("{}: {}\n", text[line], calls));
      const Report report = check_text(text);
      EXPECT_TRUE(has_kind(report, Kind::deadlock) || !report.doubts.empty()) << text;
    }
  });
}

TEST_P(VerdictProperty, NoPrefixOfACorrectRunHasAnError) {
  for_programs([](const Sample& sample) {
    if (!passes(check_text(sample.text)) || judge(sample.script).can_fail()) return;
    Random random(sample.seed);
    for (const Fate fate : {Fate::unknown, Fate::stopped, Fate::unknown, Fate::stopped}) {
      Trace trace = parse_text_trace(sample.text);
      for (std::size_t thread = 0; thread < trace.threads.size(); ++thread)
        trace.cut(
            {as<ThreadId>(thread), random.between(1, std::max<Position>(trace.threads[thread].events.size(), 2) - 1)});
      for (Process& process : trace.processes) process.ending = {fate};
      validate(trace);
      const Report report = check_report(trace, {});
      EXPECT_EQ(verdict_of(report), Verdict::inconclusive) << testing::PrintToString(outline(report));
    }
  });
}

INSTANTIATE_TEST_SUITE_P(With, VerdictProperty, every_feature(), name_feature);

}  // namespace
}  // namespace mpirewind::brute_force
