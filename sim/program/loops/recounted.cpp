#include "sim/program/loops/recounted.hpp"

#include <algorithm>
#include <bitset>
#include <utility>

#include "sim/program/loops/usual_times.hpp"

namespace mpirewind {
namespace {

std::optional<std::size_t> cycle_of_job(const Cycles& cycles, JobId job) {
  const auto found = cycles.jobs.find(job);
  return found == cycles.jobs.end() ? std::nullopt : std::optional(found->second);
}

// Where an offset among `count` rounds of `period` lies if `fewer` of them, which are whole rounds, are taken out of
// the middle.
std::uint64_t without_middle(std::uint64_t offset, std::uint64_t period, std::uint64_t count, std::uint64_t fewer) {
  const std::uint64_t middle = (count - fewer) / period / 2 * period;
  if (offset < middle) return offset;
  return offset >= middle + fewer ? offset - fewer : middle + offset % period;
}

}  // namespace

Recounted::Recounted(const Trace& recording, const Cycles& cycles, const Repetition& repetition)
    : repetition_(repetition), trace_(recording), tags_(trace_), layouts_(recording.threads.size()) {
  std::map<ProcessId, std::vector<const Loop*>> loops;
  for (const Loop& loop : cycles.loops) loops[recording[loop.thread()].process].push_back(&loop);
  Statements statements(recording);
  for (const auto& [process, own] : loops)
    objects_.try_emplace(process, recording, process, own, repetition, statements);
  trace_.census = {};
  std::map<const Loop*, Position> begins;
  for (std::size_t number = 0; number < layouts_.size(); ++number) {
    read_thread(recording, cycles, as<ThreadId>(number));
    lay_out(as<ThreadId>(number), loops[recording.threads[number].process], begins);
  }
  tags_.conclude(repetition.period.size());
  add_jobs(recording, cycles);
  for (const Loop& loop : cycles.loops) {
    const Layout& layout = layouts_[index(loop.thread())];
    // One whose cycles are all empty has no place of its own.
    const Position begin = begins.try_emplace(&loop, layout.length).first->second;
    cycles_.loops.push_back(loop.repeated(repetition, {layout.by_round.front(), begin}));
  }
  cycles_.steady = repetition.cycles == 0 ? CycleRange{cycles_.count() - 1, cycles_.count()} : cycles.steady;
}

std::uint64_t Recounted::longest_life() const {
  std::uint64_t longest = 1;
  for (const auto& [process, objects] : objects_) longest = std::max(longest, objects.longest_life());
  return longest;
}

std::optional<std::size_t> Recounted::cycle_of(EventRef recorded) const {
  const Layout& layout = layouts_[index(recorded.thread)];
  return layout.objects != nullptr ? layout.objects->cycle_of(recorded) : layout.job_cycle;
}

void Recounted::read_thread(const Trace& recording, const Cycles& cycles, ThreadId thread) {
  Layout& layout = layouts_[index(thread)];
  const ProcessId process = recording[thread].process;
  layout.events = std::move(trace_.threads[index(thread)].events);
  layout.job_cycle = cycle_of_job(cycles, recording[process].job);
  layout.caller = {layout.job_cycle ? ThreadId::none : thread, recording[process].rank};
  if (const auto found = objects_.find(process); found != objects_.end()) layout.objects = &found->second;
  for (Position position = 0; position < layout.events.size(); ++position) {
    const Call& call = layout.events.call(position);
    const std::optional<std::size_t> cycle = cycle_of({thread, position});
    if (has_link(call)) link_max_ = std::max(link_max_, call.value);
    if (cycle) tags_.learn(layout.caller, call, *cycle);
    if (!cycle || repetition_.rounds_of(*cycle) > 0) trace_.census.note(call);
  }
}

void Recounted::lay_out(ThreadId thread, std::span<const Loop* const> loops, std::map<const Loop*, Position>& begins) {
  Layout& layout = layouts_[index(thread)];
  const Position size = layout.events.size();
  const auto loop_at = [&](Position position) {
    return std::ranges::find_if(loops, [&](const Loop* loop) { return loop->holds({thread, position}); });
  };
  const auto add_once = [&](Position first, Position end) { add_stretch(layout, first, end, end - first); };
  if (layout.objects == nullptr) return add_once(0, size);
  for (Position first = 0, end = 0; first < size; first = end) {
    if (const auto found = loop_at(first); found != loops.end()) {
      const Loop& loop = **found;
      const CycleRange period = repetition_.period;
      const Position repeated = loop.repeated(repetition_, {thread, first}).start(period.first + repetition_.cycles);
      begins[&loop] = layout.length;
      add_once(first, loop.start(period.first));
      add_stretch(layout, loop.start(period.first), loop.start(period.end), repeated - loop.start(period.first),
                  loop.start(loop.cycles() / 2));
      add_once(loop.start(period.end), end = loop.end());
      continue;
    }
    const std::optional<std::size_t> cycle = cycle_of({thread, first});
    end = first + 1;
    while (cycle && end < size && cycle_of({thread, end}) == cycle && loop_at(end) == loops.end()) ++end;
    add_stretch(layout, first, end, (end - first) * (cycle ? repetition_.rounds_of(*cycle) : 1));
    if (const auto call = layout.objects->for_added_cycles({thread, first}, layout.events.call(first), trace_)) {
      layout.stretches.push_back({.period = 1, .start = layout.length++, .length = 1, .added = call});
      layout.stretches.back().timings = {{layout.clock}};
      trace_.census.note(*call);
      ++layout.calls;
    }
  }
}

void Recounted::add_stretch(Layout& layout, Position first, Position end, Position length,
                            std::optional<Position> like_those_from) {
  if (length == 0) return;
  const Sequence& events = layout.events;
  const Position period = end - first;
  const Duration before = clock_before(events, first);
  Stretch stretch{first, period, layout.length, length, layout.clock - before};
  const bool repeats = length > period;
  if (repeats) stretch.timings = with_usual_computing(events, like_those_from.value_or(first), first, end);
  for (Position position = first; position < end; ++position) {
    const auto failed = [&](Position poll) { return events.call(poll).outcome == Outcome::empty; };
    if (position == 0 || !failed(position) || !failed(position - 1))
      layout.calls += (length + end - 1 - position) / period;
  }
  stretch.lap = (repeats ? stretch.timings.back().end() : clock_before(events, end)) - before;
  layout.length += length;
  layout.clock += stretch.lap * static_cast<std::int64_t>(length / period);
  if (length % period > 0) layout.clock += stretch.timings[length % period - 1].end() - before;
  Stretch* last = layout.stretches.empty() ? nullptr : &layout.stretches.back();
  if (repeats || last == nullptr || !last->timings.empty() || last->first + last->period != first) {
    layout.stretches.push_back(std::move(stretch));
  } else {
    last->period = last->length += length;
  }
}

// In the order in which they start, as a recording has them.
void Recounted::add_jobs(const Trace& recording, const Cycles& cycles) {
  const CycleRange period = repetition_.period;
  std::vector<std::pair<JobId, std::uint64_t>> jobs;  // the recorded job and the round
  std::vector<std::vector<JobId>> by_cycle(period.size());
  std::size_t later_rounds_at = 0;
  for (std::size_t number = 0; number < recording.jobs.size(); ++number) {
    const auto cycle = cycle_of_job(cycles, as<JobId>(number));
    if (cycle && repetition_.rounds_of(*cycle) == 0) continue;
    jobs.emplace_back(as<JobId>(number), 0);
    if (!cycle || !period.holds(*cycle)) continue;
    by_cycle[*cycle - period.first].push_back(as<JobId>(number));
    later_rounds_at = jobs.size();
  }
  const std::size_t recorded = jobs.size();
  for (std::uint64_t cycle = period.size(); cycle < repetition_.cycles && later_rounds_at > 0; ++cycle) {
    for (const JobId job : by_cycle[cycle % period.size()]) jobs.emplace_back(job, cycle / period.size());
  }
  std::rotate(jobs.begin() + static_cast<std::ptrdiff_t>(later_rounds_at),
              jobs.begin() + static_cast<std::ptrdiff_t>(recorded), jobs.end());

  trace_.jobs.clear();
  trace_.processes.clear();
  trace_.threads.clear();
  jobs_.resize(recording.jobs.size());
  for (const auto& [job, round] : jobs) {
    const JobId added = jobs_[index(job)].emplace_back(trace_.add_job(recording[job].size, recording[job].spawned));
    if (const auto cycle = cycle_of_job(cycles, job))
      cycles_.jobs[added] = *cycle + static_cast<std::size_t>(repetition_.shift_of(*cycle, round));
  }
  for (const auto& [job, round] : jobs) add_threads(recording, job, round);
  for (Gap& gap : trace_.gaps) {
    if (gap.process == ProcessId::none) continue;
    const std::vector<ThreadId>& threads = layouts_[index(recording[gap.process].threads.front())].by_round;
    gap.process = threads.empty() ? ProcessId::none : trace_[threads.front()].process;
  }
}

void Recounted::add_threads(const Trace& recording, JobId recorded, std::uint64_t round) {
  for (std::uint32_t rank = 0; rank < recording[recorded].size; ++rank) {
    const Process& model = recording.processes[index(recording[recorded].first) + rank];
    const auto id = as<ProcessId>(index(trace_[jobs_[index(recorded)][round]].first) + rank);
    Process& process = trace_[id];
    process.host = model.host;
    process.pid = round == 0 ? model.pid : 0;
    process.ending = model.ending;
    for (const ThreadId thread : model.threads) {
      const ThreadId added = thread == model.threads.front() ? process.threads.front() : trace_.add_thread(id);
      Layout& layout = layouts_[index(thread)];
      layout.by_round.push_back(added);
      origins_.resize(trace_.threads.size());
      origins_[index(added)] = {thread, round};
      trace_.threads[index(added)].events = Sequence(*this, added, layout.length);
      trace_.census.calls += layout.calls;
    }
  }
}

std::size_t Recounted::stretch_at(EventRef event) const {
  const std::vector<Stretch>& stretches = layout_of(event.thread).stretches;
  const auto next = std::ranges::upper_bound(stretches, event.position, {}, &Stretch::start);
  return static_cast<std::size_t>(next - stretches.begin()) - 1;
}

// Tells whether the call changes from round to round.
bool Recounted::rebind(EventRef recorded, std::uint64_t round, Call& call) {
  const Layout& layout = layouts_[index(recorded.thread)];
  if (round > 0) call.usage = call.conflicts = ListId::none;
  const Call before = call;
  if (const auto cycle = cycle_of(recorded))
    call = tags_.advanced(layout.caller, call, repetition_.shift_of(*cycle, round));
  if (semantics(call.function).action == Action::spawn && call.value > 0 && call.value < std::ssize(jobs_)) {
    const std::vector<JobId>& started = jobs_[static_cast<std::size_t>(call.value)];
    call.value = round < started.size() ? std::int64_t{raw(started[round])} : -1;
  }
  if (has_link(call)) call.value += link_max_ * static_cast<std::int64_t>(round);
  const bool counts = call != before;
  return (layout.objects != nullptr && layout.objects->rebind(recorded, round, call, trace_)) || counts;
}

void Recounted::compute_calls(EventRef first, std::size_t count, ChunkCalls& calls) {
  const Origin origin = origins_[index(first.thread)];
  const Layout& layout = layout_of(first.thread);
  const Stretch* stretch = &layout.stretches[stretch_at(first)];
  calls.distinct.clear();
  calls.order.resize(count);
  std::bitset<chunk_capacity> same_next_round;
  for (std::size_t nth = 0; nth < count; ++nth) {
    if (first.position + nth == stretch->start + stretch->length) ++stretch;
    const Position offset = first.position + nth - stretch->start;
    if (std::min<Position>(nth, offset) >= stretch->period && same_next_round[nth - stretch->period]) {
      calls.order[nth] = calls.order[nth - stretch->period];
      same_next_round[nth] = true;
      continue;
    }
    const EventRef recorded{origin.thread, stretch->first + offset % stretch->period};
    const std::uint64_t round = origin.round + offset / stretch->period;
    calls.order[nth] = static_cast<std::uint8_t>(calls.distinct.size());
    Call& call = calls.distinct.emplace_back(stretch->added ? *stretch->added : layout.events.call(recorded.position));
    same_next_round[nth] = !stretch->added && !rebind(recorded, round, call) && round > 0;
  }
}

Timing Recounted::compute_timing(EventRef event) {
  const Layout& layout = layout_of(event.thread);
  const Stretch& stretch = layout.stretches[stretch_at(event)];
  const Position offset = event.position - stretch.start;
  Timing timing =
      stretch.timings.empty() ? layout.events.timing(stretch.first + offset) : stretch.timings[offset % stretch.period];
  timing.start += stretch.delay + stretch.lap * static_cast<std::int64_t>(offset / stretch.period);
  return timing;
}

// Between the first and the last rounds, calls differ from those only in numbers that lie between theirs.
Position Recounted::next_unlike(EventRef event) const {
  const Stretch& stretch = layout_of(event.thread).stretches[stretch_at(event)];
  const Position margin = stretch.period * 2 + chunk_capacity;
  const Position end = stretch.start + stretch.length;
  return event.position < stretch.start + margin || event.position + margin > end ? event.position : end - margin;
}

std::pair<Position, Position> Recounted::rounds_before(EventRef event) const {
  const Stretch& stretch = layout_of(event.thread).stretches[stretch_at(event)];
  return {stretch.start + (event.position - stretch.start) % stretch.period, stretch.period};
}

EventRef Recounted::in_sample(const Recounted& sample, EventRef event) const {
  const Origin origin = origins_[index(event.thread)];
  const Layout& ours = layouts_[index(origin.thread)];
  const Layout& theirs = sample.layouts_[index(origin.thread)];
  const std::size_t rounds = ours.by_round.size();
  const ThreadId thread = theirs.by_round[without_middle(origin.round, 1, rounds, rounds - theirs.by_round.size())];
  if (event.position >= ours.length) return {thread, theirs.length};
  const std::size_t number = stretch_at(event);
  const Stretch& stretch = ours.stretches[number];
  const Stretch& shorter = theirs.stretches[number];
  return {thread, shorter.start + without_middle(event.position - stretch.start, stretch.period, stretch.length,
                                                 stretch.length - shorter.length)};
}

EventRef Recounted::from_sample(const Recounted& sample, EventRef event, EventRef related) const {
  const EventRef stand_in = in_sample(sample, event);
  const std::size_t number = sample.stretch_at(related);
  if (related.thread == stand_in.thread && number == stretch_at(event))
    return {event.thread, event.position + related.position - stand_in.position};
  const Layout& ours = layouts_[index(sample.origins_[index(related.thread)].thread)];
  const Stretch& shorter = sample.layout_of(related.thread).stretches[number];
  const Stretch& stretch = ours.stretches[number];
  const Position offset = related.position - shorter.start;
  return {ours.by_round[origins_[index(event.thread)].round],
          stretch.start + offset + (2 * offset < shorter.length ? 0 : stretch.length - shorter.length)};
}

}  // namespace mpirewind
