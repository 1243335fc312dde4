#include "tools/report/suppressions.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <iomanip>
#include <set>
#include <sstream>

#include "replay/diagnosis/kinds.hpp"
#include "traces/describe.hpp"
#include "traces/error.hpp"
#include "traces/library_objects.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

constexpr std::array<std::string_view, 5> suppression_keys = {"call", "file", "function", "module", "through"};
constexpr std::array suppression_patterns = {&Suppression::call, &Suppression::file, &Suppression::function,
                                             &Suppression::module, &Suppression::through};

void read_suppression_pattern(std::istream& line, Suppression& entry) {
  std::string written;
  std::getline(line, written, '=');
  const std::string key = lower_case(trim(written));
  if (line.eof()) throw InputError(fmt::format("expected KEY=PATTERN, not {}", in_quotes(trim(written))));
  if (key == "line") throw InputError("lines shift, so name the site by file= and function= instead");
  const auto known = std::ranges::find(suppression_keys, key);
  if (known == suppression_keys.end()) {
    throw InputError(fmt::format("unknown key {}{}", in_quotes(key), did_you_mean(key, suppression_keys)));
  }
  std::string& pattern = entry.*suppression_patterns[known - suppression_keys.begin()];
  if (!pattern.empty()) throw InputError(fmt::format("{}= is given twice", key));
  if (!(line >> std::quoted(pattern)) || pattern.empty() || pattern.starts_with('#')) {
    throw InputError(fmt::format("{}= has no pattern, or its quote is not closed", key));
  }
  pattern = unescaped(pattern);
}

Suppression read_suppression(std::istream& line) {
  std::string word;
  line >> word;
  std::ranges::replace(word, '_', '-');
  const auto kind = find_named<Kind>(lower_case(word));
  if (!kind)
    throw InputError(fmt::format("unknown kind {}{}", in_quotes(word), did_you_mean(word, names_of_all(Kind{}))));
  Suppression entry{.kind = *kind};
  while (line >> std::ws && !line.eof() && line.peek() != '#') read_suppression_pattern(line, entry);
  if (std::ranges::all_of(suppression_patterns,
                          [&](auto pattern) { return pattern == &Suppression::through || (entry.*pattern).empty(); })) {
    throw InputError("the entry names no call site: add call=, file=, function= or module=");
  }
  return entry;
}

std::string format_suppression(const Suppression& entry) {
  std::ostringstream line;
  line << name_of(entry.kind);
  for (std::size_t key = 0; key < suppression_keys.size(); ++key) {
    const std::string pattern = printable(entry.*suppression_patterns[key]);
    if (pattern.empty()) continue;
    line << ' ' << suppression_keys[key] << '=';
    if (pattern.find_first_of(" \t\"#") == std::string::npos) {
      line << pattern;
    } else {
      line << std::quoted(pattern);
    }
  }
  return line.str();
}

// A name that has been through JSON has its stray bytes escaped.
bool name_fits(const std::string& pattern, const std::string& written, int flags = 0) {
  const std::string name = unescaped(written);
  return pattern.empty() || pattern == name || fnmatch(pattern.c_str(), name.c_str(), flags) == 0;
}

// A path is matched by its end, since checkouts move.
bool path_fits(const std::string& pattern, const std::string& path) {
  return name_fits(pattern, path) || unescaped(path).ends_with('/' + pattern) || name_fits("*/" + pattern, path);
}

// An entry that names a library is for that library's faults, and for what may be one and is no error. An error that
// the program's arguments could explain is only taken for the library's by one that names the very function.
bool may_hide_in_library(const Suppression& entry, const Finding& finding) {
  const bool is_warning = finding.severity == Severity::warning;
  if (finding.blame != Blame::dependency)
    return finding.blame == Blame::library || (finding.blame == Blame::unknown && is_warning);
  const bool names_function = !entry.function.empty() && entry.function.find_first_of("*?") == std::string::npos;
  return is_warning || names_function || !finding.may_follow_arguments;
}

bool entry_fits(const Suppression& entry, const Site& site, const Finding& finding) {
  const LibraryCall call = library_call_of(site.stack);
  const bool may_name_library = !call || may_hide_in_library(entry, finding);
  const auto frame_fits = [&](const Frame& frame) {
    return path_fits(entry.file, frame.file) && name_fits(entry.function, frame.function) &&
           path_fits(entry.module, frame.module) &&
           (may_name_library || (&frame >= call.caller && dependency_of(frame).empty()));
  };
  const bool entry_is_named = entry.through.empty() || (call && name_fits(entry.through, name_of_entry(*call.entry)));
  return name_fits(entry.call, site.call, FNM_CASEFOLD) && entry_is_named &&
         (site.stack.empty() ? frame_fits({}) : std::ranges::any_of(site.stack, frame_fits));
}

