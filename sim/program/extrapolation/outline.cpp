#include "sim/program/extrapolation/outline.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "sim/program/extrapolation/passes.hpp"

namespace mpirewind::laws {
namespace {

const Step& first_step(const Stretches& stretches) {
  return *std::ranges::find_if_not(stretches, &Stretch::empty)->steps().front();
}

Handle shared_comm(const Stretches& stretches) {
  std::optional<Handle> shared;
  for (const Stretch& stretch : stretches) {
    for (const Step* step : stretch.steps()) {
      const auto comm = as<Handle>(step->values.number(Field::comm));
      if (raw(comm) < 0) continue;
      if (shared && shared != comm) return Handle::world;
      shared = comm;
    }
  }
  return shared.value_or(Handle::world);
}

// These decide between the readings of a loop, and the others are fitted only for the one that is chosen.
bool is_of_envelope(const Slot& slot) {
  return !slot.is_list && (slot.aspect == Aspect::peer || slot.aspect == Aspect::tag);
}

// What speaks against a reading, the gravest first.
struct Flaws {
  bool says_nothing = false;
  std::size_t unexplained = 0;  // places that would end a record
  std::size_t uneven_loops = 0;

  friend auto operator<=>(const Flaws&, const Flaws&) = default;
};

Flaws flaws_of(const std::vector<Block>& blocks) {
  Flaws flaws{.says_nothing = blocks.size() == 1 && !is_whole(blocks.front().count)};
  for (const Block& block : blocks) {
    bool lacks_law = !is_whole(block.count);
    for (std::size_t slot = 0; slot < block.arguments.size(); ++slot) {
      lacks_law |= is_of_envelope(slots()[slot]) && !is_whole(block.arguments[slot].value);
    }
    const Flaws inside = flaws_of(block.body);
    flaws.unexplained += inside.unexplained + (lacks_law ? 1 : 0);
    flaws.uneven_loops += inside.uneven_loops + (block.is_uneven ? 1 : 0);
  }
  return flaws;
}

bool ranks_differ_in_count(const Stretches& runs, const Passes& passes) {
  std::map<std::int64_t, std::int64_t> counts;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    if (runs[run].empty()) continue;
    if (counts.try_emplace(runs[run].record->recording, passes.counts[run]).first->second != passes.counts[run])
      return true;
  }
  return false;
}

// The laws of the arguments at one call site.
class ArgumentFitter {
 public:
  ArgumentFitter(Fitter& fitter, const Stretches& stretches, Function function) : fitter_(fitter), function_(function) {
    std::set<std::pair<const Step*, std::int64_t>> met;
    for (const Stretch& stretch : stretches) {
      const Step* step = stretch.steps().front();
      calls_.push_back(
          {&step->values, stretch.situation(as<Handle>(step->values.number(Field::comm))), stretch.record->recording});
      if (met.emplace(step, stretch.record->recording).second) distinct_.push_back(calls_.back());
    }
  }

  SlotLaws fit(std::size_t number) {
    const Slot& slot = slots()[number];
    const auto has_it = [&](const Seen& call) { return call.values->has(slot); };
    const auto first = std::ranges::find_if(distinct_, has_it);
    if (first == distinct_.end()) return {};
    const bool varies = std::ranges::any_of(distinct_, [&](const Seen& call) {
      return has_it(call) && (call.values->numbers[number] != first->values->numbers[number] ||
                              call.values->lists[number] != first->values->lists[number]);
    });
    // A list is known by its number at first, so that one that comes again is read once.
    Interner<ListId, List> lists;
    Observations seen;
    for (const Seen& call : varies ? calls_ : distinct_) {
      if (!has_it(call)) continue;
      seen.push_back({situation_for(slot, *call.values, call.situation),
                      slot.is_list ? raw(lists.intern(list_of(call, number, varies))) : call.values->numbers[number],
                      call.recording});
    }
    if (!slot.is_list) return {.value = fitter_.fit(seen, slot.domain), .last_seen = seen.back().value};
    if (lists.size() > 1) drop_what_does_not_matter(seen);
    Observations entries;
    for (Observation& one : seen) {
      const List& list = lists[as<ListId>(one.value)];
      one.value = std::ssize(list);
      for (std::int64_t nth = 0; nth < one.value; ++nth)
        entries.push_back({situation_of_entry(slot, one.situation, {nth, one.value}), list[nth], one.recording});
    }
    return {fitter_.fit(std::move(entries), slot.domain), fitter_.fit(std::move(seen), Domain::number)};
  }

 private:
  struct Seen {
    const CallValues* values = nullptr;
    Situation situation;
    std::int64_t recording = 0;
  };

  // A trace leaves out the members of a communicator that has them all, which is a law only if it always does.
  List list_of(const Seen& call, std::size_t number, bool varies) const {
    List list = call.values->lists[number];
    if (varies && list.empty() && slots()[number].field == Field::members &&
        semantics(function_).action == Action::derive_comm && call.values->number(Field::made) >= 0) {
      list.resize(call.situation.local.size);
      std::iota(list.begin(), list.end(), 0);
    }
    return list;
  }

  Fitter& fitter_;
  Function function_;
  std::vector<Seen> calls_;
  std::vector<Seen> distinct_;
};

class Outliner {
 public:
  Outliner(const Recordings& recordings, Fitter& fitter) : recordings_(recordings), fitter_(fitter) {}

