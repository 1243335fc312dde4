// What processes acquired and never released, or kept ever more of: how grave that is, and where it leads. There is a
// leak for each line and kind of object, and one for all that a line acquires through a library.
#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "replay/analysis/analyses.hpp"
#include "replay/analysis/resources/leak_growth.hpp"
#include "replay/analysis/resources/seldom_leaks.hpp"
#include "replay/analysis/resources/shortages.hpp"
#include "sim/program/final_objects.hpp"
#include "traces/census.hpp"
#include "traces/last_calls.hpp"
#include "traces/place.hpp"

namespace mpirewind {
namespace {

// A run that was cut short might have released it all later, or have been setting up. No set-up is this long.
constexpr std::size_t unfinished_error_cycles_min = 1000;

// One process's part in a leak.
struct LeakShare {
  Holdings left;
  std::optional<HeldResource> named;  // the last one of the first kind
  std::optional<LeakGrowth> growth;   // of the first kind, with the counts of all
  bool retains = false;
};

using Leak = std::map<ProcessId, LeakShare>;

bool goes_first(const HeldResource& one, const HeldResource& other) {
  return std::pair(one.retained, one.holding) <= std::pair(other.retained, other.holding);
}

class LeakFinder {
 public:
  explicit LeakFinder(const AnalysisInput& input) : input_(&input), trace_(&input.trace()) {}

  // Whether find() had to read the loops of any thread.
  bool has_suspects() const { return has_suspects_; }

  std::vector<Leak> find() {
    // The record of these may lack the call that released something.
    std::set<ProcessId> gapped;
    for (const Gap& gap : trace_->gaps) gapped.insert(gap.process);
    for (std::size_t process = 0; process < trace_->processes.size(); ++process) {
      if (!gapped.contains(as<ProcessId>(process))) examine(as<ProcessId>(process));
    }
    return std::move(leaks_);
  }

 private:
  // Other tools' formats declare communicators and types, and need not show their end.
  bool is_knowable(const HeldResource& item) const {
    return trace_->blind_spots.empty() || item.holding == Holding::request;
  }

  // mpi4py keeps a duplicate with each communicator that has a reduction of objects, and frees both together.
  HeldResource owner_of(const HeldResource& item) const {
    const Sequence& events = (*trace_)[item.made.thread].events;
    const Call call = events.call(item.made.position);
    if (call.function != Function::Comm_dup || call.comm <= Handle::self || !is_script(trace_->sites[call.site]))
      return item;
    // The same method goes on to use it.
    const Position next = item.made.position + 1;
    if (next == events.size() || events.call(next).site != call.site || events.call(next).comm != call.made)
      return item;
    for (EventRef parent = item.made; parent.position-- > 0;) {
      const Call& earlier = events.call(parent.position);
      if (earlier.made == call.comm && semantics(earlier.function).makes == Object::communicator)
        return {item.holding, parent};
    }
    return item;
  }

  LeakShare& share_of(ProcessId process, const HeldResource& leaked) {
    const HeldResource item = owner_of(leaked);
    const Call& call = (*trace_)[item.made.thread].events.call(item.made.position);
    const Holding kind = item.retained                         ? Holding::request
                         : item.holding == Holding::connection ? Holding::communicator
                                                               : item.holding;
    const auto [site, is_new] = by_site_.try_emplace({kind, call.function, call.site});
    if (is_new) {
      const Stack& stack = trace_->sites[call.site];
      const auto key = library_entry(stack) == nullptr ? std::pair(std::optional(kind), place_key(*trace_, item.made))
                                                       : std::pair(std::optional<Holding>(), place_key("", stack));
      site->second = by_line_.try_emplace(key, leaks_.size()).first->second;
      if (site->second == leaks_.size()) leaks_.emplace_back();
    }
    LeakShare& share = leaks_[site->second][process];
    share.retains |= item.retained;
    return share;
  }

  bool stands_under_period(const Call& call) {
    const auto is_periodic = [&](const Frame& frame) {
      const SourceFile* file = trace_->source_of(frame);
      return file != nullptr && file->start_of(LineFact::Kind::periodic, frame.line) != 0;
    };
    const auto [site, is_new] = periodic_.try_emplace(call.site);
    if (is_new) site->second = std::ranges::any_of(trace_->sites[call.site], is_periodic);
    return site->second;
  }

