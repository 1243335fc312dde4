#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tools/report/wording/sentences.hpp"

namespace mpirewind {
namespace {

std::string large_count_form(const Call& call) { return std::string(name_of(call.function)) + "_c"; }

class ArgumentSentences : public Sentences {
 public:
  using Sentences::Sentences;

  void operator()(const InvalidArgument& argument) const {
    const auto [what, rule] = flaw_and_rule(argument, first_call());
    summary("{} {} {} to {}", culprits(), by_number("passes", "pass"), what, function());
    word_outcome("MPI forbids it, though this library did not check");
    note("{}", rule);
    if (argument.flaw == Flaw::wrapped_displacement || argument.flaw == Flaw::negative_displacement) {
      advise("count in a larger datatype, or compute the displacements as MPI_Aint and call {} of MPI 4",
             large_count_form(first_call()));
    }
  }

  void operator()(const HighTag& high) const {
    const std::string bound = format_count(static_cast<std::uint64_t>(high.bound));
    summary("{} passes tag {} to {}, above {}", who(first()), format_count(static_cast<std::uint64_t>(high.tag)),
            function(),
            high.library ? "the bound of " + *high.library : "the " + bound + " that every library must allow");
    if (high.bound_was_asked_for) {
      basis("the program asks for MPI_TAG_UB, and the trace cannot show whether this tag follows from it");
      return advise("if the tag is fixed, derive it from MPI_TAG_UB; if it is derived already, it is safe");
    }
    basis("{}", high.library ? "its MPI_TAG_UB is " + bound : "the recorded library allows more, and another may not");
    advise("keep tags within the MPI_TAG_UB attribute of MPI_COMM_WORLD, for instance modulo that bound");
  }

  void operator()(const BadSpawnCounts& bad) const {
    constexpr std::size_t entries_listed_max = 6;
    const List& counts = trace.lists[first_call().items];
    const std::vector<std::string_view> commands = split(trace.texts[first_call().text], '\n');
    summary("{} passes an {} process count to {}", culprits(), std::ranges::min(counts) < 0 ? "invalid" : "implausible",
            function());
    word_outcome("the call returned all the same");
    note("it passes {}, and asks for {}", format_count(counts.size(), "command"),
         format_count(bad.error_codes, "error code"));
    for (const std::size_t entry : std::span(bad.entries).first(std::min(bad.entries.size(), entries_listed_max))) {
      note("entry {} of {}{} is {}, which is {}", entry + 1, counts.size(),
           entry < commands.size() && !commands[entry].empty() ? ", for " + in_quotes(commands[entry]) + "," : "",
           counts[entry], counts[entry] < 0 ? "invalid" : "implausible");
    }
    if (bad.entries.front() == 0) return advise("see where the process count comes from");
    advise("see whether the array of process counts has {} entries: it looks as if it ends after {}", counts.size(),
           bad.entries.front());
  }

  void operator()(const ErrorCodesOverrun& overrun) const {
    summary("{} of {} writes {} into a heap block with room for {} at most", function(), culprits(),
            format_count(overrun.error_codes, "error code"),
            format_count(static_cast<std::uint64_t>(first_call().receive.count)));
    basis("the allocator gave the block's size when the call was made");
    note("there is one code for each process, not for each command, and the overrun can crash a later malloc or free");
    advise("allocate {} ints for the error codes, or pass MPI_ERRCODES_IGNORE", format_count(overrun.error_codes));
  }

  void operator()(const OutsideWindow& stray) const {
    summary("{} of {} reaches outside the window of {}", function(), culprits(), who(stray.target));
    word_outcome("MPI forbids it, though this library did not check");
    note("displacement {} stands for bytes {} to {}, and the window there has {}", first_call().displacement, stray.low,
         stray.high - 1, format_bytes({static_cast<std::uint64_t>(std::max<std::int64_t>(stray.size, 0))}));
    advise("{}", first_call().displacement < 0
                     ? "compute the displacement as an MPI_Aint: it is negative, as one is that overflowed an int"
                     : "a displacement counts in the target's disp_unit, and the window's size in bytes");
  }

  void operator()(const IntOverflow& overflow) const {
    summary("{} would have to pass {} {:.0f} to {}, which does not fit an int", culprits(),
            overflow.is_displacement ? "displacement" : "count", overflow.value, function());
    basis("it grows with the messages, and an int holds at most 2,147,483,647");
    advise("call {} of MPI 4, count in a larger datatype, or move the data in pieces", large_count_form(first_call()));
  }

 private:
  void word_outcome(const char* if_it_returned) const {
    const Call call = first_call();
    if (call.outcome == Outcome::rejected) return basis("the library refused the call with {}", describe(call.error));
    basis("{}", call.outcome == Outcome::unfinished ? "the call never returned" : if_it_returned);
  }

  static std::string ranks_allowed(const std::optional<PeerGroup>& peers) {
    if (!peers) return "ranks count from 0";
    return fmt::format("the {} has {}", peers->remote ? "remote group" : "communicator",
                       peers->size == 1 ? "only rank 0" : "ranks 0 to " + format_count(peers->size - 1));
  }

