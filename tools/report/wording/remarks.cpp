#include <fmt/format.h>

#include <string>
#include <variant>
#include <vector>

#include "sim/mpi/waits.hpp"
#include "tools/report/coverage.hpp"
#include "tools/report/wording/sentences.hpp"
#include "traces/divergence.hpp"
#include "traces/library_objects.hpp"

namespace mpirewind {
namespace {

// Why, and how to tell.
std::pair<std::string_view, std::string_view> words_for_bound(Bound bound) {
  switch (bound) {
    case Bound::cache:
      return {"whether this line runs depends on what it has stored, so this may be a cache that is not full yet",
              "if it is a cache, record until it is full"};
    case Bound::unrun_release:
      return {
          "the loop has code that would release or reuse what it holds and is not seen to have, so this may be a pool "
          "that is not full",
          "if it is a pool, record until it is full"};
    case Bound::condition:
      return {
          "what acquires here stands under a condition that may turn false for good, or fills a table of fixed size",
          "if that comes to an end, record until it has"};
    case Bound::wrapping:
      return {"the program may wrap this tag round or set it back before then", "if it does, record until it has"};
    case Bound::replaced:
      return {"none is lost: each cycle releases the earlier ones and makes more, and that number may have a bound",
              "if it has, record until it is reached"};
    case Bound::unseen_cache:
      return {"without the program's source, this cannot be told from a cache that is not full yet",
              "to tell, build with -g and record with the sources in place"};
    case Bound::unknown_library:
      return {
          "the library's source is not at hand, and a cache of its own that is not full yet would make the same calls",
          "if it has a cache, record until that is full"};
    case Bound::library_cache:
      return {"the library keeps track of the older ones, so this may be a cache of its own that is not full yet",
              "if it is a cache, record until it is full"};
    case Bound::other_loop:
      return {"the program has another loop that may be its steps, so this one may never run long enough to fail",
              "to tell, name the loop of the steps with --cycle-at FILE:LINE"};
    case Bound::short_loop:
      return {"so few cycles do not show whether this loop ever runs long enough to fail",
              "if these are the program's steps, give their real number with --cycles"};
    case Bound::collector: break;
  }
  return {"this may be garbage that Python has yet to collect",
          "to tell garbage from a leak, record with gc.collect() in each cycle"};
}

class BasisSentences : public Sentences {
 public:
  using Sentences::Sentences;

  void operator()(Grounds grounds) const {
    switch (grounds) {
      case Grounds::of_the_cause: return;
      case Grounds::same_calls:
        return basis("it follows if the program makes the same calls after seeing another order");
      case Grounds::model: return basis("under this model none of these calls can complete");
      case Grounds::allowed_match:
        return basis("MPI allows this match, and everything that a rank saw before the failure is as recorded");
      case Grounds::allowed_wait: return basis("MPI lets these calls wait, though the recorded library did not");
      case Grounds::lock_order:
        return basis("it follows if the locks are granted in this order, and nothing outside MPI keeps them from it");
      case Grounds::thread_order:
        return basis(
            "it follows unless something outside MPI, such as a mutex or a join, keeps the threads from this order");
      case Grounds::still_running: return basis("{}; but the job still runs, and may go on", finding.basis);
      case Grounds::unseen_thread:
        return basis("it stands still unless a thread that is outside MPI completes the request");
      case Grounds::unknown_loop:
        return basis(
            "{}; but the loop that reads the window may end by itself, as a benchmark's does, and no source at hand "
            "rules that out",
            finding.basis);
      case Grounds::written_in_place:
        return basis("it changed between two calls, unless a peer or a network card wrote there for MPI");
      case Grounds::no_signal:
        return basis(
            "only a value in a window could order them, and neither rank is seen to wait for a flag or a mutex that "
            "the other gives once its access is complete, which a local flush does not make a Put");
      case Grounds::no_time_to_signal:
        return basis(
            "only a value in a window could order them, and by the recorded times neither rank read one after the "
            "other's access was complete");
      case Grounds::forced_run:
        return basis("the real program {}, {}forced only in ways that MPI allows",
                     diagnosis.kind == Kind::deadlock ? "hung here" : "did this",
                     trace.injections.empty() ? "" : "with the injected faults and otherwise ");
    }
  }