  // Loops are read only for threads that held several objects of a kind, or one from a line that comes round again.
  void examine(ProcessId process) {
    ResourceUsage usage;
    std::set<ThreadId> suspects;
    for_each_lasting_call(*trace_, process, [&](EventRef event, const Call& call) {
      usage.follow(*trace_, event, call);
      const Semantics& meaning = semantics(call.function);
      const Holding made = meaning.makes != Object::none ? holding_of(meaning.makes) : Holding::request;
      const bool lasts = meaning.makes != Object::none || meaning.form == Form::persistent;
      if (lasts && (usage.held()[made] > 1 || stands_under_period(call))) suspects.insert(event.thread);
    });
    for (const HeldResource& item : usage.items()) {
      if (!is_knowable(item)) continue;
      LeakShare& share = share_of(process, item);
      if (++share.left[item.holding] > 1 || stands_under_period(trace_->call(item.made)))
        suspects.insert(item.made.thread);
      if (!share.named || (goes_first(item, *share.named) && owner_of(item).made == item.made)) share.named = item;
    }
    has_suspects_ |= !suspects.empty();
    for (const ThreadId thread : suspects) {
      for (LeakGrowth& growth :
           find_leak_growth(input_->program, thread, input_->setup.what_if.cycles ? 2 : rises_min)) {
        if (!is_knowable(growth.site.last)) continue;
        LeakShare& share = share_of(process, growth.site.last);
        growth.site.last.made = owner_of(growth.site.last).made;
        add_growth(share, std::move(growth));
      }
    }
  }

  static void add_growth(LeakShare& share, LeakGrowth growth) {
    if (share.growth) {
      const auto rank = [](const LeakGrowth& one) { return std::pair(one.is_habit, one.counts.in_main_loop); };
      const bool is_chief = rank(growth) == rank(*share.growth) ? goes_first(growth.site.last, share.growth->site.last)
                                                                : rank(growth) > rank(*share.growth);
      if (!is_chief) std::swap(growth, *share.growth);
      // What is made for an object of a cache is bounded with it.
      if (!growth.site.may_be_bounded && share.growth->site.may_be_bounded == Bound::cache)
        growth.site.may_be_bounded = Bound::cache;
      const LeakInCycles& other = share.growth->counts;
      if (other.cycles == growth.counts.cycles) {
        std::ranges::transform(growth.counts.kept.counts, other.kept.counts, growth.counts.kept.counts.begin(),
                               std::plus());
        growth.counts.growing = std::max(growth.counts.growing, other.growing);
      }
    }
    share.growth = std::move(growth);
  }

