#include "tests/replay/brute_force.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "models/random.hpp"

namespace mpirewind::brute_force {
namespace {

constexpr int ranks_max = 4;
constexpr int length_max = 16;

template <typename Value>
using Table = std::array<std::array<Value, length_max>, ranks_max>;

// Each rank has started every statement up to the one that it is at.
struct World {
  std::array<std::uint8_t, ranks_max> at{};
  Table<bool> matched{};
  Table<bool> buffered{};
  Table<bool> consumed{};
};

struct Move {
  World next;
  bool optional = false;  // a library need not make it
  bool truncates = false;
  int rank = 0;
  int position = -1;
  int result = 0;  // the sender that the statement met, or the request that it returned
  int tag = 0;
  int bytes = 0;
};

bool sends(Op op) { return op == Op::send || op == Op::ssend || op == Op::isend; }
bool receives(Op op) { return op == Op::recv || op == Op::irecv; }
bool is_collective(Op op) { return op >= Op::barrier; }

class Rules {
 public:
  Rules(const Script& script, const World& world) : script_(script), world_(world) {}

  std::vector<Move> moves() {
    for (int rank = 0; rank < ranks(); ++rank) {
      for (int position = 0; position < started(rank); ++position) {
        const Op op = script_[rank][position].op;
        if (world_.matched[rank][position]) continue;
        if (receives(op) || (op == Op::probe && position == world_.at[rank])) add_matches(rank, position);
        if (sends(op) && op != Op::ssend && !world_.buffered[rank][position])
          add(true).next.buffered[rank][position] = true;
      }
      if (!has_finished(rank)) add_returns(rank);
    }
    return std::move(moves_);
  }

  bool all_finished() const {
    for (int rank = 0; rank < ranks(); ++rank) {
      if (!has_finished(rank)) return false;
    }
    return true;
  }

 private:
  int ranks() const { return static_cast<int>(script_.size()); }
  int length(int rank) const { return static_cast<int>(script_[rank].size()); }
  int started(int rank) const { return std::min(world_.at[rank] + 1, length(rank)); }
  bool has_finished(int rank) const { return world_.at[rank] == length(rank); }
  bool is_done(int rank, int position) const {
    return world_.matched[rank][position] || world_.buffered[rank][position];
  }
  Move& add(bool optional) { return moves_.emplace_back(Move{world_, optional}); }

  static bool fits(const Statement& receive, int sender, const Statement& send) {
    return (receive.peer == anyone || receive.peer == sender) && (receive.tag == anyone || receive.tag == send.tag);
  }

  int oldest_message(int sender, int rank, const Statement& receive) const {
    for (int position = 0; position < started(sender); ++position) {
      const Statement& send = script_[sender][position];
      if (sends(send.op) && send.peer == rank && !world_.matched[sender][position] && fits(receive, sender, send))
        return position;
    }
    return -1;
  }

  void add_matches(int rank, int position) {
    const Statement& receive = script_[rank][position];
    for (int sender = 0; sender < ranks(); ++sender) {
      const int message = oldest_message(sender, rank, receive);
      if (message < 0) continue;
      const Statement& send = script_[sender][message];
      bool spoken_for = false;
      for (int earlier = 0; earlier < position; ++earlier) {
        const Statement& rival = script_[rank][earlier];
        spoken_for |= receives(rival.op) && !world_.matched[rank][earlier] && fits(rival, sender, send);
      }
      if (spoken_for) continue;
      const bool takes = receive.op != Op::probe;
      Move& move = moves_.emplace_back(
          Move{world_, false, takes && send.bytes > receive.bytes, rank, position, sender, send.tag, send.bytes});
      move.next.matched[rank][position] = true;
      move.next.matched[sender][message] = takes;
      move.next.buffered[sender][message] &= !takes;
    }
  }

  int collectives_started(int rank) const {
    return static_cast<int>(std::count_if(script_[rank].begin(), script_[rank].begin() + started(rank),
                                          [](const Statement& one) { return is_collective(one.op); }));
  }

  void add_collective_return(int rank, const Statement& call) {
    const auto is_in = [&](int other) { return collectives_started(other) >= collectives_started(rank); };
    bool all_in = true;
    for (int other = 0; other < ranks(); ++other) all_in &= is_in(other);
    const bool may_leave = (call.op == Op::bcast && is_in(call.peer)) || (call.op == Op::reduce && rank != call.peer);
    if (all_in || may_leave) ++add(!all_in).next.at[rank];
  }