  void operator()(Caveat caveat) const {
    switch (caveat) {
      case Caveat::poll:
        return basis("it follows if the program waits here for what it polls; when recorded, the poll succeeded");
      case Caveat::cancel: return basis("it follows if the cancel fails; the program does not ask whether it did");
      case Caveat::wildcard:
        return basis(
            "it follows unless the program would take any message or request here, which the trace's format may hide");
      default: return basis("it follows unless a call that the model lacks takes part in this exchange");
    }
  }

  void operator()(const GotPast& past) const {
    if (past.is_collective)
      return basis("the recorded run got past only because {} let a member leave before all had entered",
                   name_of(trace.call(past.call).function));
    if (past.library) return basis("{} does not buffer these {} messages", *past.library, format_bytes(past.size));
    basis("the recorded run got past only because its {} messages were buffered", format_bytes(past.size));
  }

  void operator()(const WayOn& way) const { basis("the job still runs, and {}", describe(trace, way)); }

  void operator()(const CyclesGoOn& cycles) const {
    const bool has_bound = cause_as<Exhaustion>(diagnosis) != nullptr || cause_as<HighTag>(diagnosis) != nullptr ||
                           cause_as<RisingUsage>(diagnosis) != nullptr;
    basis("if the {} of {} go on alike{}", format_count(cycles.recorded, "recorded cycle"), describe(cycles.loop),
          has_bound ? "; " + finding.basis : "");
  }
};

class RemarkSentences : public Sentences {
 public:
  using Sentences::Sentences;

  void operator()(const LockHeld& held) const {
    const Call lock = trace.call(held.lock);
    note("{} holds {} lock on {} since {}", who(held.lock), locks_exclusively(lock) ? "an exclusive" : "a shared",
         lock.send.peer == Rank::any ? "every target" : "target " + describe(lock.send.peer), at(held.lock));
  }

  void operator()(const CancelInTheWay& way) const {
    lead_with({fmt::format("{} of {} {} the message of {}", at(way.cancel), who(way.cancel),
                           way.of_receive ? "took back the receive that fits" : "did not take back", at(way.send))});
    finding.advice = {
        way.of_receive
            ? "cancel a receive only once no message can come for it; agree on that first, or count the messages"
            : "a cancel may fail, and that of a send nearly always does: ask MPI_Test_cancelled, and have the message "
              "received if it failed"};
  }

  void operator()(const CancelRace& race) const {
    note("{} does not ask whether {} has succeeded, which depends on when the message comes", who(race.cancel),
         at(race.cancel));
    finding.advice = {"keep the status of the wait, and ask MPI_Test_cancelled"};
  }

  void operator()(const LeaderLooksFor& leader) const {
    note("the leader {} looks for {} with tag {}", who(leader.call), who(leader.other),
         describe(trace.call(leader.call).send.tag));
  }

  void operator()(const TakenByWildcard& taken) const {
    note("{}'s earlier {}, from any source, took a message of {} that this receive would take", who(taken.wildcard),
         at(taken.wildcard), who(taken.sender));
  }

  void operator()(const NearMiss& miss) const {
    note("near miss: a message from {} ({}) waits at {}, but {}", who(miss.send), at(miss.send), who(miss.receiver),
         std::visit([this](const auto& field) { return this->difference(field); }, miss.sent_and_wanted));
  }

  void operator()(const OnCommunicator& on) const {
    note("{} of {} is on {}", at(on.call), who(on.call), describe(trace, on.comm));
  }
  void operator()(const WhereRanksParted& /*none*/) const { add(describe_partings(trace)); }
  void operator()(const CarriesNoData& /*none*/) const {
    note("these calls carry no data, and common libraries do not make such calls wait");
  }

  void operator()(const ThreadsRace& /*none*/) const {
    finding.advice = {"give each thread a tag or communicator of its own, probe with MPI_Mprobe, or order the threads"};
  }