  const AnalysisInput* input_;
  const Trace* trace_;
  std::vector<Leak> leaks_;
  bool has_suspects_ = false;
  std::map<SiteId, bool> periodic_;
  std::map<std::tuple<Holding, Function, SiteId>, std::size_t> by_site_;
  std::map<std::pair<std::optional<Holding>, std::string>, std::size_t> by_line_;
};

// The line's own objects are drawn if the ceiling is theirs alone, and otherwise all that counts towards it.
void add_outlook(Diagnosis& leak, const Leak& shares, const LeakGrowth& growth, AnalysisInput& input) {
  const Forecast& forecast = input.forecast();
  const auto concerns = [&](const Shortage& shortage) {
    const Holder holder = shortage.demand.holder;
    const auto share = holder.scope == Scope::process ? shares.find(as<ProcessId>(holder.number)) : shares.end();
    const Supply& supply = shortage.ceiling.supply();
    return share != shares.end() && share->second.growth && supply.use(share->second.growth->counts.kept) > supply.base;
  };
  add_failing_cycles(leak, forecast, concerns);
  const auto first = std::ranges::find_if(forecast.shortages(), [&](const Shortage& one) {
    return one.ceiling.library == &forecast.library() && one.cycle == leak.first_failing_cycle && concerns(one);
  });
  if (first != forecast.shortages().end()) {
    UsageByCycle all = forecast.use_by_cycle(*first);
    const auto rise = [](const UsageByCycle& usage) { return usage.amounts.back() - usage.amounts.front(); };
    if (rise(all) == rise(leak.usage.value()) && first->ceiling.supply().base == 0) {
      leak.usage.value().ceiling = all.ceiling;
    } else {
      leak.usage = std::move(all);
    }
  }
  if (auto measured = measured_growth(forecast, input.setup, input.program.process_of(growth.site.last.made.thread)))
    leak.remarks.emplace_back(*std::move(measured));
}

void judge_growth(Diagnosis& diagnosis, const Leak& leak, const LeakGrowth& growth, AnalysisInput& input) {
  const LeakInCycles& counts = growth.counts;
  const GrowthLaw& law = growth.site.growth.value();
  const std::int64_t passing =
      std::max<std::int64_t>(law.rises().back().amount - static_cast<std::int64_t>(growth.site.kept), 0);
  std::vector<std::uint64_t> by_cycle(std::min(counts.cycles, charted_cycles_max));
  for (std::size_t cycle = 0; cycle < by_cycle.size(); ++cycle)
    by_cycle[cycle] = static_cast<std::uint64_t>(std::max<std::int64_t>(law.recorded(cycle) - passing, 0));
  diagnosis.usage = {growth.site.last.holding, std::move(by_cycle)};
  if (counts.in_main_loop) add_outlook(diagnosis, leak, growth, input);
  const std::optional<Bound> bound = growth.site.may_be_bounded;
  if (bound) diagnosis.remarks.emplace_back(MayBeBounded{*bound});
  // That libraries release a connection whose communicator is freed is measured, if not promised.
  if (growth.site.last.holding == Holding::connection || counts.teardown == Teardown::one_by_one ||
      (law.may_stop() && !bound))
    return;
  if (counts.run_finished ? growth.is_habit : counts.growing >= unfinished_error_cycles_min) {
    diagnosis.severity = Severity::error;
  } else if (const auto asked = input.setup.what_if.cycles; asked && counts.in_main_loop && counts.run_finished) {
    const double stretch = static_cast<double>(*asked) / static_cast<double>(input.program.cycles()->count());
    if (static_cast<double>(counts.growing) * stretch + 1e-6 < habit_cycles_min) return;
    diagnosis.severity = Severity::error;
    diagnosis.evidence = Evidence::predicted;
    if (counts.growing < rises_min && !counts.loop.passes.is_known()) diagnosis.make_possible(diagnosis.basis);
  } else if (counts.run_finished && !counts.loop.is_fixed && !diagnosis.failing_cycles.empty()) {
    // The loop may be a short run of the steps, or go through a list of fields.
    if (!bound) diagnosis.remarks.emplace_back(MayBeBounded{Bound::short_loop});
    return diagnosis.make_possible(diagnosis.basis);
  }
  if (bound && diagnosis.severity == Severity::error) diagnosis.make_possible(diagnosis.basis);
}

const LeakGrowth* longest_growth(const Leak& leak) {
  const LeakGrowth* longest = nullptr;
  const auto rank = [](const LeakGrowth& one) { return std::pair(one.is_habit, one.counts.growing); };
  for (const auto& [process, share] : leak) {
    if (share.growth && (longest == nullptr || rank(*share.growth) > rank(*longest))) longest = &*share.growth;
  }
  return longest;
}

std::optional<Diagnosis> diagnose_leak(Leak leak, AnalysisInput& input) {
  const bool grows = longest_growth(leak) != nullptr;
  // A process that did not finish still needs its objects, and MPI_Finalize ends the last connections.
  std::erase_if(leak, [&](const auto& entry) {
    const auto& [process, share] = entry;
    return grows ? !share.growth
                 : !finalize_of(input.trace(), process) || share.named.value().holding == Holding::connection;
  });
  if (leak.empty()) return std::nullopt;
  Diagnosis diagnosis{input.program, Kind::leak, Severity::warning};
  LeakedObjects cause{.each = leak.begin()->second.left};
  for (const auto& [process, share] : leak) {
    const HeldResource named = share.growth ? share.growth->site.last : share.named.value();
    if (diagnosis.calls.empty()) cause.holding = named.holding;
    diagnosis.add_culprit(named.made);
    std::ranges::transform(cause.total.counts, share.left.counts, cause.total.counts.begin(), std::plus());
    if (cause.each && cause.each->counts != share.left.counts) cause.each.reset();
    cause.retains |= share.retains;
  }
  if (const LeakGrowth* growth = longest_growth(leak)) {
    cause.growth = growth->counts;
    judge_growth(diagnosis, leak, *growth, input);
    // A program that keeps count of its objects has lost none, so all there is to say is where that ends.
    const bool may_have_lost = growth->counts.teardown == Teardown::at_once && growth->is_habit;
    if (growth->counts.teardown != Teardown::none && !may_have_lost &&
        (diagnosis.failing_cycles.empty() || (!growth->is_habit && growth->counts.loop.is_fixed)))
      return std::nullopt;
  }
  diagnosis.cause = std::move(cause);
  return diagnosis;
}

}  // namespace

void diagnose_leaks(AnalysisInput& input, Assessment& assessment) {
  if (!calls_any(input.trace(), may_acquire) && !has_acquiring_branch(input.trace())) return;
  LeakFinder finder(input);
  std::vector<HeldResource> leaked;
  for (Leak& leak : finder.find()) {
    if (const auto& named = leak.begin()->second.named) leaked.push_back(*named);
    if (auto diagnosis = diagnose_leak(std::move(leak), input)) assessment.add(*std::move(diagnosis));
  }
  if (const auto call = made_again_later(input, leaked))
    return assessment.doubts.push_back({input.program, Doubt::Why::seldom_acquired, {}, *call});
  const bool may_leak_later = finder.has_suspects() || has_acquiring_branch(input.trace());
  if (!may_leak_later || input.setup.what_if.cycles || !input.trace().blind_spots.empty()) return;
  if (auto doubt = doubt_of_seldom_leak(input, leaked)) assessment.doubts.push_back(*std::move(doubt));
}

}  // namespace mpirewind
