#include "tools/report/html/page.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "replay/diagnosis/kinds.hpp"
#include "tools/report/groups.hpp"
#include "tools/report/html/style.hpp"
#include "tools/report/markup.hpp"
#include "tools/report/phrases.hpp"
#include "tools/report/wording/time.hpp"
#include "traces/describe.hpp"
#include "traces/load.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace html {
namespace {

// These keep the page small at any number of ranks and findings. A timeline also costs runs of the Machine.
constexpr std::size_t full_findings_max = 20;
constexpr std::size_t timelines_max = 5;
constexpr std::size_t headlines_max = 200;
constexpr std::size_t roots_max = 4;
constexpr std::size_t table_groups_max = 30;
constexpr std::size_t variants_max = 4;
constexpr std::size_t remarks_max = 60;

std::string element(std::string_view name, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>", name, escape_markup(text));
}

std::string hint(std::string_view text) { return "<p class=\"hint\">" + escape_markup(text) + "</p>"; }

std::string part(std::string_view title, const std::string& content) {
  return content.empty() ? "" : element("h3", title) + content + '\n';
}

std::string panes(const std::string& pictures, std::string_view legend = {}) {
  return pictures.empty() ? "" : "<div class=\"panes\">" + pictures + "</div>" + hint(legend);
}

std::string definitions(const std::vector<LabelledLine>& remarks) {
  std::string list;
  std::string label;
  for (const LabelledLine& remark : std::span(remarks).first(std::min(remarks.size(), remarks_max))) {
    list += (std::exchange(label, remark.label) == remark.label ? "" : element("dt", remark.label)) +
            (remark.command ? "<dd>" + element("code", remark.text) + "</dd>" : element("dd", remark.text));
  }
  if (remarks.size() > remarks_max)
    list += element("dt", "and") + element("dd", format_count(remarks.size() - remarks_max) + " more");
  return list.empty() ? "" : "<dl>" + list + "</dl>";
}

std::string headline(const Finding& finding) {
  return fmt::format("<h2><span class=\"kind {0}\">{0}: {1}</span>{2}</h2>\n", name_of(finding.severity),
                     name_of(finding.kind), escape_markup(finding.summary));
}

std::string at_place(const Stack& stack) { return stack.empty() ? "" : " at " + element("code", describe(stack)); }

// The line at which a process died matters more than its last call.
std::string place_of_death(const Subject& subject, const Site& site) {
  if (subject.trace == nullptr || !is_in_trace(*subject.trace, site)) return "";
  const Trace& trace = *subject.trace;
  const Stack& fault = trace.sites[trace[trace[site.event.thread].process].ending.fault];
  return fault.empty() ? "" : "<b>died" + at_place(fault) + "</b>" + draw_source({.stack = fault});
}

// The culprits and their lines: what a reader with ten seconds needs.
std::string roots(const Finding& finding, const std::vector<SiteGroup>& groups, const Subject& subject) {
  std::vector<const SiteGroup*> shown;
  for (const SiteGroup& group : groups) {
    if (!group.victim() && !group.detail) shown.push_back(&group);
  }
  shown.resize(std::min(shown.size(), roots_max));
  std::string boxes;
  for (const SiteGroup* group : shown) {
    const Site& site = group->first();
    const auto detail = std::ranges::find_if(
        groups, [&](const SiteGroup& other) { return other.detail && other.first().process == site.process; });
    const std::string death = finding.kind == Kind::crash ? place_of_death(subject, site) : "";
    std::string calls = element("code", phrase_activity(*group));
    if (detail != groups.end())
      calls += "<br>" + element("code", phrase_activity(detail->first())) + at_place(detail->first().stack);
    boxes += fmt::format("<div class=\"root\"><b>{}: {}{}</b><p>{}</p>{}</div>\n",
                         group->culprit ? "Culprit" : "Involved", escape_markup(fold_processes(group->sites)),
                         at_place(site.stack), calls, death.empty() ? draw_source(site) : death);
  }
  return "<div class=\"roots\">" + boxes + "</div>";
}

std::string table_row(const SiteGroup& group) {
  const std::vector<SiteGroup> variants = split_by_arguments(group);
  std::string calls;
  for (const SiteGroup& variant : std::span(variants).first(std::min(variants.size(), variants_max))) {
    const std::string who = variants.size() == 1 ? "" : fold_processes(variant.sites) + ": ";
    calls += element("code", who + phrase_activity(variant.first())) + "<br>";
  }
  if (variants.size() > variants_max) calls += hint("and the others likewise");
  std::string stack = element("code", phrase_place(group.first().stack));
  for (const LabelledLine& frame : phrase_stack(group.first(), /*whole=*/true))
    stack += hint(frame.label + ' ' + frame.text);
  return fmt::format("<tr{}>{}<td>{}</td><td>{}</td></tr>\n", group.culprit ? " class=\"culprit\"" : "",
                     element("th", fold_processes(group.sites)), calls, stack);
}

std::string site_table(const std::vector<SiteGroup>& groups) {
  std::string rows;
  for (const SiteGroup& group : std::span(groups).first(std::min(groups.size(), table_groups_max)))
    rows += table_row(group);
  if (rows.empty()) return "";
  const std::string more = groups.size() > table_groups_max
                               ? hint(fmt::format("and {} other places", groups.size() - table_groups_max))
                               : "";
  return "<table>" + rows + "</table>" + more;
}

std::string timeline_panes(const Trace& trace, const std::vector<Timeline>& timelines) {
  std::string figures;
  for (const Timeline& timeline : timelines) {
    const std::string picture = draw_timeline(trace, timeline);
    if (!picture.empty()) figures += "<figure>" + element("h4", timeline.title) + picture + "</figure>";
  }
  return panes(
      figures,
      std::string("Time runs downwards, and # marks a tag. An arrow is a message; a dashed one was not received.") +
          (timelines.size() > 1 ? " A blue one is matched differently in the two orders." : ""));
}

std::vector<LabelledLine> gist(const Finding& finding) {
  std::vector<LabelledLine> remarks;
  remarks.reserve(finding.story.size() + 2);
  for (const std::string& step : finding.story) remarks.push_back({"when", step});
  remarks.push_back({std::string(name_of(finding.evidence)), phrase_evidence(finding)});
  remarks.push_back({"at fault", phrase_blame(finding)});
  return remarks;
}

std::vector<LabelledLine> circumstances(const Finding& finding) {
  std::vector<LabelledLine> remarks;
  const std::string verb(phrase_threshold_verb(finding));
  for (const Threshold& threshold : finding.thresholds) {
    remarks.push_back({verb, format_bytes(threshold.size) + " on " + phrase_threshold_path(threshold)});
  }
  if (finding.thresholds.empty() && finding.threshold) remarks.push_back({verb, format_bytes(*finding.threshold)});
  for (const LabelledLine& fact : phrase_facts(finding)) remarks.push_back(fact);
  return remarks;
}

std::string section(const Finding& finding, const Subject& subject) {
  const bool drawn = subject.trace != nullptr && !finding.growth && finding.kind != Kind::leak;
  const std::vector<SiteGroup> groups = group_sites(finding);
  return "<section>" + headline(finding) + definitions(gist(finding)) + roots(finding, groups, subject) +
         definitions(circumstances(finding)) +
         part("Who waits for whom",
              panes(draw_wait_graph(finding),
                    "An arrow points at whom a rank waits for; if dashed, any one of several would do.")) +
         part("Growth by cycle",
              panes(finding.growth ? draw_growth(*finding.growth, finding.first_failing_cycle) : "")) +
         part("The last calls", drawn ? timeline_panes(*subject.trace, timelines_of(*subject.trace, finding)) : "") +
         part("Where the ranks are", site_table(groups)) +
         part("What to try next", definitions(phrase_next_steps(finding, subject))) + "</section>\n";
}

std::string worded_table(const WordedTable& table) {
  std::string rows;
  for (const auto& row : table.rows) {
    rows += "<tr>";
    for (const std::string& cell : row)
      rows += element(table.has_headings && &row == table.rows.data() ? "th" : "td", cell);
    rows += "</tr>\n";
  }
  return element("h3", table.title) + "<table>" + rows + "</table>" +
         (table.left_out == 0 ? "" : hint(fmt::format("and {} more", format_count(table.left_out))));
}

std::string time_section(const std::vector<WordedTable>& tables) {
  std::string content;
  for (const WordedTable& table : tables) content += worded_table(table);
  return content.empty() ? "" : "<section><h2>Where the time goes</h2>" + content + "</section>\n";
}

std::string frame(Verdict verdict, const std::string& tally, const std::string& content) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>mpirewind: {0}, {1}</title>
<style>{2}</style>
</head>
<body>
<header class="{0}"><h1>{0}</h1>{1}</header>
<main>
{3}<p class="hint">mpirewind {4}</p>
</main>
</body>
</html>
)",
                     name_of(verdict), escape_markup(tally), html_style, content, MPIREWIND_VERSION);
}

}  // namespace
}  // namespace html

