// Which of the calls between two selects of a row belong to the first one's handler.
#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "sim/program/selects/select_rows.hpp"

namespace mpirewind {
namespace {

bool is_local(const Call& call) {
  const Semantics& meaning = semantics(call.function);
  return call.outcome == Outcome::empty || meaning.action == Action::local || meaning.action == Action::acquire ||
         (meaning.action == Action::release && meaning.frees != Object::request);
}

// A call belongs to a handler if it deals with the select's peer, or with a request of the
// handler's own, or if it follows every select of that kind.
class HandlerFinder {
 public:
  HandlerFinder(const Program& program, Slice<SelectRow> rows) : program_(program) {
    for (const SelectRow& row : rows) {
      for (std::size_t turn = 0; turn + 1 < row.turns.size(); ++turn) learn(row, turn);
    }
    // The last handler of a row runs on into other code, so it is held to the lines that the others have shown.
    for (const bool last : {false, true}) {
      for (SelectRow& row : rows) {
        for (std::size_t turn = last ? row.turns.size() - 1 : 0; turn < row.turns.size() - (last ? 0 : 1); ++turn)
          delimit(row, turn);
      }
    }
  }

  // Where one line gets another sort of thing in each turn, the last one's says nothing.
  bool ends_its_loop(const SelectRow& row) const {
    const SelectRow::Turn& last = row.turns.back();
    if (last.awaits_collective || kinds_.contains(last.kind)) return last.awaits_collective;
    std::set<std::uint64_t> kinds;
    const std::uint64_t last_site = site_of(row, row.turns.size() - 1);
    for (std::size_t turn = 0; turn < row.turns.size(); ++turn) {
      if (site_of(row, turn) != last_site || !kinds.insert(row.turns[turn].kind).second) return true;
    }
    return false;
  }

 private:
  struct Kind {
    std::size_t count = 0;
    std::vector<std::uint64_t> opening;  // the call sites with which all of them go on
  };

  std::uint64_t site_of(const SelectRow& row, std::size_t turn) const {
    return site_key(program_.call({row.thread, row.branches[turn].select}));
  }

  static bool is_in_batch(const SelectRow& row, std::size_t turn) {
    const Position select = row.branches[turn].select;
    return (turn > 0 && row.branches[turn - 1].select == select) ||
           (turn + 1 < row.turns.size() && row.branches[turn + 1].select == select);
  }

  void learn(const SelectRow& row, std::size_t number) {
    const SelectRow::Turn& turn = row.turns[number];
    std::vector<std::uint64_t> sites;
    for (Position at = row.branches[number].select + 1; at < turn.limit && !is_in_batch(row, number); ++at) {
      if (const Call& call = program_.call({row.thread, at}); !is_local(call)) sites.push_back(site_key(call));
    }
    Kind& kind = kinds_[turn.kind];
    if (kind.count++ == 0) kind.opening = sites;
    kind.opening.erase(std::ranges::mismatch(kind.opening, sites).in1, kind.opening.end());
  }

  void delimit(SelectRow& row, std::size_t number) {
    const SelectRow::Turn& turn = row.turns[number];
    EventLoop::Branch& branch = row.branches[number];
    const bool is_last = number + 1 == row.turns.size();
    const bool shares_select = number > 0 && row.branches[number - 1].select == branch.select;
    const Position first = shares_select ? row.branches[number - 1].handler.end : branch.select + 1;
    const auto kind = kinds_.find(turn.kind);
    // One occurrence is no evidence: what followed it may have been due anyway.
    const bool is_known = kind != kinds_.end() && !is_in_batch(row, number) && kind->second.count > 1;
    const std::span<const std::uint64_t> opening = is_known ? kind->second.opening : std::span<const std::uint64_t>();
    branch.handler = {first, first};
    std::size_t nth = 0;
    for (EventRef event{row.thread, first}; event.position < turn.limit; ++event.position) {
      const Call call = program_.call(event);
      if (is_local(call)) continue;
      const std::uint64_t site = site_key(call);
      const bool takes_probed = nth == 0 && branch.wanted && call.send.peer == Rank::none;
      // What a message leads to depends on all that came before, so none alone starts a collective.
      if (branch.wanted && semantics(call.function).pattern != Pattern::none) break;
      const bool is_usual = nth < opening.size() && opening[nth] == site;
      const bool may_belong = !is_last || takes_probed || handler_sites_.contains(site);
      if (!is_usual && !(may_belong && serves(row, branch, event, call))) break;
      handler_sites_.insert(site);
      branch.handler.end = event.position + 1;
      ++nth;
    }
    const bool has_sequel = !is_last && row.branches[number + 1].select != branch.select;
    branch.sequel = {branch.handler.end, has_sequel ? turn.limit : branch.handler.end};
  }

  bool serves(const SelectRow& row, const EventLoop::Branch& branch, EventRef event, const Call& call) const {
    const Rank peer = branch.taken.source;
    if (call.send.peer != Rank::none || call.receive.peer != Rank::none)
      return semantics(call.function).pattern == Pattern::none && (call.send.peer == peer || call.receive.peer == peer);
    const auto is_own = [&](const SelectRow::Touch& touch) {
      const auto was_awaited = [&](const NamedRequest& awaited) { return awaited.handle == touch.request.handle; };
      return touch.request.started.position >= branch.handler.first || touch.made.position == branch.select ||
             (touch.is_persistent && std::ranges::any_of(branch.awaited, was_awaited));
    };
    if (semantics(call.function).action == Action::matched_receive) return true;
    const Slice<SelectRow::Touch> touches = row.touches_in(event.position, event.position + 1);
    return semantics(call.function).pattern == Pattern::none && !touches.empty() &&
           std::ranges::all_of(touches, is_own);
  }

  const Program& program_;
  std::map<std::uint64_t, Kind> kinds_;  // of the selects that were not the last of their rows
  std::set<std::uint64_t> handler_sites_;
};

}  // namespace

void delimit_handlers(const Program& program, Slice<SelectRow> rows) {
  const HandlerFinder handlers(program, rows);
  for (SelectRow& row : rows) row.last_ends_it = handlers.ends_its_loop(row);
}

}  // namespace mpirewind
