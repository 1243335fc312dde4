#include "models/faults/real_faults.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "models/faults/fault.hpp"
#include "models/faults/values.hpp"
#include "traces/force_plan.hpp"
#include "traces/place.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

// A log holds it in one record.
constexpr std::size_t planned_spec_size_max = 1024;

std::optional<Strike> strike_of(FaultKind kind) {
  switch (kind) {
    case FaultKind::crash: return Strike::crash;
    case FaultKind::pause: return Strike::pause;
    case FaultKind::slow: return Strike::slow;
    case FaultKind::delay_message: return Strike::delay;
    default: return fails_call(kind) ? std::optional(Strike::error) : std::nullopt;
  }
}

std::optional<Function> function_named_by(const FaultSpec& spec) {
  const auto name = spec.get("in");
  return name ? std::optional(FaultValues(spec).function(*name)) : std::nullopt;
}

std::vector<std::uint64_t> functions_counted_by(const FaultSpec& spec) {
  const std::optional<Function> named = function_named_by(spec);
  std::vector<std::uint64_t> functions;
  for (std::size_t number = 0; number < function_count; ++number) {
    if (can_be_struck(as<Function>(number)) && is_set_off_by(spec.kind, named, as<Function>(number)))
      functions.push_back(number);
  }
  if (functions.empty()) spec.fail(fmt::format("it cannot strike in {}", spec.get("in").value_or("")));
  return functions;
}

// The spec names one process at most.
PlannedFault plan_fault(const FaultSpec& spec, Strike strike) {
  const FaultValues values(spec);
  const auto whole = [&](std::string_view key) {
    const auto text = spec.get(key);
    return text ? static_cast<std::int64_t>(std::min<std::uint64_t>(values.whole(key, *text), INT64_MAX))
                : PlannedFault::unset;
  };
  PlannedFault fault{.spec = spec.text(),
                     .strike = raw(strike),
                     .at_ns = std::max<std::int64_t>(whole("at"), 0),
                     .functions = functions_counted_by(spec),
                     .length_ns = whole("for"),
                     .tag = whole("tag"),
                     .above = whole("above")};
  if (fault.spec.size() > planned_spec_size_max || printable(fault.spec) != fault.spec)
    spec.fail("it is too long, or not plain text");
  const std::int64_t to = whole("to");
  if (const std::int64_t process = whole(spec.get("from") ? "from" : "rank"); process != PlannedFault::unset) {
    fault.job = FaultValues::job_of(process);
    fault.rank = FaultValues::rank_of(process);
  }
  if (to != PlannedFault::unset) {
    if (fault.job != PlannedFault::unset && fault.job != FaultValues::job_of(to))
      spec.fail("on the real program, 'from' and 'to' must be of one job");
    fault.job = FaultValues::job_of(to);
    fault.to = FaultValues::rank_of(to);
  }
  if (strike == Strike::delay) fault.nth_message = spec.get("in") ? 1 : whole("nth");
  if (strike != Strike::delay || spec.get("in")) fault.nth_call = std::max<std::int64_t>(whole("nth"), 1);
  fault.slower_ppm = std::llround((values.real("factor", spec.get("factor").value_or("1")) - 1) * 1e6);
  if (const auto error = spec.get("class")) fault.error = static_cast<std::int64_t>(values.error(*error));
  return fault;
}

std::vector<FaultSpec> for_each_rank(const FaultSpec& spec) {
  const std::vector<std::uint32_t> ranks = FaultValues(spec).list("rank", spec.get("rank").value_or(""));
  if (ranks.size() < 2) return {spec};
  std::vector<FaultSpec> copies;
  for (const std::uint32_t process : ranks) {
    const std::int64_t job = FaultValues::job_of(process);
    copies.emplace_back(spec).set(
        "rank", fmt::format("{}{}", job == 0 ? "" : fmt::format("{}:", job), FaultValues::rank_of(process)));
  }
  return copies;
}

}  // namespace

