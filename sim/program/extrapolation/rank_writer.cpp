#include "sim/program/extrapolation/rank_writer.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "sim/program/extrapolation/balance.hpp"
#include "traces/limits.hpp"
#include "traces/predefined.hpp"

namespace mpirewind::laws {
namespace {

constexpr TraceLimit extrapolated_steps{trace_limits::text_steps.most,
                                        "calls and passes of loops once it is extrapolated"};

// Whether a program could pass this. Tags are C ints. A count that outgrows one is for `check` to report.
bool is_possible(const Slot& slot, std::int64_t value, const Situation& at) {
  if (slot.domain == Domain::rank)
    return (value >= INT32_MIN && value <= raw(Rank::root)) || (value >= 0 && value < at.local.size);
  if (slot.field == Field::requests) return value >= raw(Handle::unknown) && value < at.open;
  if (slot.aspect == Aspect::tag)
    return value >= INT32_MIN && value <= INT32_MAX && (value >= 0 || value <= raw(Tag::any));
  if (slot.aspect == Aspect::size || slot.field == Field::request_slots)
    return value >= 0 &&
           value <= (slot.field == Field::request_slots ? static_cast<std::int64_t>(trace_limits::list_length.most)
                                                        : std::int64_t{1} << 40);
  if (slot.field == Field::comm || slot.field == Field::made || slot.field == Field::handle)
    return value >= raw(Handle::unknown) && value <= static_cast<std::int64_t>(trace_limits::handle.most);
  return true;
}

// What is shared by the ranks of one trace.
struct Ledger {
  Balance balance;
  std::vector<Unforeseen>& unforeseen;
  bool& open_matches;
  std::map<std::tuple<Function, SiteId, Aspect>, std::size_t> numbers;
  std::uint64_t steps = 0;

  void note(const Unforeseen& one, std::optional<ProcessId> process) {
    const auto [entry, added] = numbers.try_emplace({one.function, one.site, one.aspect}, unforeseen.size());
    if (added) unforeseen.push_back(one);
    Loss& loss = unforeseen[entry->second].loss;
    if (loss == Loss::none || one.loss == Loss::hole) loss = one.loss;
    std::vector<ProcessId>& processes = unforeseen[entry->second].processes;
    if (process && (processes.empty() || processes.back() != process)) processes.push_back(*process);
  }
};

// Once the record has ended it walks on without writing, to name the other sites that have no law.
class RankWriter {
 public:
  RankWriter(const Recordings& recordings, Trace& trace, Ledger& ledger, const Situation& start)
      : recordings_(recordings), trace_(trace), ledger_(ledger), start_(start), held_(start.world) {}

  void write(const std::vector<Block>& blocks, const Counters& counters) {
    for (const Block& block : blocks) {
      const Prediction count = predict(block.count, situation(block.comm, counters));
      if (count.lack || count.value < 0) {
        lose(block, block.is_loop() ? Aspect::repeats : Aspect::presence, count.lack.value_or(Lack::impossible),
             Loss::ends_record);
        continue;
      }
      extrapolated_steps.check(ledger_.steps += static_cast<std::uint64_t>(count.value));
      for (std::int64_t pass = 0; pass < count.value; ++pass) {
        if (block.is_loop()) {
          write(block.body, entering(counters, {pass, count.value}));
        } else {
          write_call(block, counters);
        }
      }
    }
  }

 private:
  ProcessId process() const { return as<ProcessId>(start_.world.rank); }
  bool has_ended() const { return trace_[process()].ending.fate == Fate::unknown; }

  Situation situation(Handle comm, const Counters& counters) const {
    return {start_.problem, start_.world, held_.member_of(comm), -1, held_.open_requests(), counters};
  }

  void lose(const Block& block, Aspect aspect, Lack lack, Loss loss) {
    // After the end, the requests and communicators are no longer those that the other laws expect.
    if (has_ended() && lack != Lack::no_law) return;
    const Statement& statement = recordings_[block.statement];
    ledger_.note({statement.function, statement.site, aspect, lack, has_ended() ? Loss::none : loss}, process());
    if (loss == Loss::ends_record) trace_[process()].ending.fate = Fate::unknown;
  }

  static Prediction checked(const LawPtr& law, const Slot& slot, const Situation& at) {
    const Prediction found = predict(law, at);
    return found.lack || is_possible(slot, found.value, at) ? found : Prediction{.lack = Lack::impossible};
  }

  static std::optional<Lack> fill(const SlotLaws& laws, std::size_t number, const Situation& at, CallValues& values) {
    const Slot& slot = slots()[number];
    if (!slot.is_list) {
      const Prediction found = checked(laws.value, slot, at);
      values.numbers[number] = found.lack ? laws.last_seen : found.value;
      return found.lack;
    }
    const Prediction length = predict(laws.length, at);
    if (length.lack) return length.lack;
    if (length.value < 0 || length.value > static_cast<std::int64_t>(trace_limits::list_length.most))
      return Lack::impossible;
    values.lists[number].resize(length.value);
    for (std::int64_t nth = 0; nth < length.value; ++nth) {
      const Prediction found = checked(laws.value, slot, situation_of_entry(slot, at, {nth, length.value}));
      if (found.lack) return found.lack;
      values.lists[number][nth] = found.value;
    }
    return std::nullopt;
  }

