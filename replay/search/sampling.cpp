#include "replay/search/sampling.hpp"

#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "models/random.hpp"
#include "sim/program/hash.hpp"

namespace mpirewind {
namespace {

constexpr std::uint64_t depth_max = 3;
constexpr std::uint64_t sorts_of_run = 2 * depth_max;

class PriorityStrategy final : public SearchStrategy {
 public:
  PriorityStrategy(const SearchSpace& space, std::uint64_t calls, std::uint64_t seed, std::uint64_t number)
      : SearchStrategy(space), buffers_(number % 2 == 1 && space.library.portable) {
    Random random(hash_of(seed, number));
    priorities_.resize(space.program.trace().threads.size());
    for (std::uint64_t& priority : priorities_) priority = random.between(depth_max, UINT64_MAX);
    for (std::uint64_t low = 0; low < number / 2 % depth_max; ++low) drops_[random.between(1, calls)] = low;
  }

  bool admit(Machine& machine, EventRef event) override {
    std::uint64_t& priority = priorities_[index(event.thread)];
    if (event.thread != running_) {
      held_.emplace(priority, event.thread);
      return false;
    }
    running_ = ThreadId::none;
    if (const auto drop = drops_.find(++calls_); drop != drops_.end()) priority = drop->second;
    return SearchStrategy::admit(machine, event);
  }

  std::optional<std::int64_t> insist(const Machine& /*machine*/, const Question& /*question*/) override {
    return std::nullopt;
  }

  std::optional<std::int64_t> choose(const Machine& /*machine*/, const Question& question) override {
    if (question.was_cancelled()) return std::nullopt;
    Choice choice = question.first_choice();
    // A message for which an event loop has no branch is the last option, and is not to be passed over.
    if (question.freedom == Freedom::handler && mpi::Handlers::stray_of(question.options.back().answer))
      choice.answer = question.options.back().answer;
    note_choice(advancing(), choice, question.recorded);
    return choice.answer;
  }

  bool unstick(Machine& machine) override {
    if (machine.fidelity() == Fidelity::guessed) return false;
    bool moved = SearchStrategy::unstick(machine);
    for (const ThreadId thread : machine.take_touched()) {
      for (const Choice& choice : buffers_ ? machine.relaxations(thread) : std::vector<Choice>()) {
        if (!machine.take(choice)) continue;
        note_choice(advancing(), choice, std::nullopt);
        moved = true;
      }
    }
    if (moved || held_.empty()) return moved;
    running_ = held_.extract(std::prev(held_.end())).value().second;
    machine.resume(running_);
    return true;
  }

 private:
  bool buffers_;
  std::vector<std::uint64_t> priorities_;         // by thread
  std::map<std::uint64_t, std::uint64_t> drops_;  // to which priority, by the number of the call
  std::set<std::pair<std::uint64_t, ThreadId>> held_;
  ThreadId running_ = ThreadId::none;
  std::uint64_t calls_ = 0;
};

}  // namespace

SearchYield sample_run(Worker& worker, std::uint64_t calls, std::uint64_t seed, std::uint64_t number) {
  PriorityStrategy driver(worker.space(), calls, seed, number);
  SearchPath path = driver.start();
  while (driver.advance(path)) {
    const std::vector<Question> open = searchable_questions(path.machine);
    if (!open.empty()) {
      driver.take(path, open.front().first_choice());
    } else if (!driver.pass_standstill(path)) {
      break;
    }
  }
  SearchYield yield{.schedules = 1, .steps = driver.steps()};
  for (Sighting& sighting : driver.take_sightings()) yield.sightings.add(std::move(sighting));
  return yield;
}

std::vector<double> miss_chances(std::uint64_t runs, std::size_t threads, std::uint64_t calls) {
  const std::uint64_t fitting_runs = runs / sorts_of_run;
  std::vector<double> chances;
  for (double hit = 1 / static_cast<double>(threads); chances.size() < depth_max; hit /= static_cast<double>(calls))
    chances.push_back(std::pow(1 - hit, static_cast<double>(fitting_runs)));
  return chances;
}

}  // namespace mpirewind