std::optional<std::string> why_only_simulated(const FaultSpec& spec) {
  if (!strike_of(spec.kind))
    return "the real program takes only crash, pause, slow, delay-message, fail-spawn, fail-connect and error";
  for (const std::string_view key : {"cycle", "transport"}) {
    if (spec.get(key)) return fmt::format("the real program cannot be given '{}'", key);
  }
  if (strikes_messages(spec.kind) && spec.get("probability")) return "the real program cannot be given 'probability'";
  if (spec.get("rank") && (spec.get("from") || spec.get("to")))
    return "on the real program, name the sender with 'from' and leave out 'rank'";
  if (const auto function = function_named_by(spec); function && !can_be_struck(*function))
    return fmt::format("the real program cannot be struck in {}", name_of(*function));
  return std::nullopt;
}

bool needs_no_trace(const FaultSpec& spec) { return !leaves_to_chance(spec) && !why_only_simulated(spec); }

std::vector<PlannedFault> plan_faults(const std::vector<FaultSpec>& specs) {
  std::vector<PlannedFault> faults;
  std::set<std::string> planned;
  for (const FaultSpec& spec : specs) {
    if (const auto cause = why_only_simulated(spec)) spec.fail(*cause + "; replay simulates this fault");
    if (leaves_to_chance(spec))
      spec.fail("give definite values here; only check and replay take 'any', a range or a probability");
    for (const FaultSpec& one : for_each_rank(spec)) {
      if (planned.insert(one.text()).second) faults.push_back(plan_fault(one, strike_of(one.kind).value()));
    }
  }
  return faults;
}

std::vector<FaultSpec> faults_in_plan(std::string_view text) {
  std::vector<FaultSpec> specs;
  for (const PlannedFault& named : read_force_plan(text).faults)
    specs.push_back(parse_fault(named.spec, "the force plan"));
  return specs;
}

FaultSpec aimed_at(FaultSpec spec, const Trace& trace, EventRef event) {
  const Event aim = trace[event];
  const ProcessId process = trace[event.thread].process;
  std::uint64_t nth = 1;
  for (const ThreadId thread : trace[process].threads) {
    const Sequence& events = trace[thread].events;
    for (Position at = 0; at < events.size(); ++at) {
      if (thread == event.thread ? at >= event.position : events.timing(at).start >= aim.timing.start) break;
      nth += events.call(at).function == aim.call.function && events.call(at).outcome != Outcome::empty ? 1 : 0;
    }
  }
  spec.erase("at");
  spec.erase("cycle");
  spec.set("rank", trace.name_of(process));
  spec.set("in", std::string(name_of(aim.call.function)));
  spec.set("nth", std::to_string(nth));
  return spec;
}

bool stands_for_each_site(const FaultSpec& spec) {
  return equals_ignoring_case(spec.get("rank").value_or(""), "any") && !spec.get("nth") && !spec.get("at") &&
         !spec.get("probability") && !why_only_simulated(spec) && spec.kind != FaultKind::slow &&
         !strikes_messages(spec.kind);
}

std::vector<EventRef> sites_for(const FaultSpec& spec, const Trace& trace) {
  const std::optional<Function> named = function_named_by(spec);
  std::vector<EventRef> firsts;
  std::set<std::pair<Function, SiteId>> stacks;
  std::set<std::string> places;
  for (std::size_t thread = 0; thread < trace.threads.size(); ++thread) {
    const Sequence& events = trace.threads[thread].events;
    for (EventRef event{as<ThreadId>(thread), 0}; event.position < events.size(); ++event.position) {
      const Call call = events.call(event.position);
      if (stacks.emplace(call.function, call.site).second && can_be_struck(call.function) &&
          is_set_off_by(spec.kind, named, call.function) && places.insert(place_key(trace, event)).second)
        firsts.push_back(event);
    }
  }
  return firsts;
}

}  // namespace mpirewind
