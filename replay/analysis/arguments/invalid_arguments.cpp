// Invalid arguments that a recording shows: in calls that the library rejected or died in, and in those that it let
// pass unchecked.
#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "replay/analysis/analyses.hpp"
#include "replay/analysis/arguments/flaws.hpp"
#include "replay/analysis/resources/attached_buffer.hpp"
#include "sim/program/bindings/relative_tags.hpp"
#include "sim/run/strategies/as_recorded.hpp"
#include "traces/census.hpp"
#include "traces/first_calls.hpp"
#include "traces/last_calls.hpp"
#include "traces/place.hpp"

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

class ArgumentChecker {
 public:
  // `library` judges the tags.
  ArgumentChecker(const Program& program, const Library& library, std::vector<Diagnosis>& found)
      : program_(program), trace_(program.trace()), library_(library), found_(found) {}

  void check(bool has_doubts) {
    for (const auto& [event, peers] : find_suspects(has_doubts)) {
      const Call call = program_.call(event);
      if (const auto flaw = flaw_of(event.thread, call, peers)) add(event, call, *flaw);
    }
  }

 private:
  bool died_in(ThreadId thread, const Call& call) const {
    return call.outcome == Outcome::unfinished && has_crashed(trace_, trace_[thread].process);
  }

  std::optional<InvalidArgument> flaw_of(ThreadId thread, const Call& call, std::optional<PeerGroup> peers) const {
    const bool refused = refuses_an_argument(call);
    const bool failed = refused || died_in(thread, call);
    const bool tag_may_be_cause = failed && program_.relative_tags().highest_fixed_in(call) >= 0;
    std::vector<InvalidArgument> flaws =
        flaws_in(trace_, call, peers, tag_may_be_cause ? library_.tag_bound : INT32_MAX);
    if (!failed)
      std::erase_if(flaws, [&](const InvalidArgument& one) {
        return is_uncertain(one.flaw) && !(call.uncommitted && one.error == ErrorClass::type);
      });
    const auto named = std::ranges::find(flaws, call.error, &InvalidArgument::error);
    if (!flaws.empty()) return named != flaws.end() ? *named : flaws.front();
    // The tag was too high for the recorded library, and this is another.
    if (!refused || (call.error == ErrorClass::tag && !trace_.library.empty() &&
                     library_.tag_bound > library_for(trace_).tag_bound))
      return std::nullopt;
    // A program may send until its buffer is full.
    if (is_refused_buffered_send(call) && !has_crashed(trace_, trace_[thread].process)) return std::nullopt;
    return InvalidArgument{Flaw::refused, call.error};
  }

  // A rank outside its communicator leaves a doubt, so without one no run is needed.
  std::map<EventRef, std::optional<PeerGroup>> find_suspects(bool needs_members) const {
    std::map<EventRef, std::optional<PeerGroup>> suspects;
    const auto is_suspect = [&](ThreadId thread, const Call& call) {
      needs_members |= !is_predefined(call.comm) && (call.outcome == Outcome::rejected || died_in(thread, call));
      return flaw_of(thread, call, predefined_peers(trace_, thread, call.comm)).has_value();
    };
    for (const EventRef event : first_calls_where(trace_, is_suspect))
      suspects[event] = predefined_peers(trace_, event.thread, program_.call(event).comm);
    const auto makes_group = [](const Semantics& meaning) {
      return meaning.makes == Object::communicator || meaning.makes == Object::window;
    };
    if (!needs_members || !calls_any(trace_, makes_group)) return suspects;
    StrayRanks strays;
    AsRecorded strategy;
    run({program_, strategy, LibraryBehaviour::buffers_all(), {&strays}});
    strays.found.merge(suspects);
    return std::move(strays.found);
  }

  void add(EventRef event, const Call& call, const InvalidArgument& argument) {
    const auto [entry, is_new] = by_line_.try_emplace({place_key(trace_, event), argument.error}, found_.size());
    const bool let_off =
        is_uncertain(argument.flaw) && call.outcome != Outcome::rejected && !died_in(event.thread, call);
    if (is_new)
      found_.push_back({.program = program_,
                        .kind = Kind::invalid_argument,
                        .severity = let_off ? Severity::warning : Severity::error,
                        .cause = argument});
    found_[entry->second].add_culprit(event);
  }

  const Program& program_;
  const Trace& trace_;
  const Library& library_;
  std::vector<Diagnosis>& found_;
  std::map<std::pair<std::string, ErrorClass>, std::size_t> by_line_;
};

}  // namespace

void diagnose_invalid_arguments(AnalysisInput& input, Assessment& assessment) {
  const Library& judge = input.purpose == Purpose::what_if ? input.library : input.setup.recorded;
  const bool has_doubts = std::ranges::count(assessment.doubts, Doubt::Why::unknown_object, &Doubt::why) > 0;
  ArgumentChecker(input.program, judge, assessment.diagnoses).check(has_doubts);
}

}  // namespace mpirewind
