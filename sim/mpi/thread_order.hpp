// The order among the threads of one process. A trace cannot show which of them waited for which, so by default each
// call keeps its recorded place: after the calls that had been entered before it, and after the return of those that
// had returned.
//
// It owns Freedom::overtake, and Freedom::turn for the calls whose order decides who gets which message.
#pragma once

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "sim/mpi/requests.hpp"

namespace mpirewind::mpi {

class ThreadOrder final : public Rules {
 public:
  explicit ThreadOrder(const State& state);

  // Whether its process has other threads. The functions below are only for such a thread.
  bool applies_to(ThreadId thread) const { return !threads_.empty() && threads_[index(thread)].has_siblings; }
  // The recorded time up to which it has come: the start of its next call, or the end of the one that it is in.
  Duration recorded_time(ThreadId thread) const { return threads_[index(thread)].time; }
  bool may_enter(ThreadId thread, State& state);
  // Whether a search is to try overtake() although its siblings can go on. Threads are taken to meet at a
  // collective.
  bool may_overtake(ThreadId thread, const Requests& requests, const State& state) const;
  // For a thread that waits for its turn: whether only the order keeps it back.
  bool could_go(ThreadId thread, const Requests& requests, const State& state) const {
    return asking_.contains(thread) || can_overtake(thread, true, requests, state);
  }
  bool has_open_turn() const { return !asking_.empty(); }

  // The thread has entered or left a call.
  void update(ThreadId thread, const State& state);
  // Wakes the threads of this process whose turn has come.
  void wake_next(ProcessId process, State& state) const;
  // Lets a thread that waits for its turn go ahead of its siblings. False if its call depends on one of theirs.
  bool overtake(ThreadId thread, const Requests& requests, State& state);

  bool asks(Freedom freedom) const override { return freedom == Freedom::turn; }
  bool may_ask(const Program& program) const override { return !program.thread_turns().empty(); }
  void list_questions(std::vector<Question>& open, const State& state) const override;
  bool take(const Choice& choice, State& state) override;
  std::optional<std::int64_t> recorded_answer(const Choice& choice, const State& state) const override;
  std::vector<ProcessId> later_sources(const Question& question, const State& state) const override;
  std::uint64_t fingerprint(const State& state) const override;

 private:
  struct Progress {
    Duration time{};
    bool has_siblings = false;
    bool overtakes = false;
  };

  // The calls of one process that compete.
  struct Queue {
    std::uint32_t entered = 0;
    ThreadId next = ThreadId::none;  // it has been given its turn, and has yet to enter
  };

  Question question_of(ThreadId thread, const State& state) const;
  void give_turn(const Question& question, State& state);
  bool can_overtake(ThreadId thread, bool past_collectives, const Requests& requests, const State& state) const;

  std::map<std::uint32_t, Queue> queues_;
  std::set<ThreadId> asking_;
  // Both are empty if no process has two threads.
  std::vector<Progress> threads_;
  std::vector<std::set<std::pair<Duration, ThreadId>>> going_on_;  // of each process, those that have calls left
};

}  // namespace mpirewind::mpi