  void operator()(const StartallOrder& /*none*/) const {
    finding.notes = {"MPI_Startall may start its requests in any order, and these compete for the same match"};
    finding.advice = {"start them one by one with MPI_Start, or give each a tag of its own"};
  }

  void operator()(const ThreadsTakeTurns& turns) const { point_at_threads(describe(trace, turns)); }
  void operator()(const HelperThread& helper) const {
    point_at_threads(who(helper.process) + " makes this call from a thread of its own");
  }

  void operator()(const MatchingFault& fault) const {
    note("replay ends in the same calls with --fault {}", fault.spec);
  }

  void operator()(const MatchingEagerLimit& limit) const {
    note("replay ends in the same calls under the recorded {}, whose eager limit over {} is below {}{}", limit.library,
         limit.transport, format_bytes(limit.size),
         limit.setting.empty() ? "" : fmt::format("; {} moves that limit", limit.setting));
  }

  void operator()(const MatchingModel& model) const {
    if (!model.eager_limit && !model.portable)
      return note("replay ends in the same calls under the recorded {}, and not with --eager-limit unlimited",
                  model.library);
    note("replay ends in the same calls with {}, but not under the model of {}; calibrate measures yours",
         model.eager_limit ? fmt::format("--eager-limit {}", model.eager_limit->count) : "--library portable",
         model.library);
  }

  void operator()(const WithoutFaults& plain) const {
    note("{}", plain.happens ? "this happens without the injected faults too"
                             : "this does not happen without the injected faults, which bring it out");
  }

  void operator()(const AfterFault& after) const {
    if (after.failed.empty()) return note("in this run the fault {} struck rank {}", after.fault, after.process);
    note("in this run {} failed on rank {}, by the fault {}", phrase_place_key(after.failed), after.process,
         after.fault);
    if (diagnosis.blame == Blame::fault)
      finding.advice = {"the program did ask for the release, and may repeat a call that fails"};
    if (!diagnosis.witness && (diagnosis.kind == Kind::deadlock || diagnosis.kind == Kind::collective_mismatch))
      finding.advice = {"the other ranks do not learn of an error: repeat the call, tell them, or call MPI_Abort"};
  }

  void operator()(const KnownDefectMet& met) const {
    const KnownDefect& defect = met.defect;
    if (met.surely) finding.advice.clear();
    if (!defect.workaround.empty()) finding.advice.insert(finding.advice.begin(), defect.workaround);
    if (!met.surely)
      return note("this resembles a known defect, without meeting it for sure: {} {}", met.library, defect.effect);
    std::vector lines{fmt::format("{} {}", met.library, defect.effect),
                      fmt::format("this is the known defect {}{}", defect.name,
                                  defect.versions.empty() ? "" : ", in versions " + defect.versions)};
    if (!defect.source.empty()) lines.push_back(defect.source);
    diagnosis.kind == Kind::library_defect ? lead_with(lines) : add(lines);
  }

  void operator()(const BalancedCycles& cycles) const {
    lead_with({cycles.before_crash ? fmt::format("the {} before it were balanced: each released what it acquired",
                                                 format_count(*cycles.before_crash, "cycle"))
                                   : "the cycles are balanced: each releases what it acquires"});
  }

  void operator()(const MeasuredGrowth& growth) const { note("{}", describe(growth)); }

  void operator()(const InDependency& inside) const {
    const Stack& stack = trace.sites[trace.call(inside.call).site];
    const LibraryCall call = library_call_of(stack);
    const std::string entry = name_of_entry(*call.entry);
    finding.dependency = dependency_of(stack.front());
    const bool is_unnamed = entry == function_without_frame;
    if (finding.dependency.empty()) finding.dependency = is_unnamed ? "a library" : "the library of " + entry;
    finding.may_follow_arguments = inside.may_follow_arguments;
    if (diagnosis.kind == Kind::leak) return;
    if (is_unnamed) {
      note("the call ends a function that left no frame, which may be the program's or a library's");
      return advise("to tell, build with -fno-optimize-sibling-calls");
    }
    finding.advice = {fmt::format("check the arguments of {} at {} on every rank; the trace does not hold them", entry,
                                  place_of(*call.caller))};
    if (diagnosis.blame != Blame::dependency)
      return note("the call is made inside {}, and the trace does not show whether the program used it as it should",
                  finding.dependency);
    note("it all happens inside {}, which every rank calls from the same line", entry);
    advise("if they are right, tell the makers of {}, and list this with --write-suppressions", finding.dependency);
  }

