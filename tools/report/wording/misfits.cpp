#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "tools/report/wording/sentences.hpp"
#include "traces/signature.hpp"

namespace mpirewind {
namespace {

std::string describe_fence_assertions(Assertions assertions) {
  if (!assertions.has(Assertion::noprecede))
    return assertions.has(Assertion::nosucceed) ? "MPI_MODE_NOSUCCEED" : "neither NOPRECEDE nor NOSUCCEED";
  return assertions.has(Assertion::nosucceed) ? "MPI_MODE_NOPRECEDE and MPI_MODE_NOSUCCEED" : "MPI_MODE_NOPRECEDE";
}

class MisfitSentences : public Sentences {
 public:
  using Sentences::Sentences;

  void operator()(const Truncation& truncation) const {
    if (truncation.sent < truncation.room) {
      summary("{} sends {} to a partitioned receive of {} for {}", who(first()), format_bytes(truncation.sent),
              who(last()), format_bytes(truncation.room));
      basis("both ends of a partitioned message must have the same size in all");
      return advise("make partitions times count the same in MPI_Psend_init and MPI_Precv_init");
    }
    summary("{} sends {} to a receive of {} that has room for {}", who(first()), format_bytes(truncation.sent),
            who(last()), format_bytes(truncation.room));
    basis("a message must fit its receive buffer");
    advise("{}",
           trace.call(last()).receive.peer == Rank::any
               ? "receive from the one sender that the size belongs to, as MPI_SOURCE of the earlier status names it, "
                 "or make room for the largest message"
               : "make the buffer large enough, or ask for the size first with MPI_Probe");
  }

  void operator()(const TypeMismatch& types) const {
    const SignatureComparison found =
        compare_signatures(trace.types[types.sent], trace.types[types.expected], Bytes::unlimited());
    summary("{} passes {} where {} passes {}", who(first()), found.sent, who(last()), found.expected);
    basis("{}",
          types.is_loose
              ? "the standard wants the same type on both sides, though the bytes mean the same on one kind of machine"
              : "MPI does not convert between types, so the data is misread");
    if (found.offset > Bytes{}) note("the signatures agree for the first {}", format_bytes(found.offset));
    advise("use the same basic types on both sides");
  }

  void operator()(const Unreceived& left) const {
    summary("{} from {} to {} {} never received", format_count(left.messages, "message"), culprits(),
            who(left.receivers), left.messages == 1 ? "is" : "are");
    basis("a program must receive every message before MPI_Finalize");
    note("a send that is too large to be buffered would hang here");
    advise("make the numbers of sends and receives agree, with their tags and communicators");
  }

  void operator()(const CrossedMessage& crossed) const {
    if (crossed.is_early) {
      summary("{} can take a message of {}'s next round while it is still in this one", who(last()), who(first()));
      note("a rank goes on as soon as it sees the round's collective complete, which others may see later");
      return advise("give successive rounds different tags or communicators; two in turn are enough");
    }
    summary("{} can end its round before it has taken the message of {}", who(last()), who(first()));
    note("the round's collective can complete while that message is still on its way");
    advise(
        "send with MPI_Issend, enter the collective only when all sends are complete, and give successive rounds "
        "different tags");
  }

  void operator()(const CollectiveMismatch& mismatch) const {
    basis("{}", mismatch.stops ? "all members must make the same collective calls in the same order; a run may finish "
                                 "all the same, with wrong data"
                               : "all members must pass this alike, whether or not a library notices");
    note("this is collective call {} on {}", format_count(mismatch.ordinal + 1), describe(trace, mismatch.comm));
    std::visit([&](const auto& difference) { word_difference(mismatch, difference); }, mismatch.difference);
    advise("{}", advice_on(mismatch));
  }

 private:
  // The other of two calls at fault.
  EventRef last() const {
    const bool has_two = diagnosis.calls.size() > 1 && !diagnosis.calls[1].victim;
    return diagnosis.calls[has_two ? 1 : 0].event;
  }

  std::string group_of(EventRef event) const {
    const Call call = trace.call(event);
    return call.empty_group ? "an empty group" : "the group {" + describe_numbers(trace.lists[call.send.peers]) + "}";
  }

