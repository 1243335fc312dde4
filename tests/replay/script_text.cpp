#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tests/replay/script.hpp"

namespace mpirewind::brute_force {
namespace {

class ThreadWriter {
 public:
  ThreadWriter(const Script& script, int thread, const std::array<Result, length_max>& results, int shift)
      : script_(script), thread_(thread), statements_(script.threads[thread]), results_(results), shift_(shift) {}

  std::string text() {
    std::string text;
    for (int position = 0; position < static_cast<int>(statements_.size()); ++position) {
      const Statement& call = statements_[position];
      const std::string line = head(position) + arguments(position);
      // Some loops of tests fail at first, and some succeed at once.
      if (call.op == Op::test_loop && results_[position].returned_at % 2 == 0) text += line + " -> empty repeats=5\n";
      text += line + outcome(position) + "\n";
    }
    return text;
  }

 private:
  std::string rank_of(int thread) const {
    return thread == anyone ? "any" : std::to_string((thread % script_.ranks() + shift_) % script_.ranks());
  }
  std::string name_of(int request) const { return fmt::format("r{}_{}", thread_, request); }
  static bool is_wild(const Statement& call) { return call.peer == anyone || call.tag == anyone; }

  std::string head(int position) const {
    constexpr std::array functions{"Send",    "Ssend",      "Isend",    "Recv",  "Irecv", "Probe",  "Wait",
                                   "Waitall", "Waitany",    "Waitsome", "Test",  "Test",  "Cancel", "Win_lock",
                                   "Put",     "Win_unlock", "Barrier",  "Bcast", "Reduce"};
    const Statement& call = statements_[position];
    std::string text = fmt::format("{}{}: {} @t{}.c:{}", rank_of(thread_), thread_ == script_.ranks() ? ".1" : "",
                                   functions[static_cast<int>(call.op)], thread_, call.in_loop ? 99 : position + 1);
    if (!script_.has_second_thread) return text;
    const Result& result = results_[position];
    return text + fmt::format(" at={}us took={}us", 10 * result.entered_at + 2,
                              10 * (result.returned_at - result.entered_at) - 1);
  }

  std::string arguments(int position) const {
    const Statement& call = statements_[position];
    std::string text;
    for (const int request : call.requests) text += (text.empty() ? " " : ",") + name_of(request);
    if (!text.empty()) return call.op == Op::cancel ? text : text + " ignore-status";
    if (call.op == Op::barrier) return "";
    if (is_collective(call.op)) return " root=" + rank_of(call.peer);
    if (call.op > Op::probe) return " to=" + rank_of(call.peer) + (call.exclusive ? " exclusive" : "");
    const int peer = call.peer == last_source ? results_[position - 1].answer : call.peer;
    text = fmt::format(" {}={} tag={}", sends(call.op) ? "to" : "from", rank_of(peer),
                       call.tag == anyone ? "any" : std::to_string(call.tag));
    return call.op == Op::probe ? text : text + fmt::format(" bytes={}", call.bytes);
  }

  std::string status(int position) const {
    const Result& met = results_[position];
    return fmt::format(" from={} tag={} bytes={}", rank_of(met.answer), met.tag, met.bytes);
  }

  std::string outcome(int position) {
    const Statement& call = statements_[position];
    const bool worked = results_[position].answer == 1;
    if (call.op == Op::isend || call.op == Op::irecv) return " -> " + name_of(position);
    if (call.op == Op::probe || (call.op == Op::recv && is_wild(call)))
      return (call.in_loop ? " ->" : " ignore-status ->") + status(position);
    if (call.op == Op::test && !worked) return " -> empty";
    if (call.op == Op::cancel && worked) cancelled_.insert(call.requests.front());
    const bool picks = call.op == Op::waitany || call.op == Op::waitsome;
    std::string text;
    for (const int request : call.op == Op::cancel ? std::vector<int>() : call.requests) {
      if ((picks && (results_[position].answer >> request & 1) == 0) || !returned_.insert(request).second) continue;
      const bool wild = statements_[request].op == Op::irecv && is_wild(statements_[request]);
      const std::string fate = cancelled_.contains(request) ? " cancelled" : wild ? status(request) : "";
      if (!fate.empty() || picks) text += " " + name_of(request) + fate;
    }
    return text.empty() ? "" : " ->" + text;
  }

  const Script& script_;
  int thread_;
  const std::vector<Statement>& statements_;
  const std::array<Result, length_max>& results_;
  int shift_;
  std::set<int> returned_;
  std::set<int> cancelled_;
};

}  // namespace

std::string text_of(const Script& script, const Table<Result>& results, int shift) {
  const bool locks = script.uses(Op::lock);
  std::string text = fmt::format("ranks {}\n", script.ranks());
  if (script.has_second_thread) text += "all: Init_thread level=multiple\n";
  if (locks) text += "all: Win_create\n";
  for (int thread = 0; thread < static_cast<int>(script.threads.size()); ++thread)
    text += ThreadWriter(script, thread, results[thread], shift).text();
  if (locks) text += script.has_second_thread ? "all: Win_free at=900ms\n" : "all: Win_free\n";
  return script.has_second_thread ? text + "all: Finalize at=1s\n" : text;
}

}  // namespace mpirewind::brute_force
