#include "tests/replay/brute_force.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "models/random.hpp"

namespace mpirewind::brute_force {
namespace {

// Each thread has started every statement up to the one that it is at.
struct World {
  std::array<std::uint8_t, threads_max> at{};
  Table<bool> matched{};  // or cancelled
  Table<bool> buffered{};
  Table<bool> consumed{};
  Table<std::uint8_t> destination{};  // of a send to the last source
};

struct Move {
  World next;
  bool optional = false;  // a library need not make it
  bool truncates = false;
  int thread = 0;
  int position = -1;
  Result result;
};

class Rules {
 public:
  Rules(const Script& script, const World& world) : script_(script.threads), world_(world) {}

  std::vector<Move> moves() {
    for (int thread = 0; thread < threads(); ++thread) {
      for (int position = 0; position < started(thread); ++position) {
        const Op op = script_[thread][position].op;
        if (world_.matched[thread][position]) continue;
        if (receives(op) || (op == Op::probe && position == world_.at[thread])) add_matches(thread, position);
        if (sends(op) && op != Op::ssend && !world_.buffered[thread][position])
          add(true).next.buffered[thread][position] = true;
      }
      if (!has_finished(thread)) add_returns(thread);
    }
    return std::move(moves_);
  }

  bool all_finished() const {
    for (int thread = 0; thread < threads(); ++thread) {
      if (!has_finished(thread)) return false;
    }
    return true;
  }

 private:
  int threads() const { return static_cast<int>(script_.size()); }
  int length(int thread) const { return static_cast<int>(script_[thread].size()); }
  int started(int thread) const { return std::min(world_.at[thread] + 1, length(thread)); }
  bool has_finished(int thread) const { return world_.at[thread] == length(thread); }
  bool is_done(int thread, int position) const {
    return world_.matched[thread][position] || world_.buffered[thread][position];
  }
  Move& add(bool optional) { return moves_.emplace_back(Move{world_, optional}); }
  Move& add_return(int thread, int answer) {
    Move& move = moves_.emplace_back(Move{world_, false, false, thread, world_.at[thread], {answer}});
    ++move.next.at[thread];
    return move;
  }

  static bool fits(const Statement& receive, int sender, const Statement& send) {
    return (receive.peer == anyone || receive.peer == sender) && (receive.tag == anyone || receive.tag == send.tag);
  }

  int oldest_message(int sender, int thread, const Statement& receive) const {
    for (int position = 0; position < started(sender); ++position) {
      const Statement& send = script_[sender][position];
      const int to = send.peer == last_source ? world_.destination[sender][position] : send.peer;
      if (sends(send.op) && to == thread && !world_.matched[sender][position] && fits(receive, sender, send))
        return position;
    }
    return -1;
  }

  void add_matches(int thread, int position) {
    const Statement& receive = script_[thread][position];
    for (int sender = 0; sender < threads(); ++sender) {
      const int message = oldest_message(sender, thread, receive);
      if (message < 0) continue;
      const Statement& send = script_[sender][message];
      bool spoken_for = false;
      for (int earlier = 0; earlier < position; ++earlier) {
        const Statement& rival = script_[thread][earlier];
        spoken_for |= receives(rival.op) && !world_.matched[thread][earlier] && fits(rival, sender, send);
      }
      if (spoken_for) continue;
      const bool takes = receive.op != Op::probe;
      Move& move = moves_.emplace_back(
          Move{world_, false, takes && send.bytes > receive.bytes, thread, position, {sender, send.tag, send.bytes}});
      move.next.matched[thread][position] = true;
      move.next.matched[sender][message] = takes;
      move.next.buffered[sender][message] &= !takes;
      if (receive.in_loop) move.next.destination[thread][position + 1] = static_cast<std::uint8_t>(sender);
    }
  }

  int collectives_started(int thread) const {
    return static_cast<int>(std::count_if(script_[thread].begin(), script_[thread].begin() + started(thread),
                                          [](const Statement& one) { return is_collective(one.op); }));
  }

