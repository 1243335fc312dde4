#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "sim/program/objects.hpp"
#include "tools/report/wording/sentences.hpp"
#include "traces/library_objects.hpp"

namespace mpirewind {
namespace {

// The call that gives back what `acquirer` took.
std::string_view releaser_of(Holding holding, const Call& acquirer) {
  const Semantics& meaning = semantics(acquirer.function);
  switch (holding) {
    case Holding::communicator: return connects(meaning.action) ? "MPI_Comm_disconnect" : "MPI_Comm_free";
    case Holding::window: return "MPI_Win_free";
    case Holding::file: return "MPI_File_close";
    case Holding::request: return meaning.form == Form::persistent ? "MPI_Request_free" : "MPI_Wait";
    case Holding::datatype: return "MPI_Type_free";
    case Holding::group: return "MPI_Group_free";
    case Holding::port: return "MPI_Close_port";
    case Holding::op: return "MPI_Op_free";
    case Holding::unexpected_message:
    case Holding::unexpected_byte: return "MPI_Recv";
    default: return "MPI_Comm_disconnect";
  }
}

class ResourceSentences : public Sentences {
 public:
  using Sentences::Sentences;

  void operator()(const Exhaustion& out) const {
    const Limit& limit = out.limit;
    const bool own_call =
        out.call && !out.processes.empty() && trace[out.call->thread].process == out.processes.front();
    const std::string when = !out.call ? "as the job starts"
                                       : fmt::format("in {}{}", name_of(trace.call(*out.call).function),
                                                     own_call ? "" : " of " + who(*out.call));
    summary("{} {} out of {} {}", who_runs_out(out), out.processes.size() > 1 ? "run" : "runs", noun_of(limit.resource),
            when);
    const std::string source = limit.source == Limit::Source::model      ? limit.model_source
                               : limit.source == Limit::Source::this_run ? "as this run shows"
                                                                         : "an injected fault";
    basis("under {} the ceiling is {} ({})", limit.library, describe(limit), source);
    if (out.call && diagnosis.evidence == Evidence::observed) {
      const Call call = trace.call(*out.call);
      basis("the call {}, at a ceiling of {} ({})",
            call.outcome == Outcome::rejected ? "failed with " + describe(call.error) : "never returned",
            describe(limit), source);
    }
    note("it needs {} for {}", format_amount(limit.resource, out.needed), describe(out.costly));
    if (out.acquirer) {
      advise_release(out.retained ? Holding::request : out.dearest, *out.acquirer);
      if (out.retained) note_retained();
    } else if (out.dearest == Holding::unexpected_message || out.dearest == Holding::unexpected_byte) {
      advise("post the receives earlier, or pace the sender with MPI_Ssend now and then");
    } else {
      advise("{}", out.call ? "dismiss children with MPI_Comm_disconnect, and let them end, before spawning more"
                            : "start fewer processes on each node");
    }
    if (limit.resource == Resource::descriptors || limit.resource == Resource::launcher_descriptors)
      advise("raise `ulimit -n` before starting the job");
  }

  void operator()(const BufferOverflow& overflow) const {
    const BufferUse& use = overflow.first;
    summary("{} of {} {}{}", name_of(trace.call(use.send).function), culprits(),
            exists(use.attach) ? "finds no room in the attached buffer" : "finds no buffer attached",
            overflow.only_if_late ? " if the receiver is late" : "");
    basis("{}", diagnosis.evidence == Evidence::observed ? "the call failed with MPI_ERR_BUFFER"
                : overflow.library
                    ? *overflow.library + " keeps messages above its eager limit in the buffer until they are received"
                    : "MPI may keep each message in the buffer until it is received");
    note("it needs {} for {}, counting {} of MPI_BSEND_OVERHEAD for each", format_bytes(use.needed),
         format_count(use.messages, "undelivered message"), format_bytes(overflow.overhead));
    if (exists(use.attach)) note("{} attached {}", at(use.attach), format_bytes(use.room));
    advise("attach room for all messages that can be unreceived at once, or use MPI_Isend");
  }

  void operator()(const LeakedObjects& leak) const {
    const Frame* entry = library_entry(trace.sites[first_call().site]);
    const std::string maker = entry != nullptr ? name_of_entry(*entry) : function();
    if (leak.growth) {
      word_growth(*leak.growth, maker);
    } else {
      summary("{} never {} {} from {}{}", culprits(), by_number("releases", "release"),
              describe(leak.each.value_or(leak.total)), maker, by_number("", leak.each ? ", each" : ", between them"));
      basis("still held at MPI_Finalize, though not seen to grow with the main loop");
    }
    if (leak.retains) note_retained();
    if (leak.holding == Holding::connection)
      note("MPI_Comm_free leaves the jobs connected, so an error in one may still end the other");
    const std::string_view releaser = releaser_of(leak.holding, first_call());
    if (entry != nullptr) {
      advise("release each object made by {} with {}", maker, releaser_for(*entry));
    } else if (releaser == name_of(Function::Wait)) {
      advise("complete each with MPI_Wait or MPI_Test, or give it up with MPI_Request_free");
    } else {
      advise("release each with {}{}", releaser,
             leak.growth && leak.growth->teardown != Teardown::none ? " inside the loop" : "");
    }
    if (const auto& growth = leak.growth; growth && !growth->in_main_loop && !growth->loop.file.empty())
      advise("to see when this loop fails, add --cycle-at {}",
             place_of({.file = growth->loop.file, .line = growth->loop.line}));
  }

