#include "tools/report/sarif.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "replay/diagnosis/kinds.hpp"
#include "tools/report/checksum.hpp"
#include "tools/report/groups.hpp"
#include "tools/report/phrases.hpp"
#include "tools/report/suppressions.hpp"
#include "traces/describe.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

using Sarif = nlohmann::ordered_json;

constexpr std::size_t sarif_groups_max = 100;

std::string_view meaning_of_kind(Kind kind) {
  switch (kind) {
    case Kind::deadlock: return "Processes wait, or poll, for something that can never come.";
    case Kind::stall: return "The calls are in order but nothing moves.";
    case Kind::crash: return "A process died or aborted the job.";
    case Kind::collective_mismatch:
      return "The members of a collective disagree on operation, order, root, size or another argument.";
    case Kind::type_mismatch: return "A message is received with another type signature than it was sent with.";
    case Kind::truncation: return "A message is longer than the buffer that receives it.";
    case Kind::unreceived_message: return "A message is sent and never received.";
    case Kind::invalid_argument: return "An MPI call is passed a value that is not allowed.";
    case Kind::leak: return "Something is acquired and never released.";
    case Kind::exhaustion: return "A resource reaches its ceiling.";
    case Kind::library_defect: return "The calls meet the trigger of a known defect of the MPI library.";
    case Kind::epoch_error: return "One-sided calls break the rules of epochs or of their assertions.";
    case Kind::call_order: return "A call comes where MPI does not allow it, or one that must follow is missing.";
    case Kind::thread_conflict: return "Threads make calls that MPI, or the thread level, does not allow them.";
    case Kind::crossed_message: return "A message of one round of an exchange can be taken in another.";
    case Kind::buffer_conflict: return "Two accesses to the same memory are in no order, and one of them writes.";
  }
  return {};
}

// Brackets would make a link (section 3.11.6).
Sarif sarif_message(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) {
    if (!text.empty()) text += '\n';
    for (const char letter : printable(line)) {
      if (letter == '[' || letter == ']') text += '\\';
      text += letter;
    }
  }
  return {{"text", text}};
}

std::string percent_encoded(const std::string& path) {
  std::string uri;
  for (const unsigned char letter : path) {
    const bool plain = std::isalnum(letter) != 0 ||
                       std::string_view("/-._~").find(static_cast<char>(letter)) != std::string_view::npos;
    uri += plain ? std::string(1, static_cast<char>(letter)) : fmt::format("%{:02X}", letter);
  }
  return uri;
}

Sarif sarif_artifact(const std::filesystem::path& file, const std::filesystem::path& root) {
  const std::filesystem::path relative =
      file.is_absolute() ? file.lexically_normal().lexically_relative(root) : file.lexically_normal();
  if (file.is_absolute() && (relative.empty() || *relative.begin() == "..")) {
    return {{"uri", "file://" + percent_encoded(file.lexically_normal())}};
  }
  return {{"uri", percent_encoded(relative)}, {"uriBaseId", "SRCROOT"}};
}

// Where results go that have no frame, since a code host refuses the whole file if one lacks a place.
struct Places {
  std::filesystem::path root;
  std::filesystem::path of_the_run;
};

// A region takes in its whole line. In a file without lines it is the first.
Sarif sarif_location(const Frame* frame, const Places& places) {
  const Frame known = frame == nullptr ? Frame() : *frame;
  const std::filesystem::path file = !known.file.empty()     ? known.file
                                     : !known.module.empty() ? known.module
                                                             : places.of_the_run.string();
  const std::uint32_t line = std::max(known.line, 1U);
  Sarif location = {{"physicalLocation",
                     {{"artifactLocation", sarif_artifact(file, places.root)},
                      {"region", {{"startLine", line}, {"endLine", line}}}}}};
  if (!known.function.empty()) location["logicalLocations"].push_back({{"name", known.function}, {"kind", "function"}});
  return location;
}

// A pull request can show only the lines of its own checkout.
const Frame* marked_frame(const Stack& stack, const Places& places) {
  const auto own = std::ranges::find_if(stack, [&](const Frame& frame) {
    return has_own_source(frame) && sarif_artifact(frame.file, places.root).contains("uriBaseId");
  });
  if (own != stack.end()) return &*own;
  const LibraryCall call = library_call_of(stack);
  return call ? call.caller : shown_frame(stack);
}

