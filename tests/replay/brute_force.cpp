#include "tests/replay/brute_force.hpp"

#include <algorithm>
#include <bit>
#include <unordered_set>
#include <utility>

#include "models/random.hpp"

namespace mpirewind::brute_force {
namespace {

// Each thread has started every statement up to the one that it is at. Two threads of one rank take a step for that.
struct World {
  bool lazy_locks = false;
  std::uint8_t entries = 0;  // by those two
  std::array<std::uint8_t, threads_max> at{};
  std::array<bool, threads_max> entered{};
  Table<std::uint8_t> entry{};  // of their sends and receives, while the order can matter
  Table<bool> matched{};        // or cancelled
  Table<bool> buffered{};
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
  Rules(const Script& script, const World& world) : whole_(script), script_(script.threads), world_(world) {}

  std::vector<Move> moves() {
    for (int thread = 0; thread < threads(); ++thread) {
      for (int position = 0; position < started(thread); ++position) {
        const Op op = script_[thread][position].op;
        if (world_.matched[thread][position]) continue;
        if (receives(op) || (op == Op::probe && position == world_.at[thread])) add_matches(thread, position);
        if (sends(op) && op != Op::ssend && !world_.buffered[thread][position])
          add(true).next.buffered[thread][position] = true;
      }
      if (!has_finished(thread)) has_entered(thread) ? add_returns(thread) : add_entry(thread);
    }
    for (Move& move : moves_) {
      for (int thread = 0; thread < threads(); ++thread)
        move.next.entered[thread] &= move.next.at[thread] == world_.at[thread];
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
  bool has_entered(int thread) const {
    return !whole_.has_second_thread || whole_.rank_of(thread) != 0 || world_.entered[thread];
  }
  int started(int thread) const { return std::min(world_.at[thread] + (has_entered(thread) ? 1 : 0), length(thread)); }
  // For two statements of one rank.
  bool is_earlier(int thread, int position, int other, int its_position) const {
    return thread == other ? position < its_position
                           : world_.entry[thread][position] < world_.entry[other][its_position];
  }
  void add_entry(int thread) {
    World& next = add(false).next;
    next.entered[thread] = true;
    const Op op = script_[thread][world_.at[thread]].op;
    if (sends(op) || receives(op)) next.entry[thread][world_.at[thread]] = ++next.entries;
  }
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

  // The thread and the position of its send.
  std::optional<std::pair<int, int>> oldest_message(int source, int thread, const Statement& receive) const {
    std::optional<std::pair<int, int>> oldest;
    for (int sender = source; sender < threads(); sender += whole_.ranks()) {
      for (int position = 0; position < started(sender); ++position) {
        const Statement& send = script_[sender][position];
        const int to = send.peer == last_source ? world_.destination[sender][position] : send.peer;
        if (sends(send.op) && to == whole_.rank_of(thread) && !world_.matched[sender][position] &&
            fits(receive, source, send) && (!oldest || is_earlier(sender, position, oldest->first, oldest->second)))
          oldest = {sender, position};
      }
    }
    return oldest;
  }

  // A probe comes after every receive that has been posted.
  bool is_spoken_for(int thread, int position, int source, const Statement& send) const {
    for (int other = whole_.rank_of(thread); other < threads(); other += whole_.ranks()) {
      for (int earlier = 0; earlier < started(other); ++earlier) {
        const Statement& rival = script_[other][earlier];
        if (receives(rival.op) && !world_.matched[other][earlier] && fits(rival, source, send) &&
            (script_[thread][position].op == Op::probe || is_earlier(other, earlier, thread, position)))
          return true;
      }
    }
    return false;
  }

  void add_matches(int thread, int position) {
    const Statement& receive = script_[thread][position];
    for (int source = 0; source < whole_.ranks(); ++source) {
      const auto oldest = oldest_message(source, thread, receive);
      if (!oldest) continue;
      const int sender = oldest->first;
      const int message = oldest->second;
      const Statement& send = script_[sender][message];
      if (is_spoken_for(thread, position, source, send)) continue;
      const bool takes = receive.op != Op::probe;
      Move& move = moves_.emplace_back(
          Move{world_, false, takes && send.bytes > receive.bytes, thread, position, {source, send.tag, send.bytes}});
      move.next.matched[thread][position] = true;
      move.next.matched[sender][message] = takes;
      move.next.buffered[sender][message] &= !takes;
      if (receive.in_loop) move.next.destination[thread][position + 1] = static_cast<std::uint8_t>(source);
      move.next.entry[thread][position] = 0;
      if (takes) move.next.entry[sender][message] = 0;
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

  bool is_put_off(int thread, const Statement& lock) const { return world_.lazy_locks && lock.peer != thread; }

  // Its open lock on this target, if it has one, and whether that has been granted.
  std::pair<const Statement*, bool> lock_of(int thread, int target) const {
    std::pair<const Statement*, bool> lock;
    for (int position = 0; position < world_.at[thread]; ++position) {
      const Statement& past = script_[thread][position];
      if (past.peer != target) continue;
      if (past.op == Op::lock) lock = {&past, !is_put_off(thread, past)};
      if (past.op == Op::put) lock.second = true;
      if (past.op == Op::unlock) lock = {};
    }
    return lock;
  }

  bool is_locked_against(const Statement& wanted) const {
    for (int thread = 0; thread < threads(); ++thread) {
      const auto [lock, granted] = lock_of(thread, wanted.peer);
      if (granted && (lock->exclusive || wanted.exclusive)) return true;
    }
    return false;
  }

  void add_picks(int thread, const Statement& call) {
    int done = 0;
    for (const int request : call.requests) done |= (is_done(thread, request) ? 1 : 0) << request;
    for (int some = done; some > 0; some = (some - 1) & done) {
      if (call.op == Op::waitsome || std::has_single_bit(static_cast<unsigned>(some))) add_return(thread, some);
    }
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
      case Op::waitsome: return add_picks(thread, call);
      case Op::test: add_return(thread, all_done ? 1 : 0); return;
      case Op::cancel: add_return(thread, all_done ? 0 : 1).next.matched[thread][call.requests.front()] = true; return;
      case Op::lock: returns = is_put_off(thread, call) || !is_locked_against(call); break;
      case Op::put:
      case Op::unlock:
        returns = lock_of(thread, call.peer).second || !is_locked_against(*lock_of(thread, call.peer).first);
        break;
      case Op::send:
      case Op::ssend:
      case Op::recv:
      case Op::probe: returns = is_done(thread, position); break;
      default: returns = all_done;
    }
    if (returns) ++add(false).next.at[thread];
  }

  const Script& whole_;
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
  std::vector<World> open{World{}};
  if (script.uses(Op::lock)) open.push_back({.lazy_locks = true});
  while (!open.empty()) {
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
        result = {move.result.answer, move.result.tag, move.result.bytes, result.entered_at, result.returned_at};
      }
      for (int thread = 0; thread < threads_max; ++thread) {
        if (move.next.entered[thread] && !world.entered[thread]) results[thread][world.at[thread]].entered_at = step;
        if (move.next.at[thread] == world.at[thread]) continue;
        results[thread][world.at[thread]].returned_at = step;
        if (move.next.at[thread] < length_max) results[thread][move.next.at[thread]].entered_at = step;
      }
      world = move.next;
    }
    if (Rules(script, world).all_finished()) return results;
  }
  return std::nullopt;
}

}  // namespace mpirewind::brute_force