  void write_call(const Block& block, const Counters& counters) {
    const Statement& statement = recordings_[block.statement];
    if (makes_intercommunicator(statement.function))
      lose(block, Aspect::communicator, Lack::unsupported, Loss::ends_record);
    CallValues values;
    std::vector<const Slot*> missing;
    Situation call = situation(Handle::world, counters);
    for (std::size_t number = 0; number < slots().size(); ++number) {
      const Slot& slot = slots()[number];
      if (!values.has(slot)) continue;
      const std::optional<Lack> lack = fill(block.arguments[number], number, situation_for(slot, values, call), values);
      if (slot.field == Field::comm) call = situation(as<Handle>(values.numbers[number]), counters);
      if (!lack) continue;
      missing.push_back(&slot);
      if (slot.loss != Loss::none) lose(block, slot.aspect, *lack, slot.loss);
    }
    if (has_ended()) return;
    if (std::ranges::any_of(missing, [](const Slot* slot) { return slot->aspect == Aspect::match; }))
      leave_match_open(block, missing, values);
    if (!are_requests_sound(statement.function, values))
      lose(block, Aspect::requests, Lack::impossible, Loss::ends_record);
    if (has_ended()) return;
    Call written = recordings_.codec().decode(values, held_, trace_);
    for (const Slot* slot : missing) leave_out(*slot, written);
    append(statement, written);
  }

  // Which message a wildcard takes, and which request completes first, is for the search to try.
  void leave_match_open(const Block& block, const std::vector<const Slot*>& missing, CallValues& values) {
    ledger_.open_matches = true;
    values.number(Field::status_source) = raw(Rank::none);
    values.number(Field::status_tag) = raw(Tag::none);
    values.number(Field::status_size) = 0;
    values.list(Field::done_sources).clear();
    if (std::ranges::count(missing, Field::done, &Slot::field) == 0) return;
    const Quantifier quantifier = semantics(recordings_[block.statement].function).quantifier;
    const List& requests = values.list(Field::requests);
    values.list(Field::done).assign(quantifier == Quantifier::any && !requests.empty() ? 1 : 0, 0);
    if (quantifier == Quantifier::some || !values.list(Field::cancelled).empty() ||
        (!values.list(Field::done).empty() && held_.is_persistent(requests.front()))) {
      lose(block, Aspect::match, Lack::no_law, Loss::ends_record);
    }
  }

  bool are_requests_sound(Function function, const CallValues& values) const {
    const std::int64_t listed = std::ssize(values.list(Field::requests));
    const List& done = values.list(Field::done);
    const auto goes_with_done = [&](Field field) { return values.list(field).size() == done.size(); };
    return listed <= values.number(Field::request_slots) &&
           (!names_a_request(semantics(function)) || values.number(Field::handle) < held_.open_requests()) &&
           std::ranges::all_of(done, [&](std::int64_t nth) { return nth >= 0 && nth < listed; }) &&
           (values.list(Field::done_sources).empty() ||
            std::ranges::all_of(std::array{Field::done_sources, Field::done_tags, Field::done_sizes}, goes_with_done));
  }

  // A message of unknown size is empty, and a receive has room for any.
  void leave_out(const Slot& slot, Call& call) {
    if (slot.field == Field::value) call.value = 0;
    if (slot.field == Field::agreed) call.agreed = ListId::none;
    if (slot.aspect != Aspect::size) return;
    Side& side = slot.half == Half::send ? call.send : call.receive;
    const Action action = semantics(call.function).action;
    const bool is_room = slot.half == Half::receive && action != Action::collective && action != Action::window_access;
    side.type = trace_.types.intern(untyped_bytes());
    side.count = is_room ? unknown_room : 0;
    side.counts = trace_.lists.intern(List(trace_.lists[side.counts].size(), 0));
  }

  void append(const Statement& statement, const Call& call) {
    const ThreadId thread = trace_[process()].threads.front();
    clock_ += statement.time_before / statement.calls;
    if (statement.is_retried && call.outcome == Outcome::returned) {
      Call failed = call;
      failed.outcome = Outcome::empty;
      failed.made = Handle::none;
      failed.results = ListId::none;
      failed.status = {};
      trace_.append(thread, {failed, {clock_}});
    }
    const Timing timing{clock_, statement.time_inside / statement.calls};
    trace_.append(thread, {call, timing});
    clock_ = timing.end();
    ledger_.balance.add(call, held_);
    held_.follow(trace_, call);
    ledger_.balance.add_maker(call, held_);
  }

  const Recordings& recordings_;
  Trace& trace_;
  Ledger& ledger_;
  Situation start_;
  HeldHandles held_;
  Duration clock_{};
};

}  // namespace

void write_ranks(const Extrapolation& extrapolation, Scale scale, bool stops_at_first_gap, Extrapolated& result) {
  const Recordings& recordings = extrapolation.recordings();
  Trace& trace = result.trace;
  Ledger ledger{Balance(recordings.has_wildcards()), result.unforeseen, result.open_matches};
  bool are_whole = true;
  for (const Process& process : trace.processes) {
    RankWriter(recordings, trace, ledger,
               {static_cast<std::int64_t>(scale.size), {raw(process.rank), std::ssize(trace.processes)}})
        .write(extrapolation.outline(), {});
    trace.threads[index(process.threads.front())].events.seal();
    are_whole &= process.ending.fate != Fate::unknown;
    if (stops_at_first_gap && !result.unforeseen.empty()) return;
  }
  if (are_whole && recordings.are_balanced()) {
    for (const auto& [function, site] : ledger.balance.odd_calls())
      ledger.note({function, site, Aspect::presence, Lack::unbalanced, Loss::hole}, std::nullopt);
  }
}

}  // namespace mpirewind::laws