  void operator()(const MayBeBounded& bounded) const {
    const auto [why, how_to_tell] = words_for_bound(bounded.by);
    note("{}", why);
    advise("{}", how_to_tell);
  }

  void operator()(const FailsWithin& range) const {
    if (!range.latest)
      return note("the growth may stop; it fails in cycle {} at the earliest", format_count(range.earliest));
    note("{} it fails between cycles {} and {}",
         cause_as<RisingUsage>(diagnosis) != nullptr ? "by the measured rates" : "the growth is uneven, so",
         format_count(range.earliest), format_count(*range.latest));
  }

  void operator()(const CountedIn& counted) const {
    if (!counted.loop.file.empty()) note("cycles are those of {}", describe(counted.loop));
  }

  void operator()(const UnseenPasses& unseen) const {
    const auto [may_be_more, may_be_fewer] = unseen.passes;
    note("the calls do not show where each step begins, so a cycle may be {}", !may_be_fewer ? "several steps"
                                                                               : may_be_more
                                                                                   ? "several steps or a part of one"
                                                                                   : "a part of a step");
    advise(
        "for roughly the step, multiply the cycle by the steps of the recorded run and divide by its {}; an MPI call "
        "of your "
        "own in every step makes the count exact",
        format_count(unseen.recorded_cycles, "cycle"));
  }

  void operator()(const Unsettled& unsettled) const {
    note("not settled: {}{}",
         unsettled.reason == Unsettled::Reason::no_rerun_left ? "" : "the real program was forced this way, but ",
         word(unsettled));
  }

 private:
  void add(const std::vector<std::string>& lines) const {
    finding.notes.insert(finding.notes.end(), lines.begin(), lines.end());
  }
  void lead_with(const std::vector<std::string>& lines) const {
    finding.notes.insert(finding.notes.begin(), lines.begin(), lines.end());
  }

  void point_at_threads(const std::string& line) const {
    add({line});
    finding.advice.emplace(finding.advice.begin(),
                           "if several threads use this communicator, give each its own, or make them take turns in "
                           "one order on all ranks");
  }

  static std::string difference(const std::pair<Tag, Tag>& tags) {
    return fmt::format("it has tag {}, not {}", raw(tags.first), raw(tags.second));
  }
  std::string difference(const std::pair<CommunicatorName, CommunicatorName>& comms) const {
    return fmt::format("it is on {}, not on {}", describe(trace, comms.first), describe(trace, comms.second));
  }
  std::string difference(ProcessId wanted) const { return "the receive asks for " + who(wanted); }
};

}  // namespace

void word_basis_and_remarks(const Diagnosis& diagnosis, Finding& finding) {
  std::visit(BasisSentences(diagnosis, finding), diagnosis.basis);
  for (const Remark& remark : diagnosis.remarks) std::visit(RemarkSentences(diagnosis, finding), remark);
}

std::string word(const Unsettled& unsettled) {
  using enum Unsettled::Reason;
  switch (unsettled.reason) {
    case no_rerun_left: return "no rerun was left for it";
    case failed_otherwise: return "it failed in another way first";
    case cannot_force: return "the library cannot be made to wait there";
    case left_witness: return "it left the witness before the point of interest, as it does after a rebuild";
    case cut_off: return "it was cut off with no proof of a hang; --hang-timeout says how long a silence is one";
    case was_ended: return "it was ended before it either hung or finished";
    case tolerated:
      return "it finished with the message in the wrong round; unless it tells rounds apart, its results are wrong";
    case never_struck: return "a fault that it needs never struck";
    case exited: break;
  }
  return fmt::format("it exited with status {}", unsettled.status);
}

}  // namespace mpirewind
