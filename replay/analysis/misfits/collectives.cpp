#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "replay/analysis/hangs/thread_status.hpp"
#include "replay/analysis/misfits/misfits.hpp"
#include "sim/mpi/collective_rules.hpp"
#include "traces/first_calls.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

bool was_refused(const Trace& trace, ProcessId process, Function function) {
  const auto is_refused = [&](const Call& call) {
    return call.function == function && call.outcome == Outcome::rejected;
  };
  return !calls_where(trace, process, is_refused).empty();
}

// Says who is at fault in one instance of a collective.
class MismatchDiagnoser {
 public:
  MismatchDiagnoser(const Machine& machine, const CollectiveInstance& collective)
      : machine_(machine),
        program_(machine.program()),
        collective_(collective),
        comm_(machine[collective.comm]),
        diagnosis_{machine.program(), Kind::collective_mismatch},
        cause_{.function = collective.first.function,
               .comm = name_in(machine, comm_.members.front(), collective.comm),
               .ordinal = collective.ordinal + machine.state().comms.skipped_on(collective.comm)} {}

  Diagnosis of(const Mismatch& mismatch) && {
    // Members that came after the first two may differ in something more basic.
    const Disagreement about = cause_.about =
        factions(Disagreement::operation, 0).size() > 1 ? Disagreement::operation : mismatch.about;
    if (about == Disagreement::root && comm_.is_inter()) {
      blame_wrong_roots();
    } else if (about == Disagreement::group && !comm_.is_inter()) {
      blame_pair(event_of(mismatch.member), event_of(mismatch.other));
      cause_.difference = GroupsDiffer{};
    } else if (about == Disagreement::edges) {
      blame_pair(event_of(mismatch.member), event_of(mismatch.other));
      cause_.difference = EdgeDiffers{mismatch.member, mismatch.other};
    } else if (const std::vector<Faction> all = factions(about, mismatch.member);
               all.size() > 1 && (about != Disagreement::size || is_uniform(comm_, collective_.first))) {
      blame_minority(all);
    } else {
      blame_block(mismatch);
    }
    return finish();
  }

  // It ran although its members differ in an argument that they must pass alike.
  Diagnosis of_argument(Disagreement about) && {
    cause_.about = about;
    cause_.stops = false;
    blame_minority(factions(about, disagreement_among_all(program_, comm_, collective_).value().member));
    bool survived = true;
    for (InvolvedCall& call : diagnosis_.calls) {
      call.victim = false;  // nobody was left waiting
      survived &= survived_refusal(program_.trace(), call.event);
    }
    if (survived) diagnosis_.severity = Severity::warning;
    return finish();
  }

  // Some members went through it, and the others finished without.
  std::optional<Diagnosis> of_absence() && {
    const Trace& trace = program_.trace();
    if (collective_.full() || collective_.broken || semantics(cause_.function).action == Action::finalize ||
        cause_.function == Function::Session_finalize)
      return std::nullopt;
    std::vector<EventRef> present;
    std::vector<EventRef> absent;
    for (std::size_t member = 0; member < collective_.participants.size(); ++member) {
      const Participant& part = collective_.participants[member];
      if (part.entered()) {
        const bool waits = part.operation != OperationId::none && !machine_[part.operation].complete &&
                           machine_[part.operation].waiter != ThreadId::none;
        if (waits) return std::nullopt;  // then it is a deadlock
        present.push_back(part.start);
      } else if (const auto end = finalize_of(trace, comm_.members[member]);
                 end && latest_call(machine_, end->thread) == end) {
        if (was_refused(trace, comm_.members[member], cause_.function)) return std::nullopt;
        absent.push_back(*end);
      }
    }
    if (absent.empty()) return std::nullopt;
    if (!present.empty()) cause_.function = program_.call(present.front()).function;
    add_calls(present, false);
    add_calls(absent, false);
    cause_.difference = MembersAbsent{processes_of(trace, present), processes_of(trace, absent)};
    Diagnosis diagnosis = finish();
    if (present.size() != absent.size())
      diagnosis.culprits = processes_of(trace, present.size() < absent.size() ? present : absent);
    return diagnosis;
  }

 private:
  EventRef event_of(std::uint32_t member) const { return collective_.participants[member].event; }

  std::optional<std::int64_t> value_of(Disagreement about, const Contribution& one) const {
    switch (about) {
      case Disagreement::operation: return raw(one.call.function);
      case Disagreement::reduction: return raw(one.call.reduction);
      case Disagreement::size: return static_cast<std::int64_t>(program_.size(block_of(one.call)).count);
      case Disagreement::root: {
        const auto root = root_of(comm_, one);
        return root ? std::optional<std::int64_t>(raw(comm_.rank_of(*root))) : std::nullopt;
      }
      default: return common_argument(one.call, about);
    }
  }

  // Largest first. Of the arguments that only a group must pass alike, those of this member's group.
  std::vector<Faction> factions(Disagreement about, std::uint32_t of) const {
    std::vector<Faction> all;
    std::map<std::optional<std::int64_t>, std::size_t> places;
    for (std::uint32_t member = 0; member < collective_.participants.size(); ++member) {
      if (!exists(event_of(member))) continue;
      const std::optional<std::int64_t> value = value_of(about, {member, program_.call(event_of(member))});
      if (about > Disagreement::size && (!value || comm_.group_of(member).first != comm_.group_of(of).first)) continue;
      const auto [entry, added] = places.try_emplace(value, all.size());
      if (added) all.push_back({{}, value});
      all[entry->second].calls.push_back(event_of(member));
    }
    std::ranges::stable_sort(all, std::greater(), [](const Faction& one) { return one.calls.size(); });
    return all;
  }