std::string to_html(const Report& report, const Subject& subject) {
  using namespace html;
  std::string content;
  for (std::size_t number = 0; number < std::min(report.findings.size(), headlines_max); ++number) {
    const Finding& finding = report.findings[number];
    if (number >= full_findings_max) {
      content += "<section>" + headline(finding) + "</section>\n";
      continue;
    }
    Subject own = subject;
    std::optional<Trace> rerun;
    if (number >= timelines_max) own.trace = nullptr;
    if (own.trace != nullptr && !finding.recording.empty()) own.trace = &rerun.emplace(load_trace(finding.recording));
    content += section(finding, own);
  }
  if (report.findings.size() > headlines_max)
    content += hint(format_count(report.findings.size() - headlines_max) + " more are in the JSON report.");
  content += time_section(word_times(report, table_groups_max));
  content += "<section><h2>What was checked</h2>" + definitions(phrase_scope(report)) + "</section>\n";
  return frame(verdict_of(report), phrase_tally(report), content);
}

std::string sweep_to_html(const Sweep& sweep, const std::vector<std::string>& conclusions) {
  using namespace html;
  const std::string& varied = sweep.varied;
  const std::vector<SweepPoint>& points = sweep.points;
  std::string content = "<section>" + element("h2", "A sweep of " + varied);
  for (const std::string& conclusion : conclusions)
    content += "<div class=\"root\">" + element("b", conclusion) + "</div>";
  content += part("Plot", panes(draw_sweep(varied, points))) + "<table>";
  for (const SweepPoint& point : points) {
    content += fmt::format("<tr>{0}<td class=\"{1}\">{1}</td>{2}{3}</tr>\n", element("th", point.value),
                           name_of(point.verdict), element("td", format_duration(point.simulated)),
                           element("td", point.outcome));
  }
  const auto count = [&](Verdict verdict) { return std::ranges::count(points, verdict, &SweepPoint::verdict); };
  const Verdict worst = count(Verdict::fail) > 0           ? Verdict::fail
                        : count(Verdict::inconclusive) > 0 ? Verdict::inconclusive
                                                           : Verdict::pass;
  return frame(worst, fmt::format("{} of {} pass", count(Verdict::pass), format_count(points.size(), "replay")),
               content + "</table></section>\n" + time_section(word_changes(sweep, table_groups_max)));
}

}  // namespace mpirewind
