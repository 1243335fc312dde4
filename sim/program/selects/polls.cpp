// Tells the polls that amount to a wait from those that the program walks past when they fail.
#include <map>
#include <unordered_map>
#include <vector>

#include "sim/program/selects/inference.hpp"

namespace mpirewind {
namespace {

// Finds the loops that do nothing but poll until something succeeds.
class SpinFinder {
 public:
  explicit SpinFinder(const Sequence& events) : events_(events) {}

  void read(Position position, const Call& call) {
    const std::uint64_t site = site_key(call);
    if (call.outcome == Outcome::empty) return failing_.push_back(site);
    const bool polls = semantics(call.function).form == Form::poll;
    if (!polls && failing_.empty()) return;
    const Position first = position - failing_.size();
    bool retried = false;
    for (std::size_t nth = 0; nth < failing_.size(); ++nth) {
      const Timing timing = events_.timing(first + nth);
      Failures& failed = failures_[failing_[nth]];
      failed.gives_up |= !polls || timing.worked;
      failed.with_others |= failing_.size() > 1 || failing_[nth] != site;
      // One failure before a success may be an `if` in a longer loop; several in a row are a loop of their own.
      retried |= failing_[nth] == site && timing.repeats > 1;
    }
    if (polls) {
      failures_[site].spins_alone |= retried && failing_.size() == 1;
      successes_.push_back({position, first, site, retried});
    }
    failing_.clear();
  }

  void finish(ThreadSelects& found) {
    for (const Success& success : successes_.from(0)) {
      const Failures& site = failures_[success.site];
      if (!site.gives_up && (success.retried || (site.spins_alone && !site.with_others)))
        found.at(success.position).first_poll = success.first_failure;
    }
  }

 private:
  struct Failures {
    bool spins_alone = false;  // it failed again and again, with nothing else in the loop, until it succeeded
    bool with_others = false;  // it failed in a loop that polls other things too
    bool gives_up = false;     // it failed, and the thread computed or went on to other calls
  };

  struct Success {
    Position position = 0;
    Position first_failure = 0;
    std::uint64_t site = 0;
    bool retried = false;
  };

  const Sequence& events_;
  std::unordered_map<std::uint64_t, Failures> failures_;  // by call site
  SpillVector<Success> successes_;
  std::vector<std::uint64_t> failing_;  // the sites of the polls that have just failed
};

// Follows a thread from a failed poll to its next success at that site. If it asked the same each time, the calls in
// between are the body of a loop that waits for the poll.
class RetryFinder {
 public:
  explicit RetryFinder(PollSites& sites) : sites_(sites) {}

  void read(const Call& call) {
    const std::uint64_t site = site_key(call);
    const bool polls = semantics(call.function).form == Form::poll;

    for (auto& [polled, retry] : open_) {
      if (polled == site) continue;
      note_in_body(retry, call);
      if (polls) sites_[polled].with_others = true;
    }
    if (!polls) return;
    const auto retry = open_.find(site);
    if (retry == open_.end()) {
      if (call.outcome == Outcome::empty) open_.emplace(site, Retry{call});
      return;
    }
    const Call& first = retry->second.failed;
    PollSite& known = sites_[site];
    known.moves_on |= retry->second.left_polls && (call.items != first.items || call.receive != first.receive);
    for (const auto& [receive, tag] : retry->second.received) known.received.insert(tag);
    if (call.outcome == Outcome::empty) return;
    known.retried |= retry->second.left_polls;

    open_.erase(retry);
  }

  void finish() {
    for (const auto& [site, retry] : open_) sites_[site].moves_on |= retry.left_polls;
  }

 private:
  struct Retry {
    Call failed;
    bool left_polls = false;  // it made a call that is no poll

    std::map<std::uint64_t, Tag> received;  // by call site
  };

  static void note_in_body(Retry& retry, const Call& call) {
    const Semantics& meaning = semantics(call.function);
    retry.left_polls |= meaning.form != Form::poll;

    const bool may_take_any = meaning.action == Action::start || meaning.action == Action::unmodelled;
    if (call.receive.tag == Tag::none && !may_take_any) return;
    Tag& tag = retry.received.try_emplace(site_key(call), call.receive.tag).first->second;
    if (may_take_any || tag != call.receive.tag) tag = Tag::any;
  }

  PollSites& sites_;
  std::map<std::uint64_t, Retry> open_;  // by the poll's call site
};

}  // namespace

void find_polling_loops(const Sequence& events, ThreadSelects& found, PollSites& sites) {
  SpinFinder spins(events);
  RetryFinder retries(sites);
  for (Position position = 0; position < events.size(); ++position) {
    spins.read(position, events.call(position));
    retries.read(events.call(position));
  }
  spins.finish(found);
  retries.finish();
}

}  // namespace mpirewind