  void operator()(const RisingUsage& rise) const {
    const bool of_memory = rise.resource == Resource::memory;
    const std::string rate = of_memory ? format_bytes_rounded({static_cast<std::uint64_t>(std::llround(rise.rate))})
                                       : fmt::format("{:.3g}", rise.rate);
    const std::string_view what = of_memory ? "resident memory" : "open descriptors";
    const std::string measured = fmt::format("the {} of {} rose steadily from cycle {} to {}", what, who(first()),
                                             format_count(rise.from_cycle), format_count(rise.to_cycle));
    if (diagnosis.kind == Kind::leak) {
      summary("the {} of {} {} by {} in each cycle", what, culprits(), of_memory ? "rises" : "rise", rate);
      basis("{} of {}", measured, describe(rise.loop));
    } else {
      summary("{} {} out of {}", culprits(), by_number("runs", "run"), of_memory ? "memory" : "file descriptors");
      basis("{}, by {} in each", measured, rate);
    }
    if (diagnosis.calls.size() > 1) {
      note("it rises most after {}, and by the end of {}", at(first()), at(diagnosis.calls[1].event));
    } else if (const Frame* line = shown_frame(trace.sites[first_call().site]); line != nullptr && rise.is_located) {
      note("it rises most within {}", place_of(*line));
    }
    if (rise.limit && rise.sharers > 0) {
      note("the node has {}, for {}", format_bytes_rounded({rise.limit->amount}),
           format_count(rise.sharers, "process", "processes"));
    } else if (rise.limit) {
      note("the limit is {} ({})", format_amount(rise.resource, rise.limit->amount), rise.limit->model_source);
    }
    advise("look for {} in each cycle and never {}, also by a library that is called there",
           of_memory ? "what is allocated" : "a file or socket that is opened", of_memory ? "freed" : "closed");
  }

  void operator()(const DefectTriggered& defect) const {
    summary("{} meets a known defect of {}", function(), defect.library);
    basis("the program's calls are allowed, and meet the defect's trigger{}",
          defect.stands_in ? fmt::format(" in {}, which only stands in for the recorded library", defect.library) : "");
    if (defect.overrun)
      note("the overrun is {}, by which the datatype's true lower bound differs from its lower bound",
           format_bytes(*defect.overrun));
    if (!defect.choice) return;
    const DefectTriggered::AlgorithmChoice& choice = *defect.choice;
    note("on {} ranks the library chooses the {} algorithm{}", format_count(choice.ranks), name_of(choice.algorithm),
         choice.spared_ranks == 0 ? ""
                                  : fmt::format("; on {} it chooses {}, which is sound",
                                                format_count(choice.spared_ranks), name_of(choice.spared_algorithm)));
    std::vector<std::string> struck;
    for (const std::uint32_t ranks : choice.struck) struck.push_back(std::to_string(ranks));
    if (!struck.empty()) note("of the rank counts up to {}, it strikes at {}", rank_counts_listed, in_a_row(struck));
  }

 private:
  std::string who_runs_out(const Exhaustion& out) const {
    const Resource resource = out.limit.resource;
    if (scope_of(resource) != Scope::node) return scope_of(resource) == Scope::run ? "the run" : who(out.processes);
    if (resource != Resource::launcher_descriptors) return out.node.value_or("the node");
    return out.node ? "the launcher on " + *out.node : "the launcher";
  }

  void word_growth(const LeakInCycles& growth, const std::string& maker) const {
    const auto growing = static_cast<std::int64_t>(growth.growing);
    const bool even = growth.growing + 1 >= growth.cycles &&
                      std::ranges::all_of(growth.kept.counts, [&](std::int64_t kept) { return kept % growing == 0; });
    Holdings kept = growth.kept;
    for (std::int64_t& count : kept.counts) count /= even ? growing : 1;
    summary("{} {} {} from {} in {}", culprits(),
            growth.teardown == Teardown::one_by_one ? by_number("keeps", "keep") : by_number("leaks", "leak"),
            describe(kept), maker, even ? "every cycle" : format_count(growth.cycles, "cycle"));
    basis("it grew in {} of {}, and still did when the {} ended", format_count(growth.growing, "cycle"),
          describe(growth.loop), growth.run_finished ? "loop" : "recording");
    if (growth.teardown != Teardown::none) {
      const Stack& stack = trace.sites[trace.call(growth.released).site];
      note("they are released only after the loop{}", stack.empty() ? "" : ", at " + describe(stack));
    }
    if (!growth.run_finished)
      note("the run did not finish, so the trace cannot show a release that was to come at its end");
  }

  void note_retained() const { note("a request keeps its communicator, although that was freed"); }

  void advise_release(Holding holding, EventRef acquirer) const {
    const Call call = trace.call(acquirer);
    const Stack& stack = trace.sites[call.site];
    if (const Frame* entry = library_entry(stack)) {
      return advise("release each object made by {} at {} with {}", name_of_entry(*entry),
                    place_of(*shown_frame(stack)), releaser_for(*entry));
    }
    advise("release each {} from {} with {} once it is no longer needed", noun_of(holding), at(acquirer),
           releaser_of(holding, call));
  }
};

}  // namespace

void word(const ResourceCause& cause, const Diagnosis& diagnosis, Finding& finding) {
  std::visit(ResourceSentences(diagnosis, finding), cause);
}

}  // namespace mpirewind
