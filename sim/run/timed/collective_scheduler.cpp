#include "sim/run/timed/collective_scheduler.hpp"

#include <utility>

#include "models/collectives/run.hpp"
#include "sim/mpi/collective_rules.hpp"
#include "sim/run/timed/collective_schedules.hpp"

namespace mpirewind {

namespace {

// Besides those whose schedules settle who may leave early, these send messages too, though nobody can.
bool crosses_the_fabric(const CollectiveInstance& collective, const Library& library) {
  const Semantics& meaning = semantics(collective.first.function);
  if (meaning.frees == Object::communicator) return library.portable || !leaves_at_once(collective, library);
  return runs_on_messages(collective) || needs_other_side(meaning.action) || meaning.action == Action::group_comm;
}

}  // namespace

// One collective under way.
class CollectiveScheduler::Execution final : public CollectiveRun::Carrier {
 public:
  Execution(CollectiveScheduler& scheduler, CollectiveId collective)
      : scheduler_(&scheduler),
        collective_(collective),
        comm_(machine()[collective].comm),
        algorithm_(algorithm_of(machine(), collective, *scheduler.library_, *scheduler.placement_)),
        gate_(gate_of(machine()[collective].first)),
        size_(static_cast<std::uint32_t>(machine()[collective].participants.size())),
        members_(size_),
        run_(size_, *this) {}

  CollectiveId collective() const { return collective_; }
  bool over() const { return dismissed_ == size_; }
  bool quiet() const { return run_.in_flight() == 0 && waits_ == 0; }

  // Like all that moves it on, this may be its end.
  void enter(Member member) {
    advance([&] { run_.enter(member, opening_steps(member)); });
  }

  void dismiss_all() {
    advance([&] {
      for (Member member = 0; member < size_; ++member) {
        if (!machine()[collective_].participants[member].dismissed) leavers_.push_back(member);
      }
    });
  }

 private:
  // What the members of a collective wait for between its opening and its closing messages.
  enum class Gate : std::uint8_t {
    none,        // it has only the opening ones
    epoch,       // each for its one-sided transfers
    other_side,  // the leader for the group that it is joined to
  };

  static Gate gate_of(const Call& call) {
    const Semantics& meaning = semantics(call.function);
    if (meaning.variant == Variant::fence || meaning.frees == Object::window) return Gate::epoch;
    return needs_other_side(meaning.action) ? Gate::other_side : Gate::none;
  }

  struct Progress {
    std::uint32_t held_sends = 0;  // eager ones that wait for their receivers
    bool past_gate = false;
    bool finished = false;  // but for those
  };

  Machine& machine() const { return *scheduler_->machine_; }
  ProcessId process_of(Member member) const { return machine()[comm_].members[member]; }
  Member leader() const { return machine()[collective_].leader_in(machine()[comm_]); }

  Steps usual_steps(Member member) const { return schedule_of(part_of(machine(), collective_, member, algorithm_)); }
  Steps tree_steps(Collective collective, Member member) const {
    return schedule_of({collective, Algorithm::binomial, member, size_, size_, leader()});
  }
  Steps opening_steps(Member member) const {
    if (gate_ == Gate::other_side) return tree_steps(Collective::reduce, member);
    const bool follows_no_epoch = machine()[collective_].first.assertions.has(Assertion::noprecede);
    const bool has_some = gate_ == Gate::none || (scheduler_->library_->one_sided.two_barriers && !follows_no_epoch);
    return has_some ? usual_steps(member) : Steps();
  }
  Steps closing_steps(Member member) const {
    return gate_ == Gate::other_side ? tree_steps(Collective::bcast, member) : usual_steps(member);
  }

  Protocol protocol(Member from, Member to, Bytes size, Sending sending) override {
    return scheduler_->library_->protocol(scheduler_->placement_->transport(process_of(from), process_of(to)), size,
                                          sending);
  }

  TimedMessage message_of(Member from, Member to, Bytes size, Protocol protocol) const {
    return {.from = process_of(from),
            .to = process_of(to),
            .size = size,
            .attended = protocol != Protocol::eager,
            .origin = machine()[collective_].participants[from].start,
            .collective = collective_};
  }

  void offer(CollectiveRun::MessageId message, Member from, Member to, Bytes size, Protocol protocol) override {
    if (message >= offers_.size()) offers_.resize(message + 1);
    offers_[message] = scheduler_->protocols_->offer(message_of(from, to, size, protocol), protocol, {});
  }

