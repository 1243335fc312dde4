// Small random MPI programs, and the text traces of their runs.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace mpirewind::brute_force {

constexpr int threads_max = 4;
constexpr int length_max = 24;
constexpr int anyone = -1;
constexpr int last_source = -2;  // as a destination: the sender that the statement before it met

enum class Op : std::uint8_t {
  send,
  ssend,
  isend,
  recv,
  irecv,
  probe,
  wait,
  waitall,
  waitany,
  waitsome,
  test_loop,  // until it succeeds
  test,       // once; a later wait finishes the request if it fails
  cancel,
  lock,
  put,
  unlock,
  barrier,
  bcast,
  reduce,
};

constexpr bool sends(Op op) { return op == Op::send || op == Op::ssend || op == Op::isend; }
constexpr bool receives(Op op) { return op == Op::recv || op == Op::irecv; }
constexpr bool is_collective(Op op) { return op >= Op::barrier; }

struct Statement {
  Op op = Op::send;
  int peer = 0;  // a rank; or the root, or the target of a lock
  int tag = 0;
  int bytes = 8;
  std::vector<int> requests;  // the positions of the statements that started them
  bool exclusive = false;
  bool in_loop = false;  // all such sends of a thread are one line of code, and so are all such receives
};

struct Script {
  std::vector<std::vector<Statement>> threads;
  bool has_second_thread = false;  // the last thread then belongs to rank 0

  int ranks() const { return static_cast<int>(threads.size()) - (has_second_thread ? 1 : 0); }
  bool uses(Op op) const {
    return std::ranges::any_of(threads,
                               [op](const auto& thread) { return std::ranges::count(thread, op, &Statement::op) > 0; });
  }
  int rank_of(int thread) const { return thread % ranks(); }
};

enum class Feature : std::uint8_t { none, statuses, polls, cancels, batches, locks, threads, all };

// Sends and receives that pair up, with some of them made nonblocking or wildcards, and shuffled a little.
Script random_script(std::uint64_t seed, Feature feature = Feature::none, bool wildcards = true);

template <typename Value>
using Table = std::array<std::array<Value, length_max>, threads_max>;

// What became of one statement in one run.
struct Result {
  int answer =
      0;  // the sender that it met, a bit for each request that it returned, or whether its test or cancel worked
  int tag = 0;
  int bytes = 0;
  int entered_at = 0;  // counted in steps of the run
  int returned_at = 0;
};

// With `shift`, the ranks are numbered from there on, and wrap around.
std::string text_of(const Script& script, const Table<Result>& results, int shift = 0);

}  // namespace mpirewind::brute_force
