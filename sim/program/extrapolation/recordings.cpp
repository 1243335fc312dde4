#include "sim/program/extrapolation/recordings.hpp"

#include <algorithm>

#include "sim/program/extrapolation/balance.hpp"
#include "traces/describe.hpp"
#include "traces/requests.hpp"

namespace mpirewind::laws {
namespace {

// How often a poll fails is chance, so a loop around a single one is taken for the attempt that ends it.
bool is_retried_by(const Call& poll, const Call& next) {
  return poll.outcome == Outcome::empty && semantics(poll.function).form == Form::poll &&
         next.outcome == Outcome::returned && poll.function == next.function && poll.site == next.site &&
         poll.comm == next.comm && poll.items == next.items && poll.receive == next.receive;
}

}  // namespace

Situation Stretch::situation(Handle comm) const {
  Situation at{record->problem, record->world, record->world, -1, record->open_requests[begin], counters};
  if (const auto places = record->places.find(comm); places != record->places.end()) {
    if (const auto later = places->second.upper_bound(begin); later != places->second.begin())
      at.local = std::prev(later)->second;
  }
  return at;
}

class Recordings::Reader {
 public:
  Reader(Recordings& all, const Trace& trace) : all_(all), trace_(trace), balance_(all.wildcards_) {}

  bool is_balanced() const { return balance_.odd_calls().empty(); }

  void read(const Sequence& events, Record& record) {
    HeldHandles held(record.world);
    record.places[Handle::self][0] = held.member_of(Handle::self);
    Duration clock{};
    for (Position position = 0; position < events.size(); ++position) {
      Call call = events.call(position);
      const Timing timing = events.timing(position);
      const Duration before = timing.start - std::exchange(clock, timing.end());
      call.usage = call.conflicts = call.displacements = ListId::none;
      call.displacement = no_displacement;
      const Step& step = step_of(call, held);
      Statement& statement = all_.statements_[index(step.statement)];
      if (statement.recording != record.recording) {
        statement.recording = record.recording;
        statement.calls = 0;
        statement.time_before = statement.time_inside = {};
      }
      statement.time_before += position == 0 ? Duration{} : std::max(before, Duration{});
      statement.time_inside += timing.duration;
      if (position + 1 < events.size() && is_retried_by(call, events.call(position + 1))) {
        statement.is_retried = true;
        continue;
      }
      ++statement.calls;
      record.steps.push_back(&step);
      record.open_requests.push_back(static_cast<std::int32_t>(held.open_requests()));
      balance_.add(call, held);
      held.follow(trace_, call);
      balance_.add_maker(call, held);
      if (const Object made = semantics(call.function).makes;
          made == Object::communicator || made == Object::window || made == Object::file) {
        if (raw(call.made) >= 0) record.places[call.made][record.steps.size()] = held.member_of(call.made);
      }
    }
    record.open_requests.push_back(static_cast<std::int32_t>(held.open_requests()));
  }

 private:
  const Step& step_of(const Call& call, const HeldHandles& held) {
    List places{held.place_of(call.handle)};
    if (lists_requests(semantics(call.function).action)) {
      for (const std::int64_t request : trace_.lists[call.items]) places.push_back(held.place_of(as<Handle>(request)));
    }
    std::string key(reinterpret_cast<const char*>(&call), sizeof call);
    key.append(reinterpret_cast<const char*>(places.data()), places.size() * sizeof places.front());
    const Step*& step = known_[key];
    if (step != nullptr) return *step;
    const auto [entry, added] = statements_.try_emplace({call.function, call.site});
    if (added) entry->second = all_.statement_of(call.function, trace_.sites[call.site]);
    step = &all_.steps_.emplace_back(
        Step{entry->second, all_.codec_.encode(trace_, call, all_[entry->second].site, held, all_.tables_)});
    return *step;
  }

  Recordings& all_;
  const Trace& trace_;
  Balance balance_;
  std::unordered_map<std::string, const Step*> known_;
  std::map<std::pair<Function, SiteId>, StatementId> statements_;
};

StatementId Recordings::statement_of(Function function, const Stack& stack) {
  std::vector<std::string> places;
  for (const Frame& frame : stack) places.push_back(place_of(frame));
  const auto [site, added] = sites_.try_emplace(std::move(places));
  if (added) site->second = tables_.sites.intern(stack);
  const StatementId id = identities_.of({.function = function, .site = site->second});
  if (index(id) < statements_.size()) return id;
  Statement& statement = statements_.emplace_back(Statement{function, site->second});
  for (const Nesting& level : identities_.path_of(id)) {
    const auto [symbol, is_new] = symbols_.try_emplace(level, as<Symbol>(symbol_count_));
    symbol_count_ += is_new ? 1 : 0;
    statement.path.push_back(symbol->second);
  }
  if (statement.path.empty()) statement.path.emplace_back();
  statement.path.back() = as<Symbol>(symbol_count_++);
  return id;
}

void Recordings::add_sources(const Trace& trace) {
  for (const SourceFile& file : trace.sources) {
    if (std::ranges::count(tables_.sources, file.path, &SourceFile::path) == 0) tables_.sources.push_back(file);
  }
}

std::set<StatementId> Recordings::add(const Trace& trace, std::int64_t problem) {
  Reader reader(*this, trace);
  for (const Process& process : trace.processes) {
    reader.read(trace[process.threads.front()].events,
                records_.emplace_back(Record{count_, problem, {raw(process.rank), std::ssize(trace.processes)}}));
  }
  are_balanced_ &= reader.is_balanced();
  std::set<StatementId> own;
  for (std::size_t statement = 0; statement < statements_.size(); ++statement) {
    if (statements_[statement].recording == count_) own.insert(as<StatementId>(statement));
  }
  ++count_;
  return own;
}

Stretches Recordings::whole_records() const {
  Stretches whole;
  for (const Record& record : records_) whole.push_back({&record, 0, record.steps.size()});
  return whole;
}

}  // namespace mpirewind::laws
