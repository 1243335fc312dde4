#include "replay/analysis/resources/resource_watch.hpp"

#include <algorithm>

#include "models/limits.hpp"
#include "replay/analysis/analyses.hpp"
#include "replay/analysis/arguments/tag_bounds.hpp"
#include "replay/analysis/resources/paced_run.hpp"
#include "replay/analysis/resources/shortages.hpp"

namespace mpirewind {

ResourceWatch::ResourceWatch(const Program& program, const Setup& setup)
    : program_(&program),
      setup_(&setup),
      library_{with_limits(setup.concrete(), program.trace(), setup.what_if)},
      holdings_(program.trace(), library_, setup.placement),
      buffers_(setup.recorded.resources.buffer_overhead),
      defects_(program.trace(), library_, setup.placement) {}

std::vector<Observer*> ResourceWatch::observers() {
  if (!setup_->what_if.faults.empty() || setup_->what_if.fault_file) holdings_.count_messages();
  std::vector<Observer*> observers{&holdings_};
  if (uses_attached_buffer(program_->trace())) observers.push_back(&buffers_);
  if (defects_.is_needed()) observers.push_back(&defects_);
  return observers;
}

void ResourceWatch::lower_ceiling(const std::string& limit) {
  ResourceModel lowered;
  lowered.impose(limit);
  library_.front().resources.impose(limit);
  for (const Ceiling& ceiling : ceilings_of(library_)) {
    if (!lowered[ceiling.resource].imposed) continue;
    lowered_.set(index(ceiling.resource));
    holdings_.reconsider(ceiling);
  }
}

void ResourceWatch::run_at_extreme_paces() {
  const Library& library = library_.front();
  const std::vector<Ceiling> ceilings = ceilings_of(library_);
  const bool prices = !setup_->what_if.limits.empty() || (!ceilings.empty() && !was_recorded_on(library, *setup_));
  const Pace pace = counts_messages(ceilings) ? Pace::late_receivers : Pace::prompt_receivers;
  if (prices || defects_.is_needed()) run_paced(*program_, *setup_, library, pace, {&holdings_, &defects_});
  if (!uses_attached_buffer(program_->trace())) return;
  buffers_ = run_paced(*program_, *setup_, setup_->chosen, Pace::prompt_receivers);
  overflows_only_if_late_ = buffers_.overflows().empty();
  if (overflows_only_if_late_) buffers_ = run_paced(*program_, *setup_, setup_->chosen, Pace::late_receivers);
}

bool ResourceWatch::applies(const Shortage& shortage) const {
  if (shortage.ceiling.supply().imposed) return true;
  if (setup_->chosen.portable || is_launch(shortage.demand)) return false;
  const bool returned = program_->call(shortage.demand.event).outcome == Outcome::returned;
  return !(was_recorded_on(library_.front(), *setup_) && returned && program_->was_recorded(shortage.demand.event));
}

// What comes after the first is moot, since libraries end the job there.
std::optional<Diagnosis> ResourceWatch::exhaustion() const {
  const std::vector<Shortage>& all = holdings_.shortages();
  std::bitset<resource_count> judged;
  const auto first = std::ranges::find_if(all, [&](const Shortage& shortage) {
    if (judged[index(shortage.ceiling.resource)]) return false;
    judged[index(shortage.ceiling.resource)] = !lowered_[index(shortage.ceiling.resource)];
    return applies(shortage);
  });
  if (first == all.end()) return std::nullopt;
  const Ceiling& ceiling = first->ceiling;
  const Call failing = program_->call(first->demand.event);
  std::vector<Shortage> shortages;
  std::copy_if(first, all.end(), std::back_inserter(shortages), [&](const Shortage& shortage) {
    return shortage.ceiling == ceiling && program_->call(shortage.demand.event).site == failing.site;
  });
  Diagnosis diagnosis = exhaustion_of(*program_, setup_->placement, shortages);
  diagnosis.evidence = Evidence::predicted;
  if (lowered_[index(ceiling.resource)]) {
    diagnosis.blame = Blame::fault;
    cause_as<Exhaustion>(diagnosis)->limit.source = Limit::Source::injected_fault;
  }
  if (!is_launch(first->demand)) diagnosis.fail_in_cycle(program_->cycle_of(first->demand.event));
  return diagnosis;
}

std::optional<Diagnosis> ResourceWatch::overflow() const {
  const std::vector<BufferUse>& overflows = buffers_.overflows();
  if (overflows.empty()) return std::nullopt;
  const auto library = setup_->chosen.portable ? std::nullopt : std::optional(setup_->chosen.title);
  Diagnosis diagnosis =
      overflow_of(*program_, *setup_, overflows, {.library = library, .only_if_late = overflows_only_if_late_});
  diagnosis.evidence = Evidence::predicted;
  if (!program_->was_recorded(overflows.front().send))
    diagnosis.fail_in_cycle(program_->cycle_of(overflows.front().send));
  return diagnosis;
}

std::optional<Diagnosis> ResourceWatch::defect(const std::vector<Encounter>& met) const {
  if (met.empty()) return std::nullopt;
  const KnownDefect& known = *met.front().defect;
  const Library& library = library_.front();
  const bool as_recorded = was_recorded_on(library, *setup_) && program_->was_recorded(met.front().event) &&
                           Placement::recorded(program_->trace()).node_count() >= known.trigger.nodes_from;
  // The recording then shows whether it struck.
  if (known.fatal && as_recorded) return std::nullopt;
  Diagnosis diagnosis = defect_of(*program_, met);
  if (!as_recorded || library.stands_in || setup_->scale() != 1) diagnosis.evidence = Evidence::predicted;
  if (known.trigger.after > 0) diagnosis.fail_in_cycle(program_->cycle_of(met.front().event));
  return diagnosis;
}

std::optional<Diagnosis> ResourceWatch::high_tag() const {
  std::optional<Diagnosis> diagnosis = high_tags(*program_, *setup_);
  if (!diagnosis) return std::nullopt;
  const EventRef event = diagnosis->calls.front().event;
  if (!program_->was_recorded(event)) diagnosis->fail_in_cycle(program_->cycle_of(event));
  const bool survived =
      !setup_->chosen.portable && was_recorded_on(library_.front(), *setup_) && program_->was_recorded(event);
  return survived ? std::nullopt : diagnosis;
}

std::uint64_t ResourceWatch::calls_before_last_defect() const {
  std::uint64_t calls = 0;
  for (const Encounter& suspected : defects_.defects()) calls = std::max(calls, suspected.defect->trigger.after);
  return calls;
}

std::vector<Diagnosis> ResourceWatch::diagnoses() const {
  std::vector<Diagnosis> found;
  const auto add = [&](std::optional<Diagnosis> diagnosis) {
    if (diagnosis) found.push_back(*std::move(diagnosis));
  };
  add(exhaustion());
  add(overflow());
  for (const Encounter& suspected : defects_.defects()) add(defect(defects_.encounters_of(suspected.defect)));
  add(high_tag());
  return found;
}

void predict_resource_failures(AnalysisInput& input, Assessment& assessment) {
  const Program program = input.program.with_scale(input.setup.scale());
  ResourceWatch watch(program, input.setup);
  watch.run_at_extreme_paces();
  for (Diagnosis& diagnosis : watch.diagnoses()) {
    if (diagnosis.first_failing_cycle <= input.setup.what_if.cycles.value_or(UINT64_MAX))
      assessment.add(std::move(diagnosis));
  }
}

}  // namespace mpirewind
