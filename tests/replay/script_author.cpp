#include <algorithm>
#include <utility>

#include "models/random.hpp"
#include "tests/replay/script.hpp"

namespace mpirewind::brute_force {
namespace {

constexpr int request_tag = 3;
constexpr int reply_tag = 4;
constexpr int unused_tag = 9;

class Author {
 public:
  Author(std::uint64_t seed, Feature feature, bool wildcards)
      : random_(seed), feature_(feature), wildcards_(wildcards) {
    script_.has_second_thread = feature == Feature::threads || (feature == Feature::all && random_.chance(0.5));
    script_.threads.resize(draw(script_.has_second_thread || feature == Feature::statuses ? 3 : 2, threads_max));
  }

  Script write() {
    tags_ = draw(1, 2);
    mixed_sizes_ = random_.chance(0.15);
    for (int steps = draw(2, feature_ == Feature::none ? 7 : 5); steps > 0; --steps)
      !script_.has_second_thread&& random_.chance(0.12) ? add_collective() : add_message();
    for (std::vector<Statement>& statements : script_.threads) {
      for (std::size_t at = 1; at < statements.size(); ++at) {
        const bool movable = !is_collective(statements[at].op) || !is_collective(statements[at - 1].op);
        if (movable && random_.chance(0.15)) std::swap(statements[at], statements[at - 1]);
      }
      const bool is_second = script_.has_second_thread && &statements == &script_.threads.back();
      if (has(Feature::locks) && !is_second) add_locks(statements);
      if (has(Feature::cancels) && random_.chance(feature_ == Feature::all ? 0.1 : 0.3))
        insert(statements, {{Op::irecv, script_.rank_of(draw_thread()), unused_tag}});
    }
    if (feature_ == Feature::statuses) add_service();
    for (std::vector<Statement>& statements : script_.threads) statements = with_waits(statements);
    return script_;
  }

 private:
  bool has(Feature feature) const { return feature_ == feature || feature_ == Feature::all; }
  int draw(int low, int high) { return static_cast<int>(random_.between(low, high)); }
  int threads() const { return static_cast<int>(script_.threads.size()); }
  int draw_thread() { return draw(0, threads() - 1); }

  // Somewhere from `first` on. Returns the position after them.
  int insert(std::vector<Statement>& statements, const std::vector<Statement>& more, int first = 0) {
    const int position = draw(first, static_cast<int>(statements.size()));
    statements.insert(statements.begin() + position, more.begin(), more.end());
    return position + static_cast<int>(more.size());
  }

  void add_collective() {
    const Statement call{static_cast<Op>(draw(static_cast<int>(Op::barrier), static_cast<int>(Op::reduce))),
                         draw_thread()};
    for (std::vector<Statement>& statements : script_.threads) statements.push_back(call);
  }

  void add_message() {
    const int to = random_.chance(0.5) ? 0 : draw_thread();
    int from = to;
    while (script_.rank_of(from) == script_.rank_of(to)) from = draw_thread();
    const int tag = draw(0, tags_ - 1);
    const int bytes = mixed_sizes_ && random_.chance(0.3) ? 16 : 8;
    const Op send = has(Feature::polls) || has(Feature::batches) ? Op::isend : Op::send;
    script_.threads[from].push_back(
        {std::array{Op::send, send, Op::isend, Op::ssend}[draw(0, 3)], script_.rank_of(to), tag, bytes});
    const bool any_tag = wildcards_ && !has(Feature::cancels) && random_.chance(0.15);
    const Statement receive{
        random_.chance(has(Feature::batches) || has(Feature::cancels) ? 0.6 : 0.35) ? Op::irecv : Op::recv,
        wildcards_ && random_.chance(0.65) ? anyone : script_.rank_of(from), any_tag ? anyone : tag, bytes};
    if (random_.chance(0.08) && script_.threads[to].size() < 6)
      script_.threads[to].push_back({Op::probe, receive.peer, receive.tag});
    script_.threads[to].push_back(receive);
  }