  void add_returns(int rank) {
    const int position = world_.at[rank];
    const Statement& call = script_[rank][position];
    if (is_collective(call.op)) return add_collective_return(rank, call);
    if (call.op == Op::waitany) {
      for (const int request : call.requests) {
        if (world_.consumed[rank][request] || !is_done(rank, request)) continue;
        Move& move = moves_.emplace_back(Move{world_, false, false, rank, position, request});
        move.next.consumed[rank][request] = true;
        ++move.next.at[rank];
      }
      return;
    }
    const bool waits = call.op == Op::wait || call.op == Op::waitall;
    const bool returns = waits ? std::all_of(call.requests.begin(), call.requests.end(),
                                             [&](int request) { return is_done(rank, request); })
                               : call.op == Op::isend || call.op == Op::irecv || is_done(rank, position);
    if (returns) ++add(false).next.at[rank];
  }

  const Script& script_;
  const World& world_;
  std::vector<Move> moves_;
};

std::string key_of(const World& world) {
  std::string key(world.at.begin(), world.at.end());
  for (const Table<bool>* table : {&world.matched, &world.buffered, &world.consumed}) {
    for (const auto& row : *table) {
      unsigned bits = 0;
      for (const bool bit : row) bits = 2 * bits + (bit ? 1 : 0);
      key += {static_cast<char>(bits), static_cast<char>(bits >> 8U)};
    }
  }
  return key;
}

class Author {
 public:
  explicit Author(std::uint64_t seed) : random_(seed), script_(random_.between(2, ranks_max)) {}

  Script write() {
    tags_ = draw(1, 2);
    mixed_sizes_ = random_.chance(0.15);
    for (int messages = draw(2, 7); messages > 0; --messages) random_.chance(0.12) ? add_collective() : add_message();
    for (std::vector<Statement>& statements : script_) {
      for (std::size_t at = 1; at < statements.size(); ++at) {
        const bool movable = !is_collective(statements[at].op) || !is_collective(statements[at - 1].op);
        if (movable && random_.chance(0.15)) std::swap(statements[at], statements[at - 1]);
      }
      statements = with_waits(statements);
    }
    return script_;
  }

 private:
  int draw(int low, int high) { return static_cast<int>(random_.between(low, high)); }
  int draw_rank() { return draw(0, static_cast<int>(script_.size()) - 1); }

  void add_collective() {
    const Statement call{static_cast<Op>(draw(static_cast<int>(Op::barrier), static_cast<int>(Op::reduce))),
                         draw_rank()};
    for (std::vector<Statement>& statements : script_) statements.push_back(call);
  }

  void add_message() {
    const int to = random_.chance(0.5) ? 0 : draw_rank();
    const int from = (to + draw(1, static_cast<int>(script_.size()) - 1)) % static_cast<int>(script_.size());
    const int tag = draw(0, tags_ - 1);
    const int bytes = mixed_sizes_ && random_.chance(0.3) ? 16 : 8;
    script_[from].push_back({std::array{Op::send, Op::send, Op::isend, Op::ssend}[draw(0, 3)], to, tag, bytes});
    Statement receive{random_.chance(0.35) ? Op::irecv : Op::recv, random_.chance(0.65) ? anyone : from,
                      random_.chance(0.15) ? anyone : tag, bytes};
    if (random_.chance(0.08) && script_[to].size() < 6) script_[to].push_back({Op::probe, receive.peer, receive.tag});
    script_[to].push_back(receive);
  }