  void add_calls(const std::vector<EventRef>& events, bool victims) {
    for (const EventRef event : events) diagnosis_.add_call(event, victims);
    if (!victims) at_fault_.insert(at_fault_.end(), events.begin(), events.end());
  }

  void blame_pair(EventRef one, EventRef other) {
    add_calls(one == other ? std::vector{one} : std::vector{one, other}, false);
  }

  // With no majority all are at fault.
  void blame_minority(const std::vector<Faction>& all) {
    const bool has_majority = all[0].calls.size() > all[1].calls.size();
    for (const Faction& faction : std::span(all).subspan(has_majority ? 1 : 0)) add_calls(faction.calls, false);
    if (has_majority) add_calls(all[0].calls, true);
    cause_.difference = FactionsDiffer{all[has_majority ? 1 : 0], all[has_majority ? 0 : 1]};
  }

  void blame_block(const Mismatch& mismatch) {
    const EventRef sender = event_of(mismatch.member);
    EventRef receiver = event_of(mismatch.other);
    Bytes expected = mismatch.expected;
    if (expected == mismatch.sent) {
      // The blocks that they send agree, so one of the two expects something else than it sends.
      const Side own = program_.call(sender).receive;
      if (program_.size(own) != mismatch.sent && own.type != TypeId::none) receiver = sender;
      expected = program_.size(program_.call(receiver).receive);
    }
    blame_pair(sender, receiver);
    cause_.difference = BlocksDiffer{mismatch.sent, expected};
  }

  // The root is the one that the calls speak for: by passing MPI_ROOT, or by naming it. Those who contradict it are at
  // fault, and all are if no one member has the most behind it.
  void blame_wrong_roots() {
    std::vector<EventRef> roots;
    std::map<std::uint32_t, std::size_t> votes;
    for (std::uint32_t member = 0; member < collective_.participants.size(); ++member) {
      if (!exists(event_of(member))) continue;
      const Call call = program_.call(event_of(member));
      if (call.root == Rank::root) roots.push_back(event_of(member));
      if (const auto root = root_of(comm_, {member, call})) ++votes[*root];
    }
    const auto count_of = [](const auto& vote) { return vote.second; };
    const auto best = std::ranges::max_element(votes, {}, count_of);
    const bool is_clear = !votes.empty() && std::ranges::count(votes, best->second, count_of) == 1;
    const auto fits = [&](std::uint32_t member) {
      const bool beside_root = comm_.group_of(member).first == comm_.group_of(best->first).first;
      return program_.call(event_of(member)).root == (member == best->first ? Rank::root
                                                      : beside_root         ? Rank::null
                                                                            : comm_.rank_of(best->first));
    };
    std::vector<EventRef> wrong;
    std::vector<EventRef> right;
    for (std::uint32_t member = 0; member < collective_.participants.size(); ++member) {
      if (exists(event_of(member))) (is_clear && fits(member) ? right : wrong).push_back(event_of(member));
    }
    add_calls(wrong, false);
    add_calls(right, true);
    cause_.difference = RootsDiffer{processes_of(program_.trace(), roots), collective_.full()};
  }

  Diagnosis finish() {
    diagnosis_.culprits = processes_of(program_.trace(), at_fault_);
    diagnosis_.cause = std::move(cause_);
    if (!machine_.anomalies().matches_as_recorded()) diagnosis_.grade(machine_.fidelity());
    return std::move(diagnosis_);
  }

  const Machine& machine_;
  const Program& program_;
  const CollectiveInstance& collective_;
  const Communicator& comm_;
  Diagnosis diagnosis_;
  CollectiveMismatch cause_;
  std::vector<EventRef> at_fault_;
};

}  // namespace

std::vector<Diagnosis> collective_mismatches(const Machine& machine) {
  if (machine.fidelity() == Fidelity::guessed) return {};
  // After one mismatch on a communicator, its later calls are out of step for that reason.
  std::map<CommId, std::pair<std::uint64_t, Diagnosis>> earliest;
  const auto is_earliest = [&](const CollectiveInstance& one) {
    return !earliest.contains(one.comm) || one.ordinal < earliest[one.comm].first;
  };
  std::set<CommId> out_of_step;
  for (const Mismatch& mismatch : machine.anomalies().mismatches()) {
    const CollectiveInstance& collective = machine[mismatch.collective];
    out_of_step.insert(collective.comm);
    if (is_earliest(collective))
      earliest[collective.comm] = {collective.ordinal, MismatchDiagnoser(machine, collective).of(mismatch)};
  }
  for (const CollectiveId id : machine.collectives().open()) {
    auto absence = is_earliest(machine[id]) ? MismatchDiagnoser(machine, machine[id]).of_absence() : std::nullopt;
    if (absence) earliest[machine[id].comm] = {machine[id].ordinal, *std::move(absence)};
  }
  std::vector<Diagnosis> found;
  found.reserve(earliest.size());
  for (auto& [comm, first] : earliest) found.push_back(std::move(first.second));
  // Where calls are out of step, those that were paired before it showed were not meant for each other either.
  for (const auto& [about, collective] : machine.anomalies().differing_arguments()) {
    if (!out_of_step.contains(collective.comm))
      found.push_back(MismatchDiagnoser(machine, collective).of_argument(about));
  }
  return found;
}

}  // namespace mpirewind