  void add_locks(std::vector<Statement>& statements) {
    for (int target = 0; target < 2; ++target) {
      if (random_.chance(feature_ == Feature::all ? 0.7 : 0.4)) continue;
      int after = insert(statements, {{.op = Op::lock, .peer = target, .exclusive = random_.chance(0.7)}});
      if (random_.chance(0.7)) after = insert(statements, {{Op::put, target}}, after);
      insert(statements, {{Op::unlock, target}}, after);
    }
  }

  // Thread 0 answers whoever asks.
  void add_service() {
    int next = 0;
    for (int client = 1; client < threads(); ++client) {
      next = insert(script_.threads[0],
                    {{.op = Op::recv, .peer = anyone, .tag = request_tag, .in_loop = true},
                     {.op = Op::send, .peer = last_source, .tag = reply_tag, .in_loop = true}},
                    next);
      insert(script_.threads[client], {{Op::send, 0, request_tag}, {Op::recv, 0, reply_tag}});
    }
  }

  // Polls or cancels the request that was started last.
  void disturb(std::vector<Statement>& all, std::vector<int>& open, Op poll) {
    const Statement started = all[open.back()];
    const bool is_spare = started.tag == unused_tag;
    if (has(Feature::cancels) && started.op == Op::irecv && (is_spare || random_.chance(0.15))) {
      all.push_back({Op::cancel, 0, 0, 0, {open.back()}});
    } else if (has(Feature::polls) && tested_ < 0 && random_.chance(feature_ == Feature::all ? 0.3 : 0.6)) {
      all.push_back({poll, 0, 0, 0, {open.back()}});
      // A trace cannot tell a test from a loop of tests, unless a wait for that request alone comes later.
      if (poll == Op::test) tested_ = open.back();
      open.pop_back();
    }
  }

  std::vector<Statement> with_waits(const std::vector<Statement>& statements) {
    std::vector<Statement> all;
    std::vector<int> open;
    const Op poll = random_.chance(0.5) ? Op::test : Op::test_loop;
    const auto wait_for_tested = [&] {
      if (tested_ >= 0) all.push_back({Op::wait, 0, 0, 0, {std::exchange(tested_, -1)}});
    };
    const auto wait_for_all = [&](std::size_t next) {
      wait_for_tested();
      const bool may_pick = has(Feature::batches) || (wildcards_ && feature_ == Feature::none && random_.chance(0.3));
      if (open.size() > 1 && may_pick) {
        all.push_back({has(Feature::batches) ? Op::waitsome : Op::waitany, 0, 0, 0, open});
        if (next < statements.size() && statements[next].op == Op::send) return;
      }
      all.push_back({Op::waitall, 0, 0, 0, std::exchange(open, {})});
    };
    for (std::size_t next = 1; next <= statements.size(); ++next) {
      const Statement& statement = all.emplace_back(statements[next - 1]);
      if (statement.in_loop) continue;
      if (statement.op == Op::isend || statement.op == Op::irecv) {
        open.push_back(static_cast<int>(all.size()) - 1);
        disturb(all, open, poll);
      }
      if (random_.chance(0.3)) wait_for_tested();
      const bool has_room = all.size() + 2 * (statements.size() - next) + 4 < length_max;
      const auto picks = [](const Statement& one) { return one.op == Op::waitany || one.op == Op::waitsome; };
      if (open.empty() || !has_room || std::ranges::any_of(all, picks) ||
          !random_.chance(has(Feature::batches) && open.size() > 1 ? 0.7 : 0.35))
        continue;
      if (random_.chance(has(Feature::batches) ? 0.1 : 0.5)) {
        all.push_back({Op::wait, 0, 0, 0, {open.back()}});
        open.pop_back();
      } else {
        wait_for_all(next);
      }
    }
    wait_for_tested();
    if (!open.empty()) all.push_back({Op::waitall, 0, 0, 0, open});
    return all;
  }

  Random random_;
  Feature feature_;
  bool wildcards_;
  Script script_;
  int tested_ = -1;  // the request that is yet to be waited for after a single test
  int tags_ = 1;
  bool mixed_sizes_ = false;
};

}  // namespace

Script random_script(std::uint64_t seed, Feature feature, bool wildcards) {
  return Author(seed, feature, wildcards).write();
}

}  // namespace mpirewind::brute_force
