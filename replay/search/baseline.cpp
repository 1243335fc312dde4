#include "replay/search/baseline.hpp"

#include <algorithm>
#include <unordered_map>

#include "sim/program/hash.hpp"

namespace mpirewind {
namespace {

// In units of Machine::footprint(), which come to a few hundred bytes each.
constexpr std::size_t checkpoint_room = 400'000;
constexpr std::size_t checkpoints_min = 8;
constexpr std::uint32_t novel_per_situation = 2;
constexpr int context_calls = 3;

// One odd round in a long loop differs from the others in what comes after its wildcards.
std::uint64_t situation_of(const Machine& machine, const Question& question, const SymmetricWildcards& wildcards) {
  const Program& program = machine.program();
  std::uint64_t situation = hash_of(site_key(program.call(question.event)), wildcards.count);
  EventRef next{question.event.thread, std::max(wildcards.last, machine.cursor(question.event.thread).position)};
  for (int calls = 0; calls < context_calls && ++next.position < program.length(next.thread); ++calls) {
    const Call& call = program.call(next);
    situation = hash_of(situation, site_key(call), call.receive.peer == Rank::any);
  }
  return situation;
}

std::size_t room_of(const SearchPath& path) { return path.machine.footprint() + sizeof(Checkpoint) / 128; }

// Keeps checkpoints at even distances, however long the run turns out to be, and wherever something new happens.
class CheckpointKeeper {
 public:
  void offer(const SearchPath& path, std::uint64_t situation) {
    const std::size_t size = room_of(path);
    const bool novel = ++seen_[situation] <= novel_per_situation && novel_size_ + size < checkpoint_room / 2;
    if (!kept_.empty() && !novel && path.machine.steps() < latest_ + std::max(distance_, 2 * path.machine.footprint()))
      return;
    kept_.push_back({path, situation, novel});
    kept_.back().path.settled.clear();
    kept_.back().path.settled_loops.clear();
    latest_ = path.machine.steps();
    (novel ? novel_size_ : plain_size_) += size;
    if (plain_size_ > checkpoint_room / 2 && kept_.size() > checkpoints_min) thin_out();
  }

  std::vector<Checkpoint> release() { return std::move(kept_); }

 private:
  void thin_out() {
    std::vector<Checkpoint> thinned;
    std::size_t plain = 0;
    plain_size_ = 0;
    for (Checkpoint& checkpoint : kept_) {
      if (!checkpoint.novel && plain++ % 2 == 1) continue;
      if (!checkpoint.novel) plain_size_ += room_of(checkpoint.path);
      thinned.push_back(std::move(checkpoint));
    }
    kept_ = std::move(thinned);
    distance_ = 2 * latest_ / plain;
  }

  std::vector<Checkpoint> kept_;
  std::unordered_map<std::uint64_t, std::uint32_t> seen_;
  std::size_t novel_size_ = 0;
  std::size_t plain_size_ = 0;
  std::uint64_t latest_ = 0;
  std::uint64_t distance_ = 0;
};

// The processes that could still bring the recorded answer.
std::vector<ProcessId> recorded_sources(const Machine& machine, const Question& question) {
  if (question.freedom != Freedom::sender)
    return machine.owner_of(question.freedom).later_sources(question, machine.state());
  const ProcessId sender = recorded_peer(machine[question.asker], machine.state());
  return sender == ProcessId::none ? std::vector<ProcessId>() : std::vector{sender};
}

// No question can be answered as recorded yet. This is the nearest step towards that.
std::optional<Choice> step_towards_recording(const Machine& machine, const std::vector<Question>& questions,
                                             bool may_relax) {
  SleepSet sleep_set{.may_relax = may_relax, .may_overtake = false};
  for (const Question& question : questions) {
    if (!question.recorded) return question.first_choice();
    if (may_relax && question.asker == OperationId::none) {
      // The call itself waits for the answer.
      const std::vector<Choice> needed = machine.needed_relaxations(question.event.thread);
      if (!needed.empty()) return needed.front();
    }
    sleep_set.postponed.push_back({question, recorded_sources(machine, question)});
  }
  return enabling_move(machine, questions, sleep_set);
}

bool needs_exploring(const Question& question) { return traits_of(question.freedom).needs_exploring; }

// Also sees the questions that are answered in stride.
class BaselineStrategy final : public SearchStrategy {
 public:
  BaselineStrategy(const SearchSpace& space, Baseline& baseline) : SearchStrategy(space), baseline_(baseline) {}

