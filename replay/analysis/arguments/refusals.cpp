#include "replay/analysis/arguments/refusals.hpp"

#include <fmt/format.h>

#include <map>

#include "replay/analysis/arguments/first_calls.hpp"
#include "replay/analysis/arguments/flaws.hpp"
#include "replay/analysis/hangs/phrases.hpp"
#include "replay/analysis/hangs/thread_status.hpp"
#include "replay/analysis/resources/wording.hpp"
#include "sim/program/relative_tags.hpp"
#include "sim/run/run.hpp"
#include "sim/run/strategies/as_recorded.hpp"
#include "traces/census.hpp"
#include "traces/describe.hpp"

namespace mpirewind {
namespace {

bool is_predefined(Handle comm) { return comm == Handle::world || comm == Handle::self; }

std::optional<PeerGroup> predefined_peers(const Trace& trace, ThreadId thread, Handle comm) {
  if (!is_predefined(comm)) return std::nullopt;
  return PeerGroup{comm == Handle::self ? 1 : trace[trace[trace[thread].process].job].size};
}

// Who belongs to a communicator is the machine's knowledge, so this finds the calls that name a rank outside theirs.
class StrayRanks : public Observer {
 public:
  void entered(const Machine& machine, EventRef event, const Call& call) override {
    const ProcessId process = machine.program().process_of(event.thread);
    const Rank highest = std::max({call.send.peer, call.receive.peer, call.root});
    const bool refused = call.outcome == Outcome::rejected;
    const CommId id = is_predefined(call.comm) || (highest == Rank::none && !refused)
                          ? CommId::none
                          : machine.comm_of(process, call.comm);
    if (id == CommId::none) return;
    const Communicator& comm = machine[id];
    const auto first_group = std::span(comm.members).first(comm.split);
    const bool is_second = comm.is_inter() && std::ranges::find(first_group, process) == first_group.end();
    const PeerGroup peers{comm.peers_of(is_second ? comm.split : 0).size, comm.is_inter()};
    const bool strays = refused || (raw(highest) >= 0 && index(highest) >= peers.size);
    if (strays && seen_.emplace(event.thread, call.function, call.site).second) found.emplace(event, peers);
  }

  std::map<EventRef, std::optional<PeerGroup>> found;

 private:
  std::set<std::tuple<ThreadId, Function, SiteId>> seen_;
};

class RefusalFinder {
 public:
  RefusalFinder(const Trace& trace, const Library& library) : trace_(trace), library_(library), relative_tags_(trace) {}

  std::vector<Finding> find(const Report& report) && {
    std::map<EventRef, std::optional<PeerGroup>> suspects = find_suspects(report);
    for (const Finding& finding : report.findings) {
      const bool explains = finding.kind == Kind::exhaustion || finding.kind == Kind::invalid_argument;
      for (const Site& site : finding.sites) {
        if (explains && finding.severity == Severity::error && !site.victim) suspects.erase(site.event);
      }
    }
    for (const auto& [event, peers] : suspects) {
      const Call call = trace_[event].call;
      if (const auto flaw = flaw_of(event.thread, call, peers)) add(event, call, *flaw);
    }
    for (std::size_t nth = 0; nth < findings_.size(); ++nth) {
      Finding& finding = findings_[nth];
      finding.summary = fmt::format("{} pass{} {}", who(trace_, threads_[nth]),
                                    finding.culprits.size() == 1 ? "es" : "", finding.summary);
    }
    return std::move(findings_);
  }

 private:
  bool died_in(ThreadId thread, const Call& call) const {
    return call.outcome == Outcome::unfinished && has_crashed(trace_, trace_[thread].process);
  }

  std::optional<ArgumentFlaw> flaw_of(ThreadId thread, const Call& call, std::optional<PeerGroup> peers) const {
    const bool refused = refuses_an_argument(call);
    const bool failed = refused || died_in(thread, call);
    const bool tag_may_be_cause = failed && relative_tags_.highest_fixed_in(call) >= 0;
    std::vector<ArgumentFlaw> flaws = flaws_in(trace_, call, peers, tag_may_be_cause ? library_.tag_bound : INT32_MAX);
    if (!failed)
      std::erase_if(flaws, [&](const ArgumentFlaw& flaw) {
        return !flaw.certain && !(call.uncommitted && flaw.error == ErrorClass::type);
      });
    const auto named = std::ranges::find(flaws, call.error, &ArgumentFlaw::error);
    if (!flaws.empty()) return named != flaws.end() ? *named : flaws.front();
    // The tag was too high for the recorded library, and this is another.
    if (!refused || (call.error == ErrorClass::tag && !trace_.library.empty() &&
                     library_.tag_bound > library_for(trace_).tag_bound))
      return std::nullopt;
    return ArgumentFlaw{call.error, "an argument that the library refuses",
                        "the library's own message in the job's output says which"};
  }

  std::map<EventRef, std::optional<PeerGroup>> find_suspects(const Report& report) const {
    std::map<EventRef, std::optional<PeerGroup>> suspects;
    bool needs_members = !report.doubts.empty();
    const auto is_suspect = [&](ThreadId thread, const Call& call) {
      needs_members |= !is_predefined(call.comm) && (call.outcome == Outcome::rejected || died_in(thread, call));
      return flaw_of(thread, call, predefined_peers(trace_, thread, call.comm)).has_value();
    };
    for (const EventRef event : first_calls_where(trace_, is_suspect))
      suspects[event] = predefined_peers(trace_, event.thread, trace_[event].call.comm);
    const auto makes_group = [](const Semantics& meaning) {
      return meaning.makes == Object::communicator || meaning.makes == Object::window;
    };
    if (!needs_members || !calls_any(trace_, makes_group)) return suspects;
    const Program program(trace_);
    StrayRanks strays;
    AsRecorded strategy;
    run({program, strategy, LibraryBehaviour::buffers_all(), {&strays}});
    strays.found.merge(suspects);
    return std::move(strays.found);
  }

  void add(EventRef event, const Call& call, const ArgumentFlaw& flaw) {
    const auto [entry, is_new] = by_line_.try_emplace({call_at(trace_, event), flaw.error}, findings_.size());
    if (is_new) {
      Finding& finding = findings_.emplace_back(Finding{.kind = Kind::invalid_argument});
      threads_.emplace_back();
      finding.summary = fmt::format("{} to {}", flaw.what, site_at(trace_, event).call);
      finding.basis = call.outcome == Outcome::rejected ? "the library refused the call with " + describe(call.error)
                      : call.outcome == Outcome::unfinished ? "the call never returned"
                                                            : "MPI forbids it, though this library did not check";
      if (!flaw.certain && call.outcome != Outcome::rejected && !died_in(event.thread, call))
        finding.severity = Severity::warning;
      finding.notes.push_back(flaw.rule);
    }
    threads_[entry->second].push_back(event.thread);
    add_site(findings_[entry->second], trace_, event);
  }

  const Trace& trace_;
  const Library& library_;
  RelativeTags relative_tags_;
  std::vector<Finding> findings_;
  std::vector<std::vector<ThreadId>> threads_;  // of each finding
  std::map<std::pair<std::string, ErrorClass>, std::size_t> by_line_;
};

}  // namespace

std::vector<Finding> describe_refusals(const Trace& trace, const Library& library, const Report& report) {
  return RefusalFinder(trace, library).find(report);
}

}  // namespace mpirewind