  std::vector<Statement> with_waits(const std::vector<Statement>& statements) {
    std::vector<Statement> all;
    std::vector<int> open;
    const auto has_room = [&](std::size_t next) { return all.size() + statements.size() - next + 4 < length_max; };
    const auto wait_for_all = [&](std::size_t next) {
      if (open.size() > 1 && random_.chance(0.3) && has_room(next)) {
        all.push_back({Op::waitany, 0, 0, 0, open});
        if (next < statements.size() && statements[next].op == Op::send) return;
      }
      all.push_back({Op::waitall, 0, 0, 0, std::exchange(open, {})});
    };
    for (std::size_t next = 1; next <= statements.size(); ++next) {
      if (statements[next - 1].op == Op::isend || statements[next - 1].op == Op::irecv)
        open.push_back(static_cast<int>(all.size()));
      all.push_back(statements[next - 1]);
      const bool picked =
          std::any_of(all.begin(), all.end(), [](const Statement& one) { return one.op == Op::waitany; });
      if (open.empty() || !has_room(next) || picked || !random_.chance(0.35)) continue;
      if (random_.chance(0.5)) {
        all.push_back({Op::wait, 0, 0, 0, {open.back()}});
        open.pop_back();
      } else {
        wait_for_all(next);
      }
    }
    if (!open.empty()) all.push_back({Op::waitall, 0, 0, 0, open});
    return all;
  }

  Random random_;
  Script script_;
  int tags_ = 1;
  bool mixed_sizes_ = false;
};

std::string number_or_any(int value) { return value == anyone ? "any" : std::to_string(value); }

std::string text_of_wait(const std::vector<Statement>& statements, int position,
                         const std::array<Move, length_max>& met, std::vector<int>& returned) {
  const Statement& call = statements[position];
  std::string names;
  std::string results;
  for (const int request : call.requests) {
    names += fmt::format("{}r{}", names.empty() ? " " : ",", request);
    const bool is_new = std::find(returned.begin(), returned.end(), request) == returned.end();
    if (!is_new || (call.op == Op::waitany && request != met[position].result)) continue;
    returned.push_back(request);
    const Statement& started = statements[request];
    const bool wild = started.op == Op::irecv && (started.peer == anyone || started.tag == anyone);
    if (wild || call.op == Op::waitany) results += fmt::format(" r{}", request);
    if (wild)
      results += fmt::format(" from={} tag={} bytes={}", met[request].result, met[request].tag, met[request].bytes);
  }
  return names + " ignore-status" + (results.empty() ? "" : " ->" + results);
}

std::string text_of(const Script& script, const Table<Move>& met) {
  constexpr std::array functions{"Send", "Ssend",   "Isend",   "Recv",    "Irecv", "Probe",
                                 "Wait", "Waitall", "Waitany", "Barrier", "Bcast", "Reduce"};
  std::string text = fmt::format("ranks {}\n", script.size());
  for (std::size_t rank = 0; rank < script.size(); ++rank) {
    std::vector<int> returned;
    for (int position = 0; position < static_cast<int>(script[rank].size()); ++position) {
      const Statement& call = script[rank][position];
      const Move& move = met[rank][position];
      text += fmt::format("{}: {} @r{}.c:{}", rank, functions[static_cast<int>(call.op)], rank, position + 1);
      if (!call.requests.empty()) text += text_of_wait(script[rank], position, met[rank], returned);
      if (call.op == Op::bcast || call.op == Op::reduce) text += fmt::format(" root={}", call.peer);
      if (call.op <= Op::probe)
        text += fmt::format(" {}={} tag={}", sends(call.op) ? "to" : "from", number_or_any(call.peer),
                            number_or_any(call.tag));
      if (call.op < Op::probe) text += fmt::format(" bytes={}", call.bytes);
      if (call.op == Op::isend || call.op == Op::irecv) text += fmt::format(" -> r{}", position);
      if (call.op == Op::probe || (call.op == Op::recv && (call.peer == anyone || call.tag == anyone)))
        text += fmt::format(" ignore-status -> from={} tag={} bytes={}", move.result, move.tag, move.bytes);
      text += "\n";
    }
  }
  return text;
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

Script random_script(std::uint64_t seed) { return Author(seed).write(); }

std::optional<std::string> record(const Script& script, std::uint64_t seed) {
  Random random(seed);
  for (int attempt = 0; attempt < 8; ++attempt) {
    World world;
    Table<Move> met{};
    for (std::vector<Move> moves; !(moves = Rules(script, world).moves()).empty();) {
      const Move& move = moves[random.between(0, moves.size() - 1)];
      if (move.truncates) break;
      if (move.position >= 0) met[move.rank][move.position] = move;
      world = move.next;
    }
    if (Rules(script, world).all_finished()) return text_of(script, met);
  }
  return std::nullopt;
}

}  // namespace mpirewind::brute_force
