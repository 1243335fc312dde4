#include "traces/log/events.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "traces/log/era.hpp"

namespace mpirewind {
namespace {

constexpr Duration attempt_time_max = std::chrono::seconds(1);

class EventReader : public RecordVisitor {
 public:
  EventReader(Log& log, Duration origin, CallTable& calls, const EventSink& sink)
      : log_(log), origin_(origin), calls_(calls), sink_(sink), takes_kept_(log.wrapped) {}

  void read_era(const Era& era) {
    calls_.begin_era();
    dictionary_.clear();
    visit_records(era, *this);
    release_kept();
  }

  void read_slots() {
    for (const ThreadSlot& slot : log_.header.slots) {
      if (slot.attempts == 0 && slot.call == 0) continue;
      ThreadRecord& thread = threads_[slot.thread];
      if (!thread.polls.empty() && slot.attempts > 0) extend_run(thread, slot);
      if (slot.call != 0) add_unfinished(thread, slot);
    }
  }

  const LogStart& start() const { return start_; }

  void end_all_runs() {
    for (auto& [number, thread] : threads_) end_run(number, thread);
  }

 private:
  struct Entry {
    LoggedCall logged;
    bool defined = false;
    std::optional<Call> call;  // converted when first needed
  };

  struct ThreadRecord {
    std::vector<Event> polls;  // its present run
    Duration run_end{};
    bool worked = false;
    Ticks last_start = UINT64_MAX;
    Duration last_end{};
  };

  void module(const LoggedModule& module) override { calls_.add(module); }
  void site(const LoggedSite& site) override { calls_.add(site); }
  void answers(const LoggedSettings& answers) override { log_.answers = answers; }
  void injection(const LoggedInjection& injection) override { log_.injections.push_back(injection); }
  void type(std::uint64_t number, const LoggedType& type) override { calls_.add(number, type); }

  void definition(std::size_t number, const LoggedCall& call) override {
    if (number >= dictionary_.size()) dictionary_.resize(number + 1);
    Entry& entry = dictionary_[number];
    entry.logged = call;
    entry.defined = true;
    entry.call.reset();
  }

  void kept(Ticks start, const LoggedCall& call) override {
    if (takes_kept_) kept_.emplace_back(call.fixed.thread, Event{calls_.call_of(call), {time_of(start)}});
  }

  void traffic(Handle comm, const Traffic& traffic) override {
    if (takes_kept_) start_.traffic[comm] = traffic;
  }

  void totals(Ticks now, const std::vector<std::uint64_t>& polls, const std::vector<LoggedPasses>& /*all*/) override {
    if (!takes_kept_) return;
    for (const std::uint64_t number : polls) event(number, true, now, now);
    release_kept();
  }

  void event(std::size_t number, bool failed, Ticks start, Ticks end) override {
    release_kept();
    const Entry& entry = look_up(number);
    const std::uint32_t owner = entry.logged.fixed.thread;
    ThreadRecord& thread = threads_[owner];
    thread.last_start = start;
    Event event{*entry.call, {time_of(start)}};
    if (start_.first_call == Duration{}) start_.first_call = time_of(end);
    if (failed) {
      event.call.outcome = Outcome::empty;
      thread.polls.push_back(event);
      thread.run_end = time_of(end);
    } else {
      end_run(owner, thread);
      emit(owner, thread, event, time_of(end));
    }
  }

  void tally(std::uint64_t thread, std::uint64_t position, std::uint64_t failures) override {
    std::vector<Event>& polls = threads_[thread].polls;
    if (position >= polls.size() || failures == 0) throw Undecodable();
    polls[position].timing.repeats = failures;
  }

  void run_end(std::uint64_t number, Ticks end, bool worked, const std::vector<std::uint64_t>& failures) override {
    for (std::size_t position = 0; position < failures.size(); ++position) tally(number, position, failures[position]);
    ThreadRecord& thread = threads_[number];
    thread.run_end = time_of(end);
    thread.worked = worked;
    end_run(number, thread);
  }

  Duration time_of(Ticks since_origin) const {
    return origin_ + log_.head.elapsed(log_.head.identity.origin + since_origin);
  }

  const Entry& look_up(std::size_t number) {
    if (number >= dictionary_.size() || !dictionary_[number].defined) throw Undecodable();
    Entry& entry = dictionary_[number];
    if (!entry.call) entry.call = calls_.call_of(entry.logged);
    return entry;
  }

  // A call that a callback makes is listed before the one that it is inside, which therefore seems to start later.
  void emit(std::uint32_t number, ThreadRecord& thread, Event& event, Duration end) {
    event.timing.start = std::max(event.timing.start, thread.last_end);
    thread.last_end = std::max(end, event.timing.start);
    event.timing.duration = thread.last_end - event.timing.start;
    sink_(number, event);
  }

  void release_kept() {
    if (!std::exchange(takes_kept_, false)) return;
    std::ranges::stable_sort(kept_, {}, [](const auto& kept) { return kept.second.timing.start; });
    for (auto& [number, event] : kept_) emit(number, threads_[number], event, event.timing.start);
  }