  void note_asking(const Machine& machine, const Question& question) {
    const Baseline::Asking now{question.event, machine.steps()};
    baseline_.asked.try_emplace(site_key(machine.program().call(question.event)), now).first->second.last = now.first;
  }

  std::optional<std::int64_t> choose(const Machine& machine, const Question& question) override {
    note_asking(machine, question);
    return SearchStrategy::choose(machine, question);
  }

 private:
  Baseline& baseline_;
};

}  // namespace

Baseline run_baseline(const SearchSpace& space, std::uint64_t allowance, const std::function<bool()>& keep_going) {
  Baseline baseline;
  BaselineStrategy driver(space, baseline);
  SearchPath path = driver.start();
  const Trace& trace = space.program.trace();
  // Stopping at a question costs a look at every thread and option, so in a wide trace most are passed in stride.
  const auto stride_after = [&](const Question& question) {
    const std::uint64_t cost = 1 + trace.threads.size() / 8 + cost_of_listing(question);
    return trace.census.calls * cost / std::max<std::uint64_t>(allowance, 1);
  };
  CheckpointKeeper keeper;
  for (std::uint64_t next_call = steps_between_calls; driver.advance(path);) {
    if (driver.steps() >= next_call) {
      next_call = driver.steps() + steps_between_calls;
      baseline.yield.exhaustive = keep_going();
      if (!baseline.yield.exhaustive) break;
    }
    const std::vector<Question> open = searchable_questions(path.machine);
    if (open.empty()) {
      if (!driver.pass_standstill(path)) break;
      continue;
    }
    // Buffering is about to bring a poll or a cancel its recorded outcome, and must not hide a deadlock on the way.
    if (std::ranges::none_of(open, &Question::offers_recorded) && std::ranges::any_of(open, needs_exploring) &&
        driver.pass_deadlock(path).value_or(false))
      continue;
    const Question& question = next_question(open);
    driver.note_asking(path.machine, question);
    if (!driver.is_settled(path, question)) {
      const SymmetricWildcards wildcards = symmetric_wildcards_of(path.machine, question);
      keeper.offer(path, situation_of(path.machine, question, wildcards));
      if (wildcards.count > 1) path.settled.push_back(wildcards);
      driver.settle_if_closed(path, question);
    }
    const Choice move =
        question.offers_recorded()
            ? question.with(*question.recorded)
            : step_towards_recording(path.machine, open, space.library.portable).value_or(question.first_choice());
    const std::uint64_t stride = stride_after(question);
    baseline.listing_steps += (1 + stride) * cost_of_listing(question);
    driver.skip_questions(stride);
    driver.take(path, move);
    for (std::size_t other = 0; stride > 0 && other < std::min<std::size_t>(stride, open.size()); ++other) {
      const Question& also = open[other];
      if (&also != &question && also.offers_recorded()) path.machine.take(also.with(*also.recorded));
    }
  }
  // A failure in another order of threads has ended the run, and is to hide no sure deadlock beside it.
  if (path.machine.fidelity() != Fidelity::exact && !path.machine.finished()) driver.pass_deadlock(path);
  for (Sighting& sighting : driver.take_sightings()) baseline.yield.sightings.add(std::move(sighting));
  baseline.checkpoints = keeper.release();
  baseline.calls = path.machine.steps();
  baseline.yield.steps = driver.steps();
  baseline.yield.schedules = 1;
  for (const Checkpoint& checkpoint : baseline.checkpoints)
    baseline.reached.insert(checkpoint.path.machine.fingerprint());
  return baseline;
}

}  // namespace mpirewind
