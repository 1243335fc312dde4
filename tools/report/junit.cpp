#include "tools/report/junit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "replay/diagnosis/kinds.hpp"
#include "tools/report/markup.hpp"
#include "tools/report/phrases.hpp"
#include "tools/report/text_report.hpp"
#include "traces/describe.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

const Frame* test_of(const Finding& finding) {
  for (const Site& site : finding.sites) {
    if (const Frame* const test = site.victim ? nullptr : test_frame(site.stack)) return test;
  }
  return nullptr;
}

// Dashboards follow a test by its name, so the name holds neither a line nor a rank.
std::string junit_case_name(const Finding& finding) {
  std::string name(name_of(finding.kind));
  if (finding.sites.empty()) return name;
  const Site& site = finding.sites.front();
  if (!site.call.empty()) name += " at " + site.call;
  const Frame* const frame = shown_frame(site.stack);
  const Frame* const test = test_of(finding);
  if (frame != nullptr && frame != test && !frame->function.empty()) name += " in " + frame->function;
  if (test == nullptr) return name;
  return fmt::format("{}::{}: {}", file_name(test->file), fmt::join(split(test->function, '.'), "::"), name);
}

std::string junit_location(const Finding& finding) {
  const Frame* const frame = finding.sites.empty() ? nullptr : shown_frame(finding.sites.front().stack);
  if (frame == nullptr || frame->file.empty()) return "";
  return fmt::format(R"( file="{}" line="{}")", escape_markup(frame->file), frame->line);
}

std::string junit_outcome(std::string_view element, std::string_view type, const std::string& message,
                          const std::string& text) {
  return fmt::format(R"(<{0} type="{1}" message="{2}">{3}</{0}>)", element, type, escape_markup(message),
                     escape_markup_lines(text));
}

std::string junit_output(const std::string& text) {
  return "<system-out>" + escape_markup_lines(text) + "</system-out>";
}

// The binary in which the first process's stack ends.
std::string program_name(const Trace* trace) {
  if (trace == nullptr || trace->threads.empty() || trace->threads.front().events.empty()) return "";
  const Stack& stack = trace->sites[trace->threads.front().events.call(0).site];
  return stack.empty() ? "" : std::string(file_name(stack.back().module));
}

std::string junit_suite_name(const Subject& subject) {
  const std::string name = subject.launched ? program_name(subject.trace) : subject.trace_path;
  return name.empty() ? "mpirewind" : "mpirewind " + name;
}

}  // namespace

std::string to_junit(const Report& report, const Subject& subject) {
  const std::string suite = escape_markup(junit_suite_name(subject));
  std::string cases;
  std::map<std::string, int> uses;
  const auto add_case = [&](std::string name, const std::string& location, const std::string& content) {
    if (const int use = ++uses[name]; use > 1) name += fmt::format(" ({})", use);
    cases += fmt::format("    <testcase classname=\"{}\" name=\"{}\" time=\"0\"{}>\n      {}\n    </testcase>\n", suite,
                         escape_markup(name), location, content);
  };

  const bool inconclusive = verdict_of(report) == Verdict::inconclusive;
  const auto failures = std::ranges::count(report.findings, Severity::error, &Finding::severity);
  for (const Finding& finding : report.findings) {
    const std::string text = to_text(finding, subject);
    add_case(junit_case_name(finding), junit_location(finding),
             finding.severity == Severity::error
                 ? junit_outcome("failure", name_of(finding.kind), finding.summary, text)
                 : junit_output(text));
  }
  const std::string whole = to_text(report, subject);
  const std::string why = report.doubts.empty() ? phrase_tally(report) : report.doubts.front();
  add_case("the analysis is conclusive", "",
           inconclusive ? junit_outcome("error", "inconclusive", why, whole) : junit_output(whole));

  const std::string counts = fmt::format(R"(tests="{}" failures="{}" errors="{}" time="0")", report.findings.size() + 1,
                                         failures, inconclusive ? 1 : 0);
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite name=\"{1}\" {0} skipped=\"0\">\n{2}"
      "  </testsuite>\n</testsuites>\n",
      counts, suite, cases);
}

}  // namespace mpirewind
