#include "tools/report/phrases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "replay/diagnosis/kinds.hpp"
#include "traces/describe.hpp"
#include "traces/library_objects.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

bool is_start_up_frame(const Frame& frame) {
  return frame.function == "_start" || frame.function.starts_with("__libc_start") ||
         file_name(frame.module).starts_with("libc.so");
}

std::string phrase_growth(const Growth& growth) {
  std::string text = fmt::format("{}: {} after cycle 1, {} after cycle {}", growth.resource,
                                 phrase_amount(growth, growth.by_cycle.front()),
                                 phrase_amount(growth, growth.by_cycle.back()), format_count(growth.by_cycle.size()));
  if (growth.ceiling) text += "; the ceiling is " + phrase_amount(growth, *growth.ceiling);
  return text;
}

std::string phrase_search(const SearchSummary& search) {
  std::string text = search.shards > 1 ? fmt::format("shard {}/{}: ", search.shard, search.shards) : "";
  text +=
      fmt::format("{}, {}", search.complete ? "complete" : "not complete", format_count(search.schedules, "schedule"));
  if (search.leads > 0) text += fmt::format(", {} beyond the trace", format_count(search.leads, "lead"));
  if (search.reruns > 0) text += fmt::format(", {} of the program", format_count(search.reruns, "rerun"));
  if (search.refuted > 0) text += fmt::format(", {} refuted", format_count(search.refuted, "finding"));
  return search.coverage.empty() ? text : text + "; " + search.coverage;
}

std::string phrase_replay(const ReplaySummary& replay) {
  std::string text = format_duration(replay.simulated) + " of simulated time";
  if (!replay.library.empty()) text += " under " + replay.library;
  if (!replay.fabric.empty()) text += " on " + replay.fabric;
  return text + "; digest " + replay.digest;
}

}  // namespace

std::string phrase_amount(const Growth& growth, std::uint64_t amount) {
  return growth.in_bytes ? format_bytes_rounded({amount}) : format_count(amount);
}

std::string phrase_place(const Stack& stack) {
  const Frame* const entry = !stack.empty() && lacks_only_line(stack.front()) ? &stack.front() : library_entry(stack);
  return entry == nullptr ? describe(stack) : fmt::format("{}, from {}", name_of_entry(*entry), describe(stack));
}

std::vector<LabelledLine> phrase_stack(const Site& site, bool whole) {
  std::vector<LabelledLine> frames;
  const Frame* const named = shown_frame(site.stack);
  for (const Frame& frame : site.stack) {
    if (&frame < named && (whole || library_entry(site.stack) == nullptr))
      frames.push_back({"through", describe(frame)});
    if (&frame > named && !is_start_up_frame(frame)) frames.push_back({"called from", describe(frame)});
    if (frame.function == "main") break;
  }
  return frames;
}

std::string phrase_activity(const Site& site) {
  if (!site.text.empty()) return site.text;
  return site.call.empty() ? "outside MPI" : site.call;
}

std::string phrase_activity(const SiteGroup& group) {
  const Site& site = group.first();
  const bool alike = std::ranges::all_of(group.sites, [&](const Site* other) { return other->text == site.text; });
  return alike || site.call.empty() ? phrase_activity(site) : site.call;
}

std::string phrase_evidence(const Finding& finding) {
  if (!finding.basis.empty()) return finding.basis;
  switch (finding.evidence) {
    case Evidence::observed: return "it is there in the recorded run";
    case Evidence::predicted: return "it follows from the recorded calls under the model";
    case Evidence::possible: return "it follows if the program makes the same calls after another match";
    case Evidence::confirmed: return "the real program failed this way when forced";
  }
  return {};
}

std::string_view phrase_general_advice(Kind kind) {
  switch (kind) {
    case Kind::deadlock: return "make each of these calls meet its partner whatever the others wait for";
    case Kind::stall: return "attach a debugger to the culprit, or run over another transport";
    case Kind::crash: return "run the culprit under a debugger or a memory checker";
    case Kind::collective_mismatch:
      return "make all members call the same collectives, in one order, with arguments that agree";
    case Kind::type_mismatch: return "send and receive with the same type signature";
    case Kind::truncation: return "enlarge the receive buffer, or learn the size first with MPI_Probe";
    case Kind::unreceived_message: return "receive the message before MPI_Finalize, or do not send it";
    case Kind::invalid_argument: return "check the value at this line";
    case Kind::leak: return "release what this line acquires";
    case Kind::exhaustion: return "hold fewer at a time, or raise the ceiling";
    case Kind::library_defect: return "use another release of the library";
    case Kind::epoch_error: return "open an epoch before each access, and close it before the next";
    case Kind::call_order: return "complete each operation before the call that needs it to be over";
    case Kind::thread_conflict: return "keep these calls apart, or give each thread objects of its own";
    case Kind::crossed_message: return "give successive rounds different tags, and send with MPI_Issend";
    case Kind::buffer_conflict: return "complete one operation before the other starts, or give each its own memory";
  }
  return {};
}

std::string phrase_blame(const Finding& finding) {
  switch (finding.blame) {
    case Blame::application: return "the application";
    case Blame::library: return "the MPI library, its launcher or its fabric; not the application";
    case Blame::fault: return "the injected fault";
    case Blame::dependency: return finding.dependency + ", which the application calls";
    case Blame::unknown:
      return "unknown; the trace cannot tell the application from " +
             (finding.dependency.empty() ? "the library" : finding.dependency);
  }
  return {};
}

std::string_view phrase_threshold_verb(const Finding& finding) {
  return finding.kind == Kind::deadlock ? "hangs from" : "fails from";
}