  void add_collective_return(int thread, const Statement& call) {
    const auto is_in = [&](int other) { return collectives_started(other) >= collectives_started(thread); };
    bool all_in = true;
    for (int other = 0; other < threads(); ++other) all_in &= is_in(other);
    const bool may_leave = (call.op == Op::bcast && is_in(call.peer)) || (call.op == Op::reduce && thread != call.peer);
    if (all_in || may_leave) ++add(!all_in).next.at[thread];
  }

  bool is_locked_against(const Statement& wanted) const {
    for (int thread = 0; thread < threads(); ++thread) {
      bool in_the_way = false;
      for (int position = 0; position < world_.at[thread]; ++position) {
        const Statement& past = script_[thread][position];
        if ((past.op == Op::lock || past.op == Op::unlock) && past.peer == wanted.peer)
          in_the_way = past.op == Op::lock && (past.exclusive || wanted.exclusive);
      }
      if (in_the_way) return true;
    }
    return false;
  }

  void add_returns(int thread) {
    const int position = world_.at[thread];
    const Statement& call = script_[thread][position];
    const bool all_done = std::ranges::all_of(call.requests, [&](int request) { return is_done(thread, request); });
    bool returns = true;
    switch (call.op) {
      case Op::barrier:
      case Op::bcast:
      case Op::reduce: return add_collective_return(thread, call);
      case Op::waitany:
        for (const int request : call.requests) {
          if (!world_.consumed[thread][request] && is_done(thread, request))
            add_return(thread, request).next.consumed[thread][request] = true;
        }
        return;
      case Op::test: add_return(thread, all_done ? 1 : 0); return;
      case Op::cancel: add_return(thread, all_done ? 0 : 1).next.matched[thread][call.requests.front()] = true; return;
      case Op::lock: returns = !is_locked_against(call); break;
      case Op::send:
      case Op::ssend:
      case Op::recv:
      case Op::probe: returns = is_done(thread, position); break;
      default: returns = all_done;
    }
    if (returns) ++add(false).next.at[thread];
  }

  const std::vector<std::vector<Statement>>& script_;
  const World& world_;
  std::vector<Move> moves_;
};

std::string key_of(const World& world) {
  return {reinterpret_cast<const char*>(&world), sizeof world};  // NOLINT(*-reinterpret-cast): it is all bytes
}

}  // namespace

Judgement judge(const Script& script) {
  Judgement judgement;
  std::unordered_set<std::string> seen;
  for (std::vector<World> open{World{}}; !open.empty();) {
    const World world = open.back();
    open.pop_back();
    Rules rules(script, world);
    bool must_move = false;
    for (const Move& move : rules.moves()) {
      must_move |= !move.optional;
      judgement.can_truncate |= move.truncates;
      if (!move.truncates && seen.insert(key_of(move.next)).second) open.push_back(move.next);
    }
    judgement.can_deadlock |= !must_move && !rules.all_finished();
  }
  return judgement;
}

std::optional<Table<Result>> random_run(const Script& script, std::uint64_t seed) {
  Random random(seed);
  for (int attempt = 0; attempt < 8; ++attempt) {
    World world;
    Table<Result> results{};
    int step = 0;
    for (std::vector<Move> moves; !(moves = Rules(script, world).moves()).empty();) {
      const Move& move = moves[random.between(0, moves.size() - 1)];
      if (move.truncates) break;
      ++step;
      if (move.position >= 0) {
        Result& result = results[move.thread][move.position];
        result = {move.result.answer, move.result.tag, move.result.bytes, result.returned_at};
      }
      for (int thread = 0; thread < threads_max; ++thread) {
        if (move.next.at[thread] != world.at[thread]) results[thread][world.at[thread]].returned_at = step;
      }
      world = move.next;
    }
    if (Rules(script, world).all_finished()) return results;
  }
  return std::nullopt;
}

}  // namespace mpirewind::brute_force
