// MPI_Startall starts its requests in any order (MPI 3.1, section 3.9). That matters only among rivals, which compete
// for the same receives or messages, so those are started last and one at a time.
//
// It owns Freedom::start.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "sim/mpi/rules.hpp"

namespace mpirewind::mpi {

class StartOrder final : public Rules {
 public:
  struct Start {
    std::uint32_t part = 0;  // in the call's list
    std::uint16_t turn = 0;  // see Operation
  };

  // Enters an MPI_Start or MPI_Startall.
  void begin(EventRef event, const Program& program);
  // Whether this item of the thread's call is to be started only when next() says so.
  bool holds_back(ThreadId thread, std::uint32_t part) const;
  bool has_unstarted(ThreadId thread) const { return !calls_.empty() && calls_.contains(thread); }
  // For a thread that has unstarted requests. Nothing while the driver leaves open which is next.
  std::optional<Start> next(ThreadId thread, State& state);

  bool asks(Freedom freedom) const override { return freedom == Freedom::start; }
  bool may_ask(const Program& program) const override { return !program.orders().starts.empty(); }
  void list_questions(std::vector<Question>& open, const State& state) const override;
  bool take(const Choice& choice, State& state) override;
  // The order of the list.
  std::optional<std::int64_t> recorded_answer(const Choice& /*choice*/, const State& /*state*/) const override {
    return 0;
  }

 private:
  struct Unstarted {
    std::vector<Rivals> groups;  // the last goes first
    std::optional<std::int64_t> picked;
  };

  Question question_of(ThreadId thread, const State& state) const;

  std::map<ThreadId, Unstarted> calls_;
};

}  // namespace mpirewind::mpi