std::string phrase_threshold_path(const Threshold& threshold) {
  return fmt::format("{} {}{}", threshold.library, threshold.transport,
                     threshold.recorded_here ? " (recorded here)" : "");
}

std::string phrase_sizes(const Island& island) {
  return format_bytes(island.first) + (island.first == island.last ? "" : " to " + format_bytes(island.last));
}

std::vector<LabelledLine> phrase_facts(const Finding& finding) {
  std::vector<LabelledLine> facts;
  for (const Island& island : finding.islands) {
    facts.push_back({"island", fmt::format("it hangs at {} on {} {}, and not just above that", phrase_sizes(island),
                                           island.library, island.transport)});
  }
  if (finding.growth && finding.growth->by_cycle.size() > 1) facts.push_back({"held", phrase_growth(*finding.growth)});
  for (const auto& [library, cycle, cause] : finding.failing_cycles) {
    facts.push_back({"first failing cycle", fmt::format("{} on {} ({})", format_count(cycle), library, cause)});
  }
  if (finding.first_failing_cycle && finding.failing_cycles.empty())
    facts.push_back({"first failing cycle", format_count(*finding.first_failing_cycle)});
  for (const std::string& note : finding.notes) facts.push_back({"note", note});
  return facts;
}

std::string phrase_rerun(const Finding& finding) {
  if (!finding.stop || finding.stop->trace.empty() || (finding.stop->needs_witness && finding.witness.empty()))
    return "";
  const StopPoint& stop = *finding.stop;
  return fmt::format("mpirewind rerun {}{} --stop-at {} -- LAUNCHER ARGS...",
                     shell_word(stop.trace.starts_with('-') ? "./" + stop.trace : stop.trace),
                     stop.needs_witness ? " --witness " + shell_word(finding.witness) : "", shell_word(stop.call));
}

std::vector<LabelledLine> phrase_next_steps(const Finding& finding, const Subject& subject) {
  std::vector<LabelledLine> steps;
  for (const std::string& advice : finding.advice) steps.push_back({"try", advice});
  if (steps.empty()) steps.push_back({"try", std::string(phrase_general_advice(finding.kind))});
  if (finding.witness.empty() && !finding.recording.empty())
    steps.push_back({"see it", "mpirewind check " + shell_word(finding.recording), true});

  const std::string witness = shell_word(finding.witness);
  if (!finding.witness.empty() && !subject.trace_path.empty()) {
    steps.push_back(
        {"see it",
         fmt::format("mpirewind replay {} --witness {}",
                     shell_word(finding.recording.empty() ? subject.trace_path : finding.recording), witness),
         true});
  }
  if (!finding.witness.empty() && (finding.evidence == Evidence::possible || subject.trace_path.empty())) {
    steps.push_back({"run it", fmt::format("mpirewind confirm {} -- LAUNCHER ARGS...", witness), true});
  }
  if (const std::string rerun = phrase_rerun(finding); !rerun.empty()) steps.push_back({"debug it", rerun, true});
  return steps;
}

std::string phrase_tally(const Report& report) {
  const auto errors =
      static_cast<std::uint64_t>(std::ranges::count(report.findings, Severity::error, &Finding::severity));
  const auto possible = std::ranges::count(report.findings, Evidence::possible, &Finding::evidence);
  std::string text = errors == 0 ? "no error" : format_count(errors, "error");
  if (report.findings.size() > errors) text += ", " + format_count(report.findings.size() - errors, "warning");
  if (possible > 0)
    text += fmt::format("; {} to settle on the real program", format_count(possible, "possible finding"));
  if (report.search && report.search->leads > 0 && verdict_of(report) == Verdict::pass)
    text += fmt::format("; not checked: {} that no run has shown",
                        format_count(report.search->leads, "branch", "branches"));
  return text;
}

std::vector<LabelledLine> phrase_scope(const Report& report) {
  std::vector<LabelledLine> scope;
  for (const std::string& doubt : report.doubts) scope.push_back({"doubt", doubt});
  const TraceSummary& trace = report.trace;
  scope.push_back(
      {"trace", fmt::format("{}, {}{}{}", format_count(trace.processes, "process", "processes"),
                            format_count(trace.calls, "call"), trace.library.empty() ? "" : ", recorded on ",
                            trace.library.substr(0, trace.library.find(',')))});
  if (!trace.unsupported.empty())
    scope.push_back({"not modelled", fmt::format("{}", fmt::join(trace.unsupported, ", "))});
  if (report.replay) scope.push_back({"replay", phrase_replay(*report.replay)});
  if (report.search) scope.push_back({"search", phrase_search(*report.search)});
  for (const std::string& note : report.notes) scope.push_back({"note", note});
  for (const SuppressionUse& use : report.suppressions) {
    if (use.hits > 0) {
      scope.push_back({"suppressed", fmt::format("{} by {}", format_count(use.hits, "finding"), use.place)});
    } else {
      scope.push_back({"unused suppression", fmt::format("{}: {}", use.place, use.entry)});
    }
  }
  return scope;
}

std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-+=:,./@%").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  if (printable(word) != word) {
    // Reports show only printable text, and not every shell knows $'...'.
    std::string octal;
    for (const unsigned char letter : word) {
      const bool stays = is_plain(letter) && letter != '%' && (letter != '-' || !octal.empty());
      octal += stays ? std::string(1, static_cast<char>(letter)) : fmt::format("\\{:03o}", letter);
    }
    return fmt::format(R"sh("$(printf '{}')")sh", octal);
  }
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + '\'';
}

}  // namespace mpirewind