  bool carry(CollectiveRun::MessageId message, Member from, Member to, Bytes size, Protocol protocol) override {
    const TimedMessage timed = message_of(from, to, size, protocol);
    const auto arrive = [this, message] { advance([&] { run_.arrive(message); }); };
    if (protocol != Protocol::eager) {
      scheduler_->protocols_->fetch(timed, offers_[message], arrive);
    } else if (!scheduler_->protocols_->send_eagerly(timed, arrive, [this, from] { release_send(from); })) {
      ++members_[from].held_sends;
      ++waits_;
    }
    return false;
  }

  void release_send(Member member) {
    advance([&] {
      --waits_;
      if (--members_[member].held_sends == 0 && members_[member].finished) leavers_.push_back(member);
    });
  }

  void finished(Member member) override { finishers_.push_back(member); }

  void reach_gate(Member member) {
    const auto pass = [this, member] {
      advance([&] {
        --waits_;
        run_.enter(member, closing_steps(member));
      });
    };
    ++waits_;
    if (gate_ == Gate::epoch)
      return scheduler_->one_sided_->end_epoch(machine()[collective_].participants[member].event, comm_, pass);
    member == leader() ? scheduler_->bridges_->lead(collective_, pass) : pass();
  }

  // Takes a step, and all that follow from it. A gate that is open calls this from within.
  void advance(const auto& step) {
    if (over()) return;
    const bool is_nested = std::exchange(advancing_, true);
    step();
    if (is_nested) return;
    follow_finishers();
    advancing_ = false;
    scheduler_->tidy_up(*this);
  }

  void follow_finishers() {
    // NOLINTNEXTLINE(modernize-loop-convert): a gate may lengthen the list
    for (std::size_t next = 0; next < finishers_.size(); ++next) {
      const Member member = finishers_[next];
      Progress& progress = members_[member];
      if (gate_ != Gate::none && !std::exchange(progress.past_gate, true)) {
        reach_gate(member);
        continue;
      }
      progress.finished = true;
      if (progress.held_sends == 0) leavers_.push_back(member);
    }
    finishers_.clear();
    if (scheduler_->library_->portable && !machine()[collective_].full()) return;
    for (const Member member : leavers_) machine().dismiss(collective_, member);
    dismissed_ += static_cast<std::uint32_t>(leavers_.size());
    leavers_.clear();
  }

  CollectiveScheduler* scheduler_;
  CollectiveId collective_;
  CommId comm_;
  Algorithm algorithm_;
  Gate gate_;
  std::uint32_t size_;
  std::uint32_t dismissed_ = 0;
  std::uint32_t waits_ = 0;  // at gates, and of held sends
  bool advancing_ = false;
  std::vector<Progress> members_;
  std::vector<Member> finishers_;  // of their opening or closing steps
  std::vector<Member> leavers_;
  std::vector<Protocols::Offer> offers_;  // by message
  CollectiveRun run_;
};

CollectiveScheduler::CollectiveScheduler(Machine& machine, Protocols& protocols, OneSided& one_sided, Bridges& bridges,
                                         const Library& library, const Placement& placement)
    : machine_(&machine),
      protocols_(&protocols),
      one_sided_(&one_sided),
      bridges_(&bridges),
      library_(&library),
      placement_(&placement) {}

CollectiveScheduler::~CollectiveScheduler() = default;

bool CollectiveScheduler::conduct(CollectiveId collective, std::uint32_t member) {
  const CollectiveInstance& instance = (*machine_)[collective];
  if (!crosses_the_fabric(instance, *library_)) {
    const bool leaves = !library_->portable && leaves_at_once(instance, *library_);
    if (leaves) machine_->dismiss(collective, member);
    return leaves;
  }
  if (index(collective) >= current_.size()) current_.resize(index(collective) + 1);
  std::unique_ptr<Execution>& execution = current_[index(collective)];
  if (!execution) execution = std::make_unique<Execution>(*this, collective);
  execution->enter(member);
  return true;
}

// The machine gives a collective's number to another once all its members are dismissed.
void CollectiveScheduler::tidy_up(Execution& execution) {
  if (!execution.over()) return;
  std::unique_ptr<Execution> done = std::move(current_[index(execution.collective())]);
  if (!done->quiet()) abandoned_.push_back(std::move(done));
}

bool CollectiveScheduler::dismiss_stragglers() {
  bool found = false;
  for (const std::unique_ptr<Execution>& execution : current_) {
    if (!execution || !execution->quiet()) continue;
    const CollectiveInstance& collective = (*machine_)[execution->collective()];
    if (!collective.full() || collective.broken) continue;
    execution->dismiss_all();
    found = true;
  }
  return found;
}

}  // namespace mpirewind