  std::vector<Block> sequence(const Stretches& stretches, std::size_t level) {
    std::vector<Block> blocks;
    for (const Part& part : parts_of(recordings_, stretches, level)) {
      std::ranges::move(part.is_statement ? std::vector{call_site(part.stretches)}
                        : part.is_loop    ? best_loop(part.stretches, level)
                                          : sequence(part.stretches, level + 1),
                        std::back_inserter(blocks));
    }
    return blocks;
  }

  void fit_other_arguments(std::vector<Block>& blocks) {
    for (Block& block : blocks) {
      fit_other_arguments(block.body);
      if (block.calls) fit_arguments(block, false);
      block.calls.reset();
    }
  }

 private:
  using Reading = std::function<std::optional<std::vector<Block>>()>;

  Block counted(const Stretches& stretches, const List& counts, Domain domain) {
    Block block{first_step(stretches).statement, shared_comm(stretches)};
    Observations seen;
    for (std::size_t nth = 0; nth < stretches.size(); ++nth)
      seen.push_back({stretches[nth].situation(block.comm), counts[nth], stretches[nth].record->recording});
    block.count = fitter_.fit(std::move(seen), domain);
    return block;
  }

  Block call_site(const Stretches& stretches) {
    List counts;
    for (const Stretch& stretch : stretches) counts.push_back(stretch.empty() ? 0 : 1);
    Block block = counted(stretches, counts, Domain::label);
    block.arguments.resize(slots().size());
    if (!block.count) return block;
    auto calls = std::make_shared<Stretches>();
    std::ranges::remove_copy_if(stretches, std::back_inserter(*calls), &Stretch::empty);
    block.calls = std::move(calls);
    fit_arguments(block, true);
    return block;
  }

  void fit_arguments(Block& block, bool of_envelope) {
    ArgumentFitter arguments(fitter_, *block.calls, recordings_[block.statement].function);
    for (std::size_t slot = 0; slot < slots().size(); ++slot) {
      if (is_of_envelope(slots()[slot]) == of_envelope) block.arguments[slot] = arguments.fit(slot);
    }
  }

  std::optional<std::vector<Block>> loop(const Stretches& runs, const std::optional<Passes>& passes, std::size_t level,
                                         Domain domain = Domain::repeats) {
    if (!passes) return std::nullopt;
    Block block = counted(runs, passes->counts, domain);
    block.is_uneven = ranks_differ_in_count(runs, *passes);
    if (block.count) block.body = sequence(passes->bodies, level);
    return std::vector{std::move(block)};
  }

  std::optional<std::vector<Block>> written_out(const Stretches& runs, Handle comm) {
    const auto calls = calls_by_neighbour(runs, comm, fitter_.vocabulary());
    if (!calls) return std::nullopt;
    std::vector<Block> blocks;
    for (const Stretches& call : *calls) blocks.push_back(call_site(call));
    return blocks;
  }

  // The first reading without a flaw, or else the one with the least.
  std::vector<Block> best_loop(const Stretches& runs, std::size_t level) {
    const Handle comm = shared_comm(runs);
    const Passes plain = passes_by_statements(recordings_, runs, level, true);
    std::vector<Reading> readings{
        [&] { return loop(runs, plain, level); },
        [&] { return loop(runs, passes_by_repetition(runs, false), level); },
        [&] { return written_out(runs, comm); },
        [&] { return loop(runs, passes_by_distance(runs, comm), level, Domain::depth); },
        [&] { return loop(runs, passes_by_repetition(runs, true), level); },
        [&] {
          const Passes finest = passes_by_statements(recordings_, runs, level, false);
          return loop(runs, finest.counts == plain.counts ? std::nullopt : std::optional(finest), level);
        }};
    // That is a sign of skipped passes, and then the plain reading takes one pass for another.
    if (ranks_differ_in_count(runs, plain)) std::rotate(readings.begin(), readings.begin() + 1, readings.end());
    std::vector<Block> best;
    for (const Reading& reading : readings) {
      std::optional<std::vector<Block>> blocks = reading();
      if (blocks && (best.empty() || flaws_of(*blocks) < flaws_of(best))) best = std::move(*blocks);
      if (!best.empty() && flaws_of(best) == Flaws{}) break;
    }
    return best;
  }

  const Recordings& recordings_;
  Fitter& fitter_;
};

}  // namespace

Situation situation_for(const Slot& slot, const CallValues& values, Situation call) {
  if (slot.field == Field::comm) call.local = call.world;
  if (slot.aspect != Aspect::requests && slot.field != Field::handle && slot.field != Field::done) call.open = -1;
  call.peer = values.peer_for(slot);
  return call;
}

Situation situation_of_entry(const Slot& slot, Situation list, Counter entry) {
  list.counters = entering(list.counters, entry);
  list.peer = slot.field == Field::counts ? entry.at : -1;
  return list;
}

std::vector<Block> outline_of(const Recordings& recordings, Fitter& fitter) {
  Outliner outliner(recordings, fitter);
  std::vector<Block> outline = outliner.sequence(recordings.whole_records(), 0);
  outliner.fit_other_arguments(outline);
  return outline;
}

}  // namespace mpirewind::laws
