// Either a cancel or its receive succeeds (MPI 4.1, section 3.8.4). A program that does not ask which goes on in the
// same way after both, so it is right only if its calls order the cancel and the message. For one that does ask, the
// other outcome is a lead.
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "replay/analysis/analyses.hpp"
#include "replay/confirm/forcing.hpp"
#include "traces/place.hpp"

namespace mpirewind {
namespace {

class CancelWatch : public Watch {
 public:
  explicit CancelWatch(RecordedRun& recorded) : order_(recorded.order(HappensBefore::Unit::thread)) {
    recorded.observe(*this);
  }

  void posted(const Machine& machine, OperationId id) override {
    const Operation& receive = machine[id];
    const RequestOutcome fate = machine.program().outcome(receive.origin, receive.part);
    if (!receive.internal && exists(fate.cancel) && fate.cancelled)
      withdrawn_[{receive.owner, receive.comm, receive.source, receive.tag}] = {receive.origin, fate};
  }

  void entered(const Machine& /*machine*/, EventRef event, const Call& call) override {
    if (semantics(call.function).action == Action::cancel) cancels_[event] = order_.mark(event.thread);
  }

  void matched(const Machine& machine, OperationId send, OperationId id) override {
    const Operation& message = machine[send];
    const Operation& receive = machine[id];
    const RequestOutcome fate = machine.program().outcome(receive.origin, receive.part);
    if (!receive.internal && exists(fate.cancel))
      suspects_.push_back(
          {fate.cancel, message.origin, receive.origin, false, fate.cancel_tested, order_.start_of(send)});
    for (const Rank source : {message.source, Rank::any}) {
      for (const Tag tag : {message.tag, Tag::any}) {
        const auto found = withdrawn_.find({receive.owner, message.comm, source, tag});
        if (found == withdrawn_.end()) continue;
        const auto& [earlier, its] = found->second;
        if (earlier < receive.origin)
          suspects_.push_back(
              {its.cancel, message.origin, receive.origin, true, its.cancel_tested, order_.start_of(send)});
      }
    }
  }

  void diagnose(AnalysisInput& input, Assessment& assessment) override {
    if (!input.recorded.sees_all_order()) return;
    std::set<std::uint64_t> sites;
    for (const Suspect& one : suspects_) {
      const auto cancel = cancels_.find(one.cancel);
      if (cancel == cancels_.end() ||
          (one.cancel_won ? cancel->second.precedes(one.sent) : one.sent.precedes(cancel->second)))
        continue;
      if (!sites.insert(site_key(input.program.call(one.cancel))).second) continue;
      Lead way = follow_other_cancel(input.program, one.cancel, one.send, one.cancel_won);
      if (one.tested) {
        if (input.leads != nullptr) input.leads->push_back(std::move(way));
        continue;
      }
      Diagnosis race{.program = input.program,
                     .kind = one.cancel_won ? Kind::deadlock : Kind::unreceived_message,
                     .cause = CancelRace{one.cancel_won},
                     .story = std::move(way.story),
                     .plan = std::move(way.plan)};
      race.plan.kind = race.kind;
      race.plan.places = {place_key(input.trace(), one.cancel_won ? one.receive : one.send)};
      race.add_culprit(one.cancel);
      race.add_call(one.send);
      race.make_possible(Grounds::of_the_cause);
      assessment.add(std::move(race));
    }
  }

 private:
  struct Suspect {
    EventRef cancel;
    EventRef send;
    EventRef receive;  // that took the message
    bool cancel_won = false;
    bool tested = false;
    HappensBefore::Clock sent;
  };

  HappensBefore& order_;
  // The latest cancelled receive of each envelope.
  std::map<std::tuple<ProcessId, CommId, Rank, Tag>, std::pair<EventRef, RequestOutcome>> withdrawn_;
  std::map<EventRef, HappensBefore::Clock> cancels_;
  std::vector<Suspect> suspects_;
};

}  // namespace

std::unique_ptr<Watch> watch_cancel_races(AnalysisInput& input) {
  if (!input.trace().census.functions[index(Function::Cancel)] || !input.trace().blind_spots.empty()) return nullptr;
  return std::make_unique<CancelWatch>(input.recorded);
}

}  // namespace mpirewind
