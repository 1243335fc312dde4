#include "sim/run/timed/collective_scheduler.hpp"

#include "models/collectives/run.hpp"
#include "sim/run/timed/collective_schedules.hpp"

namespace mpirewind {

// One collective under way.
class CollectiveScheduler::Execution final : public CollectiveRun::Carrier {
 public:
  Execution(CollectiveScheduler& scheduler, CollectiveId collective)
      : scheduler_(&scheduler),
        collective_(collective),
        comm_(machine()[collective].comm),
        algorithm_(algorithm_of(machine(), collective, *scheduler.library_, *scheduler.placement_)),
        size_(static_cast<std::uint32_t>(machine()[collective].participants.size())),
        run_(size_, *this) {}

  CollectiveId collective() const { return collective_; }
  bool over() const { return dismissed_ == size_; }
  bool quiet() const { return run_.in_flight() == 0; }

  void enter(Member member) {
    run_.enter(member, schedule_of(part_of(machine(), collective_, member, algorithm_)));
    dismiss_finishers();
  }

  void dismiss_all() {
    for (Member member = 0; member < size_; ++member) {
      if (!machine()[collective_].participants[member].dismissed) finishers_.push_back(member);
    }
    dismiss_finishers();
  }

 private:
  Machine& machine() const { return *scheduler_->machine_; }
  ProcessId process_of(Member member) const { return machine()[comm_].members[member]; }

  Protocol protocol(Member from, Member to, Bytes size, Sending sending) override {
    return scheduler_->library_->protocol(scheduler_->placement_->transport(process_of(from), process_of(to)), size,
                                          sending);
  }

  bool carry(CollectiveRun::MessageId message, Member from, Member to, Bytes size, Protocol protocol) override {
    const TimedMessage timed{process_of(from),
                             process_of(to),
                             size,
                             Tag::none,
                             protocol != Protocol::eager,
                             machine()[collective_].participants[from].start,
                             OperationId::none,
                             collective_};
    Transfers& transfers = *scheduler_->transfers_;
    transfers.move(timed, transfers.clear(timed), [this, message] {
      if (over()) return;
      run_.arrive(message);
      dismiss_finishers();
      scheduler_->tidy_up(*this);
    });
    return false;
  }

  void finished(Member member) override { finishers_.push_back(member); }

  void dismiss_finishers() {
    if (scheduler_->library_->portable && !machine()[collective_].full()) return;
    for (const Member member : finishers_) machine().dismiss(collective_, member);
    dismissed_ += static_cast<std::uint32_t>(finishers_.size());
    finishers_.clear();
  }

  CollectiveScheduler* scheduler_;
  CollectiveId collective_;
  CommId comm_;
  Algorithm algorithm_;
  std::uint32_t size_;
  std::uint32_t dismissed_ = 0;
  std::vector<Member> finishers_;
  CollectiveRun run_;
};

CollectiveScheduler::CollectiveScheduler(Machine& machine, Transfers& transfers, const Library& library,
                                         const Placement& placement)
    : machine_(&machine), transfers_(&transfers), library_(&library), placement_(&placement) {}

CollectiveScheduler::~CollectiveScheduler() = default;

bool CollectiveScheduler::conduct(CollectiveId collective, std::uint32_t member) {
  const CollectiveInstance& instance = (*machine_)[collective];
  if (!runs_on_messages(instance)) {
    const bool leaves = !library_->portable && leaves_at_once(instance, *library_);
    if (leaves) machine_->dismiss(collective, member);
    return leaves;
  }
  if (index(collective) >= current_.size()) current_.resize(index(collective) + 1);
  std::unique_ptr<Execution>& execution = current_[index(collective)];
  if (!execution) execution = std::make_unique<Execution>(*this, collective);
  execution->enter(member);
  tidy_up(*execution);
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
    tidy_up(*execution);
    found = true;
  }
  return found;
}

}  // namespace mpirewind
