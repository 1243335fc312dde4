#include "tools/report/text_report.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "replay/diagnosis/kinds.hpp"
#include "tools/report/groups.hpp"
#include "tools/report/phrases.hpp"
#include "tools/report/wording/time.hpp"
#include "traces/describe.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

// Together these keep a report near one screen, however many ranks it is about.
constexpr std::ptrdiff_t finding_lines_max = 44;
constexpr std::size_t headlines_max = 8;
constexpr std::size_t groups_max = 5;  // of culprits, and again of victims
constexpr std::size_t variants_max = 4;
constexpr std::size_t like_remarks_max = 8;
constexpr std::size_t aligned_activity_max = 64;
constexpr std::size_t like_frames_max = 12;
constexpr std::size_t stack_line_max = 110;
constexpr std::size_t time_rows_max = 4;

namespace ink {
constexpr std::string_view none, bold = "1", faint = "2", red = "1;31", green = "1;32", yellow = "1;33", cyan = "36";
}

struct SiteRow {
  std::string who;
  std::string activity;
  const Site* place = nullptr;
  bool culprit = false;
  const Site* stack = nullptr;  // to print below the row
};

class TextReport {
 public:
  TextReport(const Subject& subject, TextStyle style) : subject_(subject), style_(style) {}

  void add_findings(std::span<const Finding> findings) {
    while (!findings.empty() && add_if_it_fits(findings.front())) findings = findings.subspan(1);
    if (findings.empty()) return;
    const std::size_t shown = std::min(findings.size(), headlines_max);
    for (const Finding& finding : findings.first(shown)) add_headline(finding);
    const std::string more =
        shown < findings.size() ? fmt::format("and {} more; ", format_count(findings.size() - shown)) : "";
    text_ += paint(ink::faint, more + "--verbose shows every finding in full") + "\n\n";
  }

  void add_finding(const Finding& finding) {
    add_headline(finding);
    add_remarks(
        {{std::string(name_of(finding.evidence)), phrase_evidence(finding)}, {"at fault", phrase_blame(finding)}});
    text_ += '\n';
    add_sites(finding);
    std::vector<LabelledLine> story;
    for (const std::string& step : finding.story) story.push_back({"when", step});
    add_remarks(story);
    add_thresholds(finding);
    add_remarks(phrase_facts(finding));
    add_remarks(phrase_next_steps(finding, subject_));
  }

  // An error matters more, and has the screen to itself.
  void add_times(const Report& report) {
    if (verdict_of(report) == Verdict::fail && !style_.verbose && !report.baseline) return;
    for (const WordedTable& table : word_times(report, limit(time_rows_max))) text_ += to_text(table) + '\n';
  }

  void add_verdict(const Report& report) {
    const Verdict verdict = verdict_of(report);
    const auto colour = verdict == Verdict::pass ? ink::green : verdict == Verdict::fail ? ink::red : ink::yellow;
    text_ += fmt::format("{}: {}\n", paint(colour, name_of(verdict)), phrase_tally(report));
    add_remarks(phrase_scope(report));
  }

  const std::string& text() const { return text_; }

 private:
  std::size_t limit(std::size_t usual) const { return style_.verbose ? SIZE_MAX : usual; }

  // The first finding always does.
  bool add_if_it_fits(const Finding& finding) {
    const std::size_t before = text_.size();
    add_finding(finding);
    text_ += '\n';
    if (before == 0 || style_.verbose || std::ranges::count(text_, '\n') <= finding_lines_max) return true;
    text_.resize(before);
    return false;
  }

  // Everything that may come from a trace passes through here.
  std::string paint(std::string_view colour, std::string_view words) const {
    if (!style_.colour || colour.empty() || words.empty()) return printable(words);
    return fmt::format("\033[{}m{}\033[0m", colour, printable(words));
  }

  void add_headline(const Finding& finding) {
    const std::string code = fmt::format("{}[{}]", name_of(finding.severity), name_of(finding.kind));
    text_ += fmt::format("{}: {}\n", paint(finding.severity == Severity::error ? ink::red : ink::yellow, code),
                         paint(ink::bold, finding.summary));
  }

  void add_remarks(const std::vector<LabelledLine>& remarks) {
    for (auto first = remarks.begin(); first != remarks.end();) {
      const auto last =
          std::find_if(first, remarks.end(), [&](const LabelledLine& next) { return next.label != first->label; });
      const auto count = static_cast<std::size_t>(last - first);
      const std::size_t shown = count - 1 > limit(like_remarks_max) ? like_remarks_max : count;
      for (const LabelledLine& remark : std::span(first, shown)) {
        text_ += fmt::format("  {} {}\n", paint(ink::cyan, remark.label + ':'), paint(ink::none, remark.text));
      }
      if (shown < count) text_ += fmt::format("  and {} more, which --verbose shows\n", format_count(count - shown));
      first = last;
    }
  }

  void add_thresholds(const Finding& finding) {
    std::size_t width = 0;
    for (const Threshold& threshold : finding.thresholds) width = std::max(width, format_bytes(threshold.size).size());
    std::string label(phrase_threshold_verb(finding));
    for (const Threshold& threshold : finding.thresholds) {
      text_ += fmt::format("  {} {:>{}} on {}\n", paint(ink::cyan, label), format_bytes(threshold.size), width,
                           paint(ink::none, phrase_threshold_path(threshold)));
      label.assign(label.size(), ' ');
    }
    if (finding.thresholds.empty() && finding.threshold) {
      text_ += fmt::format("  {} {}\n", paint(ink::cyan, label), format_bytes(*finding.threshold));
    }
  }