  // The first completes "passes".
  std::pair<std::string, std::string> flaw_and_rule(const InvalidArgument& argument, const Call& call) const {
    const std::int64_t value = argument.value;
    const auto placed = [&](const char* words) {
      return argument.position ? fmt::format(" {} {}", words, *argument.position) : "";
    };
    const auto size_of = [&](const Side& side) { return format_bytes(diagnosis.program.recorded_size(side)); };
    switch (argument.flaw) {
      case Flaw::null_handle:
        return {fmt::format("a null {}{}", noun_for(as<Object>(value)), placed("at index")),
                "a handle is null once it is freed, and where a call that makes one left this rank out"};
      case Flaw::stale_handle:
        return {fmt::format("an invalid {}{}", noun_for(as<Object>(value)), placed("at index")),
                "it was never made, or has been released"};
      case Flaw::predefined_communicator:
        return {"a predefined communicator", "only those that the program made can be freed"};
      case Flaw::rank:
        return {
            as<Rank>(value) == Rank::any ? "MPI_ANY_SOURCE as its destination" : "rank " + describe(as<Rank>(value)),
            ranks_allowed(argument.peers)};
      case Flaw::root: return {"root " + describe(as<Rank>(value)), ranks_allowed(argument.peers)};
      case Flaw::edge: return {"an edge with rank " + describe(as<Rank>(value)), ranks_allowed(argument.peers)};
      case Flaw::negative_tag:
        return {"tag " + describe(as<Tag>(value)), "a tag must not be negative, and only a receive may take any"};
      case Flaw::high_tag:
        return {"tag " + format_count(static_cast<std::uint64_t>(value)),
                "the library's MPI_TAG_UB is " + format_count(static_cast<std::uint64_t>(argument.tag_bound))};
      case Flaw::negative_count:
        return {fmt::format("count {}{}", value, placed("for rank")),
                "a count must not be negative, as one is that overflowed an int"};
      case Flaw::stale_type:
        return {trace.types[as<TypeId>(value)].name + placed("for rank"),
                "the datatype was never made, or has been freed"};
      case Flaw::uncommitted_type:
        return {"a datatype that was not committed", "MPI_Type_commit must come before any communication with it"};
      case Flaw::in_place_across: return {"MPI_IN_PLACE", "it may not be used on an intercommunicator"};
      case Flaw::in_place_beside_root: return {"MPI_IN_PLACE", "only the root may pass it"};
      case Flaw::null_operator: return {"MPI_OP_NULL", "a reduction needs an operator"};
      case Flaw::own_operator: return {"an operator of its own", "one-sided calls take only the predefined operators"};
      case Flaw::one_sided_operator: return {describe(call.reduction), "it is only for one-sided calls"};
      case Flaw::fetching_operator:
        return {describe(call.reduction), "it is only for the one-sided calls that fetch a value"};
      case Flaw::negative_size:
        return {fmt::format("size {}", call.value), "a size must not be negative, as one is that overflowed an int"};
      case Flaw::null_memory:
        return {"a null pointer with a size of " + format_bytes({static_cast<std::uint64_t>(call.value)}),
                "there is no memory at that address; allocate it first, or pass size 0"};
      case Flaw::assertion:
        return {describe(Assertions{static_cast<std::uint8_t>(value)}),
                "that is none of the assertions which this call takes"};
      case Flaw::foreign_member:
        return {fmt::format("a group with a process outside the {}", noun_for(object_called_on(call.function))),
                "every member of the group must belong to it"};
      case Flaw::large_grid:
        return {fmt::format(
                    "a grid of {}",
                    fmt::join(std::span(trace.lists[call.agreed]).subspan(1, static_cast<std::size_t>(value)), " x ")),
                ranks_allowed(argument.peers)};
      case Flaw::null_buffer: return {"a null buffer", "there is no memory at that address"};
      case Flaw::large_write:
      case Flaw::large_read:
        return {fmt::format("{} at the origin and {} at the target", size_of(call.send), size_of(call.receive)),
                fmt::format("the data must fit into the buffer at the {}",
                            argument.flaw == Flaw::large_write ? "target" : "origin")};
      case Flaw::wrapped_displacement:
        return {fmt::format("displacement {}{}", value, placed("for rank")),
                fmt::format("that is what {} becomes in an int, which holds at most 2,147,483,647",
                            format_count(static_cast<std::uint32_t>(value)))};
      case Flaw::negative_displacement:
        return {fmt::format("displacement {}{}", value, placed("for rank")),
                "it points below the buffer, as one does that overflowed an int"};
      case Flaw::negative_offset:
        return {fmt::format("offset {}", value),
                "an offset must not be negative, as one is that overflowed an int; compute it as an MPI_Offset"};
      case Flaw::overlapping_blocks:
        return {fmt::format("displacements by which blocks {} and {} overlap", value, argument.position.value_or(0)),
                "no place in a receive buffer may be written twice (MPI 4.1, 6.5)"};
      case Flaw::refused: break;
    }
    return {"an argument that the library refuses", "the library's own message in the job's output says which"};
  }
};

}  // namespace

std::string describe(const Trace& trace, const FirstIntOverflow& first) {
  return fmt::format("the first int to overflow is a {} of {}, once its messages reach {}; {} has room for it",
                     first.overflow.is_displacement ? "displacement" : "count", call_at(trace, first.call),
                     format_bytes(first.overflow.from), large_count_form(trace.call(first.call)));
}

void word(const ArgumentCause& cause, const Diagnosis& diagnosis, Finding& finding) {
  std::visit(ArgumentSentences(diagnosis, finding), cause);
}

}  // namespace mpirewind
