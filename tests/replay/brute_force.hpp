// A second opinion on small programs. It tries every order of every step that MPI allows, and shares no code with the
// machine or the search.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace mpirewind::brute_force {

constexpr int anyone = -1;

enum class Op : std::uint8_t { send, ssend, isend, recv, irecv, probe, wait, waitall, waitany, barrier, bcast, reduce };

struct Statement {
  Op op = Op::send;
  int peer = 0;  // or the root
  int tag = 0;
  int bytes = 8;
  std::vector<int> requests;  // of a wait: the positions of the statements that started them
};

using Script = std::vector<std::vector<Statement>>;

struct Judgement {
  bool can_deadlock = false;
  bool can_truncate = false;
};

Judgement judge(const Script& script);

// Sends and receives that pair up, with some of them made wildcards or nonblocking, and shuffled a little.
Script random_script(std::uint64_t seed);

// The text trace of one run that finishes, if a few random tries find one.
std::optional<std::string> record(const Script& script, std::uint64_t seed);

}  // namespace mpirewind::brute_force