void add_sarif_sites(Sarif& result, const Finding& finding, const Places& places) {
  std::size_t number = 0;
  for (const SiteGroup& group : group_sites(finding)) {
    if (number == sarif_groups_max) break;
    const Site& site = group.first();
    const Sarif message = sarif_message({fmt::format("{}: {}{}", fold_processes(group.sites),
                                                     group.victim() ? "waiting in " : "", phrase_activity(group))});
    Sarif location = sarif_location(marked_frame(site.stack, places), places);
    location["id"] = number;
    location["message"] = message;
    result[number++ == 0 ? "locations" : "relatedLocations"].push_back(std::move(location));
    if (site.stack.size() < 2) continue;
    Sarif stack = {{"message", message}};
    for (const Frame& frame : site.stack) stack["frames"].push_back({{"location", sarif_location(&frame, places)}});
    result["stacks"].push_back(std::move(stack));
  }
  if (number == 0) result["locations"].push_back(sarif_location(nullptr, places));
}

Sarif sarif_result(const Finding& finding, const Subject& subject, const Places& places) {
  std::vector<std::string> lines = {finding.summary,
                                    fmt::format("{}: {}", name_of(finding.evidence), phrase_evidence(finding))};
  for (const Threshold& threshold : finding.thresholds) {
    lines.push_back(fmt::format("{} {} B on {}", phrase_threshold_verb(finding), threshold.size.count,
                                phrase_threshold_path(threshold)));
  }
  for (const std::string& step : finding.story) lines.push_back("when: " + step);
  for (const auto& remarks : {phrase_facts(finding), phrase_next_steps(finding, subject)}) {
    for (const LabelledLine& remark : remarks) lines.push_back(remark.label + ": " + remark.text);
  }
  // Like a suppression, the fingerprint leaves lines out, so an alert survives edits above it.
  const std::string fingerprint = checksum(fmt::format("{}", fmt::join(suppressions_for(finding), "\n")));
  Sarif result = {{"ruleId", name_of(finding.kind)},
                  {"ruleIndex", index(finding.kind)},
                  {"level", name_of(finding.severity)},
                  {"message", sarif_message(lines)},
                  {"partialFingerprints", {{"callSites/v1", fingerprint}}},
                  {"properties", {{"evidence", name_of(finding.evidence)}, {"blame", name_of(finding.blame)}}}};
  add_sarif_sites(result, finding, places);
  return result;
}

Sarif sarif_driver() {
  Sarif driver = {{"name", "mpirewind"}, {"semanticVersion", MPIREWIND_VERSION}};
  for (const std::string_view name : names_of_all(Kind{})) {
    const Kind kind = find_named<Kind>(name).value();
    const Sarif meaning = {{"text", meaning_of_kind(kind)}};
    driver["rules"].push_back(
        {{"id", name},
         {"shortDescription", meaning},
         {"fullDescription", meaning},
         {"help", {{"text", fmt::format("{} To mend it, {}.", meaning_of_kind(kind), phrase_general_advice(kind))}}}});
  }
  return driver;
}

Sarif sarif_invocation(const Report& report) {
  Sarif invocation = {{"executionSuccessful", true}};
  for (const LabelledLine& remark : phrase_scope(report)) {
    invocation["toolExecutionNotifications"].push_back(
        {{"level", remark.label == "doubt" ? "warning" : "note"},
         {"message", sarif_message({remark.label + ": " + remark.text})}});
  }
  return invocation;
}

}  // namespace

std::string to_sarif(const Report& report, const Subject& subject, const std::filesystem::path& source_root,
                     const std::string& category) {
  const Places places{source_root, subject.launched || subject.trace_path.empty() ? "." : subject.trace_path};
  Sarif run = {{"tool", {{"driver", sarif_driver()}}},
               {"automationDetails", {{"id", fmt::format("mpirewind/{}/", category)}}},
               {"invocations", Sarif::array({sarif_invocation(report)})},
               {"results", Sarif::array()},
               {"properties", {{"verdict", name_of(verdict_of(report))}}}};
  run["originalUriBaseIds"]["SRCROOT"]["uri"] = "file://" + percent_encoded(source_root / "");
  for (const Finding& finding : report.findings) run["results"].push_back(sarif_result(finding, subject, places));
  const Sarif log = {
      {"$schema", "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"},
      {"version", "2.1.0"},
      {"runs", Sarif::array({run})}};
  return log.dump(2, ' ', false, Sarif::error_handler_t::replace) + '\n';
}

std::filesystem::path source_root_of(const std::filesystem::path& folder) {
  std::error_code unreadable;
  for (std::filesystem::path above = folder; above.has_relative_path(); above = above.parent_path()) {
    if (exists(above / ".git", unreadable)) return above;
  }
  return folder;
}

}  // namespace mpirewind