  std::string claim_of(const Faction& faction, Disagreement about) const {
    const Call call = trace.call(faction.calls.front());
    switch (about) {
      case Disagreement::operation: return std::string(name_of(call.function));
      case Disagreement::reduction: return describe(call.reduction);
      case Disagreement::size: return format_bytes({static_cast<std::uint64_t>(faction.value.value())});
      case Disagreement::in_place: return call.in_place ? "MPI_IN_PLACE" : "a send buffer";
      case Disagreement::assertions: return describe_fence_assertions(call.assertions);
      case Disagreement::group: return group_of(faction.calls.front());
      case Disagreement::agreed: return describe_agreed(trace, call);
      default: return faction.value ? "root " + describe(as<Rank>(*faction.value)) : "no root";
    }
  }

  void word_difference(const CollectiveMismatch& mismatch, const FactionsDiffer& factions) const {
    const bool of_calls = mismatch.about == Disagreement::operation;
    const auto act = [&](const Faction& faction) {
      const bool one = faction.calls.size() == 1;
      return fmt::format("{} {} {}", who(processes_of(trace, faction.calls)),
                         of_calls ? (one ? "calls" : "call") : (one ? "passes" : "pass"),
                         claim_of(faction, mismatch.about));
    };
    summary("{}{} where {}", of_calls ? "" : fmt::format("in {}, ", name_of(mismatch.function)), act(factions.odd),
            act(factions.usual));
  }

  void word_difference(const CollectiveMismatch& mismatch, const BlocksDiffer& blocks) const {
    summary("in {}, {} sends {} where {} expects {}", name_of(mismatch.function), who(first()),
            format_bytes(blocks.sent), who(last()), format_bytes(blocks.expected));
  }

  void word_difference(const CollectiveMismatch& /*mismatch*/, const GroupsDiffer& /*groups*/) const {
    summary("in {}, {} passes {}, and its member {} passes {}", function(), who(first()), group_of(first()),
            who(last()), group_of(last()));
  }

  void word_difference(const CollectiveMismatch& /*mismatch*/, const EdgeDiffers& edge) const {
    const auto lists = [&](ListId ranks, std::uint32_t member, EventRef its_call, std::string_view role) {
      const auto times = std::ranges::count(trace.lists[ranks], member);
      return fmt::format("{} {} as a {}{}", times == 0 ? "does not list" : "lists", who(its_call), role,
                         times > 1 ? fmt::format(" {} times", times) : "");
    };
    summary("in {}, {} {}, but {} {}", function(), who(first()),
            lists(first_call().send.peers, edge.destination, last(), "destination"), who(last()),
            lists(trace.call(last()).receive.peers, edge.source, first(), "source"));
  }

  void word_difference(const CollectiveMismatch& mismatch, const RootsDiffer& roots) const {
    summary("in {} on an intercommunicator, {}", name_of(mismatch.function),
            roots.roots.empty() && roots.all_entered ? "no rank passes MPI_ROOT"
            : roots.roots.size() > 1                 ? who(roots.roots) + " each pass MPI_ROOT"
                                                     : "the ranks disagree about the root");
  }

  void word_difference(const CollectiveMismatch& mismatch, const MembersAbsent& members) const {
    summary("{} called {}, and {} reached MPI_Finalize without it", who(members.present), name_of(mismatch.function),
            who(members.absent));
    basis("every member must make each collective call; this one returned only because it did not wait");
  }

  std::string advice_on(const CollectiveMismatch& mismatch) const {
    if (std::holds_alternative<RootsDiffer>(mismatch.difference))
      return "pass MPI_ROOT at the root, MPI_PROC_NULL in the rest of its group, and the root's rank in the other "
             "group";
    switch (mismatch.about) {
      case Disagreement::operation:
        for (const InvolvedCall& call : diagnosis.calls) {
          const Function called = trace.call(call.event).function;
          if (semantics(called).variant == Variant::hints)
            return fmt::format("{} is collective, so call it on every rank", name_of(called));
        }
        return "look for a branch or an early return that only some ranks take";
      case Disagreement::in_place: return "in this collective, pass MPI_IN_PLACE on all ranks or on none";
      case Disagreement::assertions: return "give MPI_MODE_NOPRECEDE and MPI_MODE_NOSUCCEED on all ranks or on none";
      case Disagreement::group: return "let all members of a group pass that group, with its ranks in the same order";
      case Disagreement::edges:
        return "list each edge at both ends, or use MPI_Dist_graph_create, which needs only one";
      default: return "give this argument a value on which all members agree";
    }
  }
};

}  // namespace

void word(const MisfitCause& cause, const Diagnosis& diagnosis, Finding& finding) {
  std::visit(MisfitSentences(diagnosis, finding), cause);
}

}  // namespace mpirewind