std::vector<const Site*> sites_to_suppress(const Finding& finding) {
  std::vector<const Site*> sites;
  for (const Site& site : finding.sites) {
    if (!site.victim) sites.push_back(&site);
  }
  return sites;
}

// The entries that cover the finding; none if one of its sites is left over.
std::set<std::size_t> entries_covering(const Finding& finding, const std::vector<Suppression>& entries) {
  std::set<std::size_t> used;
  for (const Site* site : sites_to_suppress(finding)) {
    bool covered = false;
    for (std::size_t entry = 0; entry < entries.size(); ++entry) {
      if (entries[entry].kind != finding.kind || !entry_fits(entries[entry], *site, finding)) continue;
      covered = true;
      used.insert(entry);
    }
    if (!covered) return {};
  }
  return used;
}

// A check looks past a hang that it foretells, in other schedules. The recorded run and a replay end at theirs.
bool ended_the_run(const Finding& finding, const Report& report) {
  if (finding.severity == Severity::error && report.trace.unfinished) return true;
  const bool is_fatal = finding.kind == Kind::deadlock || finding.kind == Kind::stall || finding.kind == Kind::crash ||
                        (finding.kind == Kind::exhaustion && finding.severity == Severity::error);
  // A job that finished has shown that nobody waits for ever.
  const bool holds_others = std::ranges::any_of(finding.sites, &Site::victim) &&
                            (report.trace.unfinished || (report.replay && finding.kind != Kind::unreceived_message));
  return (is_fatal || holds_others) && (finding.evidence == Evidence::observed || report.replay);
}

// What the absence of other findings does not prove, once this one is out of the report.
std::optional<std::string> doubt_left_by(const Finding& finding, const Report& report) {
  if (ended_the_run(finding, report))
    return fmt::format("the run ended in a suppressed {}, so nothing after it was checked", name_of(finding.kind));
  // MPI does not say what a library does after members have disagreed, so the model cannot follow it.
  const bool was_met = finding.evidence == Evidence::observed || report.replay;
  if (finding.kind == Kind::collective_mismatch && was_met && !(report.search && report.search->complete))
    return "what follows a suppressed collective-mismatch was not checked";
  return std::nullopt;
}

}  // namespace

std::vector<Suppression> parse_suppressions(std::string_view text, const std::string& origin) {
  std::vector<Suppression> entries;
  std::size_t number = 0;
  std::istringstream lines{std::string(text)};
  for (std::string written; std::getline(lines, written);) {
    const std::string place = fmt::format("{}:{}", origin, ++number);
    if (trim(written).empty() || trim(written).starts_with('#')) continue;
    try {
      std::istringstream line(written);
      entries.push_back(read_suppression(line));
      entries.back().place = place;
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", place, error.what()));
    }
  }
  return entries;
}

std::vector<Suppression> load_suppressions(const std::filesystem::path& file) {
  return parse_suppressions(read_text_file(file), file.string());
}

void suppress(Report& report, const std::vector<Suppression>& suppressions) {
  const std::size_t first_use = report.suppressions.size();
  for (const Suppression& entry : suppressions) report.suppressions.push_back({entry.place, format_suppression(entry)});
  std::erase_if(report.findings, [&](const Finding& finding) {
    const std::set<std::size_t> used = entries_covering(finding, suppressions);
    for (const std::size_t entry : used) ++report.suppressions[first_use + entry].hits;
    const std::optional<std::string> doubt = used.empty() ? std::nullopt : doubt_left_by(finding, report);
    if (doubt && std::ranges::count(report.doubts, *doubt) == 0) report.doubts.push_back(*doubt);
    return !used.empty();
  });
}

std::vector<std::string> suppressions_for(const Finding& finding) {
  std::set<std::string> lines;
  for (const Site* site : sites_to_suppress(finding)) {
    Suppression entry{.kind = finding.kind, .call = site->call.empty() ? "*" : site->call};
    const LibraryCall call = library_call_of(site->stack);
    const bool is_librarys = finding.blame == Blame::dependency && !finding.may_follow_arguments;
    const Frame* const frame = !call ? shown_frame(site->stack) : is_librarys ? call.entry : call.caller;
    if (call && !is_librarys) entry.through = name_of_entry(*call.entry);
    if (frame != nullptr) {
      entry.file = std::filesystem::path(frame->file).filename();
      entry.function = frame->function;
      const bool is_linked_in = frame == call.entry && frame->module == call.caller->module;
      if (frame->file.empty() && !is_linked_in) entry.module = std::filesystem::path(frame->module).filename();
    }
    lines.insert(format_suppression(entry));
  }
  return {lines.begin(), lines.end()};
}

}  // namespace mpirewind