  void add_sites(const Finding& finding) {
    const std::vector<SiteGroup> groups = group_sites(finding);
    const auto victims = std::ranges::find_if(groups, &SiteGroup::victim);
    std::vector<SiteRow> rows;
    collect_rows({groups.begin(), victims}, finding, rows);
    collect_rows({victims, groups.end()}, finding, rows);
    std::size_t who_width = 0;
    std::size_t activity_width = 0;
    for (const SiteRow& row : rows) {
      who_width = std::max(who_width, row.who.size());
      if (row.activity.size() <= aligned_activity_max) activity_width = std::max(activity_width, row.activity.size());
    }
    std::string above;
    for (SiteRow& row : rows) {
      if (std::exchange(above, row.who) == row.who) row.who.clear();
      add_row(row, who_width, activity_width);
    }
    if (!rows.empty()) text_ += '\n';
  }

  void collect_rows(std::span<const SiteGroup> groups, const Finding& finding, std::vector<SiteRow>& rows) const {
    const std::size_t shown =
        groups.size() - 1 > limit(groups_max) ? std::min(groups.size(), groups_max) : groups.size();
    for (const SiteGroup& group : groups.first(shown)) {
      if (group.victim()) {
        rows.push_back({fold_processes(group.sites), waiting_of(group, finding), &group.first()});
      } else {
        collect_variants(group, groups.size() > 2 ? 2 : variants_max, rows);
      }
      if (!group.detail || style_.verbose) rows.back().stack = &group.first();
    }
    if (shown == groups.size()) return;
    rows.push_back({fold_groups(groups.subspan(shown)),
                    fmt::format("at {} other places, which --verbose shows", groups.size() - shown)});
  }

  void collect_variants(const SiteGroup& group, std::size_t room, std::vector<SiteRow>& rows) const {
    const std::vector<SiteGroup> variants = split_by_arguments(group);
    const std::size_t shown = variants.size() > limit(room) ? room / 2 : variants.size();
    for (const SiteGroup& variant : std::span(variants).first(shown)) {
      rows.push_back(
          {fold_processes(variant.sites), phrase_activity(variant.first()), &variant.first(), group.culprit});
    }
    if (shown == variants.size()) return;
    rows.push_back(
        {fold_groups(std::span(variants).subspan(shown)), "likewise, with other arguments", nullptr, group.culprit});
  }

  static std::string fold_groups(std::span<const SiteGroup> groups) {
    std::vector<const Site*> sites;
    for (const SiteGroup& group : groups) sites.insert(sites.end(), group.sites.begin(), group.sites.end());
    return fold_processes(sites);
  }

  static std::string waiting_of(const SiteGroup& group, const Finding& finding) {
    if (group.first().call.empty()) return phrase_activity(group.first());
    const std::string_view whom = finding.culprits.empty()       ? ""
                                  : finding.culprits.size() == 1 ? " for it"
                                                                 : " for them";
    return fmt::format("{}{} in {}", group.sites.size() == 1 ? "waits" : "wait", whom, group.first().call);
  }

  void add_row(const SiteRow& row, std::size_t who_width, std::size_t activity_width) {
    const auto gap = [](const std::string& words, std::size_t width) {
      return std::string(std::max(width, words.size()) - words.size() + 2, ' ');
    };
    text_ += "  " + paint(row.culprit ? ink::red : ink::none, row.who) + gap(row.who, who_width) +
             paint(ink::none, row.activity);
    const std::string place = row.place == nullptr ? "" : phrase_place(row.place->stack);
    if (!place.empty()) text_ += gap(row.activity, activity_width) + paint(ink::bold, place);
    text_ += '\n';
    if (row.stack != nullptr) add_stack(*row.stack, who_width + 6);
  }

  // Programs call MPI through layers of helpers, so the routine that matters may be any of these frames.
  void add_stack(const Site& site, std::size_t indent) {
    std::vector<std::string> lines;
    std::string label;
    std::vector<LabelledLine> frames = phrase_stack(site, style_.verbose);
    const auto callers =
        std::ranges::find_if(frames, [&](const LabelledLine& one) { return one.label != frames[0].label; });
    // Of a deep library, the ends say what was called and what it came to.
    if (static_cast<std::size_t>(callers - frames.begin()) > limit(like_frames_max)) {
      frames[like_frames_max / 2].text = "...";
      frames.erase(frames.begin() + like_frames_max / 2 + 1, callers - like_frames_max / 2);
    }
    for (const LabelledLine& frame : frames) {
      if (frame.label != label) {
        lines.push_back(frame.label + ' ' + frame.text);
      } else if (indent + lines.back().size() + frame.text.size() > stack_line_max) {
        lines.push_back("< " + frame.text);
      } else {
        lines.back() += " < " + frame.text;
      }
      label = frame.label;
    }
    for (const std::string& line : lines) text_ += std::string(indent, ' ') + paint(ink::faint, line) + '\n';
  }

  const Subject& subject_;
  TextStyle style_;
  std::string text_;
};

}  // namespace

std::string to_text(const Report& report, const Subject& subject, TextStyle style) {
  TextReport text(subject, style);
  text.add_findings(report.findings);
  text.add_times(report);
  text.add_verdict(report);
  return text.text();
}

std::string to_text(const Finding& finding, const Subject& subject, TextStyle style) {
  TextReport text(subject, style);
  text.add_finding(finding);
  return text.text();
}

bool wants_colour(int descriptor) {
  const char* const refusal = std::getenv("NO_COLOR");
  const char* const terminal = std::getenv("TERM");
  return isatty(descriptor) == 1 && refusal == nullptr && terminal != nullptr && std::string_view(terminal) != "dumb";
}

}  // namespace mpirewind