  void end_run(std::uint32_t number, ThreadRecord& thread) {
    for (Event& poll : thread.polls) {
      poll.timing.worked = thread.worked;
      emit(number, thread, poll, &poll == &thread.polls.back() ? thread.run_end : poll.timing.start);
    }
    thread.polls.clear();
    thread.worked = false;
  }

  // The slot counts all attempts of a run that never ended. Those that no tally covers go to the most frequent polls.
  void extend_run(ThreadRecord& thread, const ThreadSlot& slot) const {
    thread.run_end = std::max(thread.run_end, time_of(slot.last_attempt - log_.head.identity.origin));
    thread.worked = slot.worked != 0;
    std::uint64_t counted = 0;
    std::uint64_t most = 0;
    for (const Event& poll : thread.polls) {
      counted += poll.timing.repeats;
      most = std::max(most, poll.timing.repeats);
    }
    const auto is_frequent = [&](const Event& poll) { return poll.timing.repeats == most; };
    const auto frequent = static_cast<std::uint64_t>(std::ranges::count_if(thread.polls, is_frequent));
    for (Event& poll : thread.polls) {
      if (is_frequent(poll) && slot.attempts > counted) poll.timing.repeats += (slot.attempts - counted) / frequent;
    }
  }

  void add_unfinished(ThreadRecord& thread, const ThreadSlot& slot) {
    const Ticks start = slot.start - log_.head.identity.origin;
    if (start == thread.last_start) return;  // killed between publishing the call and clearing the slot
    Event event{*look_up(slot.call - 1).call, {time_of(start)}};
    // One more attempt of a polling loop is no call of its own, unless the process died of it.
    event.call.outcome = Outcome::empty;
    const bool repeats = std::ranges::find(thread.polls, event.call, &Event::call) != thread.polls.end();
    // Nor unless it has been in that attempt for long, as in a lock that it used to get.
    const bool blocks = can_poll_window(semantics(event.call.function)) &&
                        log_.head.elapsed(log_.head.pulse.ticks) - log_.head.elapsed(slot.start) > attempt_time_max;
    if (repeats && !blocks && slot.error == 0 && log_.header.fault.signal == 0) return;
    event.call.outcome = slot.error != 0 ? Outcome::rejected : Outcome::unfinished;
    event.call.error = as<ErrorClass>(std::min<std::uint32_t>(slot.error, raw(ErrorClass::injected)));
    event.call.request = Handle::none;
    end_run(slot.thread, thread);
    emit(slot.thread, thread, event, {});
  }

  Log& log_;
  Duration origin_;
  CallTable& calls_;
  const EventSink& sink_;
  std::vector<Entry> dictionary_;
  std::map<std::uint32_t, ThreadRecord> threads_;
  bool takes_kept_;
  LogStart start_;
  std::vector<std::pair<std::uint32_t, Event>> kept_;
};

class PassCounter : public RecordVisitor {
 public:
  explicit PassCounter(CallTable& calls) : calls_(calls) {}

  std::vector<LoggedPasses> passes;

 private:
  void module(const LoggedModule& module) override { calls_.add(module); }
  void site(const LoggedSite& site) override {
    calls_.add(site);
    passes.resize(std::max(passes.size(), calls_.sites().size()));
  }
  void definition(std::size_t number, const LoggedCall& call) override { sites_[number] = call.fixed.site; }
  void totals(Ticks /*now*/, const std::vector<std::uint64_t>& /*polls*/,
              const std::vector<LoggedPasses>& all) override {
    if (all.size() == passes.size()) passes = all;
  }
  void event(std::size_t number, bool failed, Ticks /*start*/, Ticks end) override {
    if (!failed && sites_[number] < passes.size()) passes[sites_[number]].add(end);
  }

  CallTable& calls_;
  std::vector<std::uint32_t> sites_ = std::vector<std::uint32_t>(dictionary_size);
};

}  // namespace

std::vector<SitePasses> read_passes(const Log& log, Duration origin, CallTable calls) {
  PassCounter counter(calls);
  try {
    for (const Era& era : log.eras) {
      calls.begin_era();
      visit_records(era, counter);
    }
  } catch (const Undecodable&) {
    return {};  // read_events() names the damage
  }
  const auto time_of = [&](Ticks since) { return origin + log.head.elapsed(log.head.identity.origin + since); };
  std::vector<SitePasses> sites;
  for (const CallTable::Site& site : calls.sites()) {
    const auto [count, first, last] = counter.passes[sites.size()];
    sites.push_back({site.function, site.stack, count, time_of(first), time_of(last)});
  }
  return sites;
}

LogStart read_events(Log& log, Duration origin, CallTable calls, const EventSink& sink) {
  EventReader reader(log, origin, calls, sink);
  try {
    for (const Era& era : log.eras) reader.read_era(era);
    if (log.damage.empty() && log.header.loss == Loss::none && !log.moving) reader.read_slots();
    reader.end_all_runs();
  } catch (const Undecodable&) {
    if (log.damage.empty() && !log.alive) log.damage = "is damaged";
  }
  return reader.start();
}

}  // namespace mpirewind
