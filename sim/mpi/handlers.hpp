// The order in which the branches of an event loop run. MPI may let any poll fail for a while, and any wildcard or any
// form take whatever is there (MPI 4.1, sections 3.7.4 and 3.8.1), so each branch whose message or request has come may
// be the next. The thread then jumps to it.
//
// It owns Freedom::handler. The question's call is the select of the first branch that is left, and its part counts
// the turns. An answer is a branch's number, or stands for a message for which the loop has no branch left.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "sim/mpi/requests.hpp"

namespace mpirewind::mpi {

class Handlers final : public Rules {
 public:
  using Number = EventLoop::Number;

  struct Stray {
    std::uint32_t wanted = 0;  // in the loop's list
    Rank sender = Rank::none;
  };
  static std::optional<Stray> stray_of(std::int64_t answer);
  // The call that succeeds by this choice.
  static EventRef select_of(const Program& program, const Choice& choice);

  static Operation probe_for(const EventLoop::Wanted& wanted, ThreadId thread, const State& state);

  // Before each call of a thread that has event loops: moves it to the next one. False if it has to wait.
  bool steer(ThreadId thread, Requests& requests, State& state);

  // These are for a thread that is selecting.
  const EventLoop& loop_of(ThreadId thread) const { return *threads_.at(thread).loop; }
  // Whether the recording shows how the thread goes on after this answer.
  bool is_regular(ThreadId thread, std::int64_t answer) const;
  // A probe for each envelope that it asks for now, and the requests of each branch that it is ready for.
  std::vector<std::vector<Operation>> alternatives(ThreadId thread, const Requests& requests, const State& state) const;
  // Whether a program that counts its turns would have made a sequel's calls by now.
  bool may_owe_sequel(ThreadId thread) const;

  bool asks(Freedom freedom) const override { return freedom == Freedom::handler; }
  bool may_ask(const Program& program) const override { return !program.event_loops().threads.empty(); }
  void list_questions(std::vector<Question>& open, const State& state) const override;
  bool take(const Choice& choice, State& state) override;
  std::optional<std::int64_t> recorded_answer(const Choice& choice, const State& state) const override;
  std::vector<ProcessId> later_sources(const Question& question, const State& state) const override;
  std::uint64_t fingerprint(const State& state) const override;

 private:
  struct Progress {
    const EventLoop* loop = nullptr;
    Number first_left = 0;
    std::vector<Number> ahead;       // the later branches that have run, in order of number
    std::vector<Number> candidates;  // the branches for requests that are left and may be ready, likewise
    Number sequels = 0;              // that have run
    std::optional<Number> entering;  // the branch whose select the thread is at
    Position stop = 0;               // of the calls that it is making
    std::optional<std::int64_t> answer;

    void add_candidates(Number since);
    void enter(Number branch);
    bool has_run(Number branch) const;
    bool is_ready_for(Number branch) const;
    // The first of these that has not run.
    std::optional<Number> next_of(const Slice<Number>& branches) const;
    bool asks_for(const EventLoop::Wanted& wanted) const;
    std::uint32_t turns() const { return first_left + static_cast<std::uint32_t>(ahead.size()); }
  };

  Question question_of(ThreadId thread) const;
  // With `only`, it may leave out any answer but that.
  std::vector<Option> options_of(ThreadId thread, const State& state, std::optional<std::int64_t> only = {}) const;
  bool select(ThreadId thread, Progress& progress, Requests& requests, State& state);
  void leave_loop(ThreadId thread, std::int64_t answer, State& state) const;

  std::map<ThreadId, Progress> threads_;  // those that are in a loop
};

}  // namespace mpirewind::mpi
