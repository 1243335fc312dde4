#include "sim/timed/conductor.hpp"

#include "models/collectives/run.hpp"
#include "sim/timed/meetings.hpp"

namespace mpirewind {

// One meeting under way.
class Conductor::Performance final : public CollectiveRun::Carrier {
 public:
  Performance(Conductor& conductor, MeetingId meeting)
      : conductor_(&conductor),
        meeting_(meeting),
        comm_(machine()[meeting].comm),
        algorithm_(algorithm_of(machine(), meeting, *conductor.library_)),
        size_(static_cast<std::uint32_t>(machine()[meeting].seats.size())),
        run_(size_, *this) {}

  MeetingId meeting() const { return meeting_; }
  bool over() const { return dismissed_ == size_; }
  bool quiet() const { return run_.in_flight() == 0; }

  void enter(Member member) {
    run_.enter(member, schedule_of(part_of(machine(), meeting_, member, algorithm_)));
    dismiss_finishers();
  }

  void dismiss_all() {
    for (Member member = 0; member < size_; ++member) {
      if (!machine()[meeting_].seats[member].dismissed) finishers_.push_back(member);
    }
    dismiss_finishers();
  }

 private:
  Machine& machine() const { return *conductor_->machine_; }
  ProcessId process_of(Member member) const { return machine()[comm_].members[member]; }

  Protocol protocol(Member from, Member to, Bytes size) override {
    return conductor_->library_->protocol(conductor_->placement_->transport(process_of(from), process_of(to)), size);
  }

  bool carry(CollectiveRun::MessageId message, Member from, Member to, Bytes size) override {
    const Passage passage{process_of(from),
                          process_of(to),
                          size,
                          Tag::none,
                          protocol(from, to, size) != Protocol::eager,
                          machine()[meeting_].seats[from].event,
                          OperationId::none,
                          meeting_};
    Courier& courier = *conductor_->courier_;
    courier.move(passage, courier.clear(passage), [this, message] {
      if (over()) return;
      run_.arrive(message);
      dismiss_finishers();
      conductor_->tidy_up(*this);
    });
    return false;
  }

  void finished(Member member) override { finishers_.push_back(member); }

  void dismiss_finishers() {
    if (conductor_->library_->portable && !machine()[meeting_].full()) return;
    for (const Member member : finishers_) machine().dismiss(meeting_, member);
    dismissed_ += static_cast<std::uint32_t>(finishers_.size());
    finishers_.clear();
  }

  Conductor* conductor_;
  MeetingId meeting_;
  CommId comm_;
  Algorithm algorithm_;
  std::uint32_t size_;
  std::uint32_t dismissed_ = 0;
  std::vector<Member> finishers_;
  CollectiveRun run_;
};

Conductor::Conductor(Machine& machine, Courier& courier, const Library& library, const Placement& placement)
    : machine_(&machine), courier_(&courier), library_(&library), placement_(&placement) {}

Conductor::~Conductor() = default;

bool Conductor::conduct(MeetingId meeting, std::uint32_t member) {
  const Call& first = (*machine_)[meeting].first;
  if (!runs_on_messages(first)) {
    const bool leaves = !library_->portable && leaves_at_once(first, *library_);
    if (leaves) machine_->dismiss(meeting, member);
    return leaves;
  }
  if (index(meeting) >= current_.size()) current_.resize(index(meeting) + 1);
  std::unique_ptr<Performance>& performance = current_[index(meeting)];
  if (!performance) performance = std::make_unique<Performance>(*this, meeting);
  performance->enter(member);
  tidy_up(*performance);
  return true;
}

// The machine gives a meeting's number to another once all its members are dismissed.
void Conductor::tidy_up(Performance& performance) {
  if (!performance.over()) return;
  std::unique_ptr<Performance> done = std::move(current_[index(performance.meeting())]);
  if (!done->quiet()) abandoned_.push_back(std::move(done));
}

bool Conductor::dismiss_stragglers() {
  bool found = false;
  for (const std::unique_ptr<Performance>& performance : current_) {
    if (!performance || !performance->quiet()) continue;
    const Meeting& meeting = (*machine_)[performance->meeting()];
    if (!meeting.full() || meeting.broken) continue;
    performance->dismiss_all();
    tidy_up(*performance);
    found = true;
  }
  return found;
}

}  // namespace mpirewind
