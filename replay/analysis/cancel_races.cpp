#include "replay/analysis/cancel_races.hpp"

#include <fmt/core.h>

#include <map>

#include "replay/analysis/explain.hpp"
#include "replay/analysis/hangs/phrases.hpp"
#include "replay/analysis/post_mortem.hpp"
#include "sim/run/happens_before.hpp"

namespace mpirewind {
namespace {

struct CancelRace {
  EventRef cancel;
  EventRef send;
  bool cancel_won = false;
};

class CancelWatch : public HappensBefore {
 public:
  using HappensBefore::HappensBefore;

  void posted(const Machine& machine, OperationId id) override {
    HappensBefore::posted(machine, id);
    const Operation& receive = machine[id];
    const Resolution fate = machine.program().resolution(receive.origin, receive.part);
    if (is_unheeded(machine, receive, fate) && fate.cancelled)
      withdrawn_[{receive.owner, receive.comm, receive.source, receive.tag}] = {receive.origin, fate.cancel};
  }

  void entered(const Machine& machine, EventRef event, const Call& call) override {
    if (semantics(call.function).action != Action::cancel) return;
    cancels_[event] = mark(machine.program().process_of(event.thread));
  }

  void matched(const Machine& machine, OperationId send, OperationId id) override {
    HappensBefore::matched(machine, send, id);
    const Operation& message = machine[send];
    const Operation& receive = machine[id];
    const Resolution fate = machine.program().resolution(receive.origin, receive.part);
    if (is_unheeded(machine, receive, fate))
      suspects_.push_back({{fate.cancel, message.origin, false}, start_of(send)});
    for (const Rank source : {message.source, Rank::any}) {
      for (const Tag tag : {message.tag, Tag::any}) {
        const auto found = withdrawn_.find({receive.owner, message.comm, source, tag});
        if (found != withdrawn_.end() && found->second.receive < receive.origin)
          suspects_.push_back({{found->second.cancel, message.origin, true}, start_of(send)});
      }
    }
  }

  // The first for each call site of a cancel.
  std::map<std::uint64_t, CancelRace> races(const Program& program) const {
    std::map<std::uint64_t, CancelRace> found;
    for (const auto& [race, sent] : suspects_) {
      const auto cancel = cancels_.find(race.cancel);
      if (cancel != cancels_.end() &&
          !(race.cancel_won ? cancel->second.precedes(sent) : sent.precedes(cancel->second)))
        found.try_emplace(site_key(program.call(race.cancel)), race);
    }
    return found;
  }

 private:
  struct Withdrawn {
    EventRef receive;
    EventRef cancel;
  };

  // Threads order their calls by means that the trace does not show, so only their recorded order counts.
  static bool is_unheeded(const Machine& machine, const Operation& receive, const Resolution& fate) {
    return fate.cancel.thread != ThreadId::none && !fate.cancel_tested && !receive.internal &&
           machine.fidelity() == Fidelity::exact;
  }

  std::map<std::tuple<ProcessId, CommId, Rank, Tag>, Withdrawn> withdrawn_;  // the latest of each envelope
  std::map<EventRef, Clock> cancels_;
  std::vector<std::pair<CancelRace, Clock>> suspects_;
};

Finding describe_race(const Trace& trace, const CancelRace& race) {
  Finding finding{
      .kind = race.cancel_won ? Kind::deadlock : Kind::unreceived_message,
      .summary = fmt::format(
          race.cancel_won
              ? fmt::runtime("a receive that {} cancels can take a message of {} first, which a later one waits for")
              : fmt::runtime(
                    "{} can cancel its receive before the message of {} arrives, which is then never received"),
          who(trace, race.cancel), who(trace, race.send)),
      .culprits = {trace.name_of(trace[race.cancel.thread].process)},
      .sites = {site_at(trace, race.cancel), site_at(trace, race.send)},
      .advice = {"keep the status of the wait, and ask MPI_Test_cancelled"}};
  grade(finding, Evidence::possible);
  finding.basis = "no MPI call orders the cancel and the send, and the program does not ask which came first";
  return finding;
}

}  // namespace

void check_cancel_races(const Program& program, const Setup& setup, Report& report) {
  const Trace& trace = program.trace();
  if (!trace.census.functions[index(Function::Cancel)] || !trace.blind_spots.empty()) return;
  CancelWatch watch(trace.processes.size());
  const PostMortem recorded(program, setup, &watch);
  if (!recorded.sees_all_order()) return;
  for (const auto& [site, race] : watch.races(program)) {
    // Where the race has already gone wrong, that finding says more.
    const auto has_its_send = [&send = race.send](const Finding& known) {
      return known.severity == Severity::error && std::ranges::count(known.sites, send, &Site::event) > 0;
    };
    if (std::ranges::none_of(report.findings, has_its_send)) add_finding(report, describe_race(trace, race));
  }
}

}  // namespace mpirewind
