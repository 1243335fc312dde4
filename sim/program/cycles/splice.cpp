#include "sim/program/cycles/splice.hpp"

#include <algorithm>

#include "sim/program/cycles/renumber.hpp"
#include "sim/program/cycles/tags.hpp"

namespace mpirewind {
namespace {

class Splicer {
 public:
  Splicer(const Trace& source, const Cycles& cycles, const Splice& splice)
      : source_(source), cycles_(cycles), splice_(splice), statements_(source), tags_(source, statements_) {
    std::map<ProcessId, std::vector<const Loop*>> strands;
    for (const Loop& strand : cycles.strands) strands[source[strand.thread].process].push_back(&strand);
    for (const auto& [process, own] : strands) plans_.try_emplace(process, source, process, own, statements_);
    learn();
  }

  ExtendedTrace splice() && {
    target_ = source_;
    target_.jobs.clear();
    target_.processes.clear();
    target_.threads.clear();
    target_.census = {};
    woven_.strands.resize(cycles_.strands.size());
    woven_.steady = cycles_.steady;
    const std::vector<NewJob> jobs = lay_out_jobs();
    for (const NewJob& job : jobs) write_job(job);
    for (Gap& gap : target_.gaps) gap.process = moved(gap.process);
    if (splice_.drops) woven_.steady = {woven_.count() - 1, woven_.count()};
    return {std::move(target_), std::move(woven_), cycles_.count()};
  }

 private:
  struct NewJob {
    JobId source;
    CopyNumber copy;
  };

  // One thread of the new trace, as it is being written.
  struct Pen {
    ThreadId source;
    ThreadId target;
    Renumberer* renumberer = nullptr;
    std::optional<std::size_t> job_cycle;
    Duration delay{};  // from the source's clock to the new one
    Position next = 0;
  };

  std::optional<std::size_t> cycle_of(JobId job) const {
    const auto found = cycles_.jobs.find(job);
    return found == cycles_.jobs.end() ? std::nullopt : std::optional(found->second);
  }

  std::optional<std::size_t> cycle_of(EventRef event) const {
    const ProcessId process = source_[event.thread].process;
    const auto plan = plans_.find(process);
    return plan != plans_.end() ? plan->second[event].cycle : cycle_of(source_[process].job);
  }

  void learn() {
    for (std::size_t number = 0; number < source_.threads.size(); ++number) {
      const auto thread = as<ThreadId>(number);
      const bool job_of_a_cycle = cycle_of(source_[source_[thread].process].job).has_value();
      for (Position position = 0; position < source_[thread].events.size(); ++position) {
        const Call& call = source_[thread].events.call(position);
        if (has_link(call)) link_max_ = std::max(link_max_, call.value);
        if (const auto cycle = cycle_of({thread, position})) tags_.learn(thread, job_of_a_cycle, call, *cycle);
      }
    }
    tags_.conclude();
  }

  // In the order in which they start, as a recording has them.
  std::vector<NewJob> lay_out_jobs() {
    std::vector<NewJob> jobs;
    std::vector<std::vector<JobId>> in_window(splice_.window.size());
    std::size_t copies_at = 0;
    for (std::size_t number = 0; number < source_.jobs.size(); ++number) {
      const auto cycle = cycle_of(as<JobId>(number));
      if (splice_.is_dropped(cycle)) continue;
      jobs.push_back({as<JobId>(number)});
      if (!cycle || !splice_.window.holds(*cycle)) continue;
      in_window[*cycle - splice_.window.first].push_back(as<JobId>(number));
      copies_at = jobs.size();
    }
    std::vector<NewJob> copies;
    for (std::uint64_t copy = 0; copy < splice_.copies && copies_at > 0; ++copy) {
      for (const JobId job : in_window[copy % in_window.size()]) copies.push_back({job, copy});
    }
    jobs.insert(jobs.begin() + static_cast<std::ptrdiff_t>(copies_at), copies.begin(), copies.end());
    for (const NewJob& job : jobs) {
      const JobId added = target_.add_job(source_[job.source].size, source_[job.source].spawned);
      new_jobs_[{job.source, job.copy}] = added;
      if (const auto cycle = cycle_of(job.source)) {
        woven_.jobs[added] = static_cast<std::size_t>(static_cast<std::int64_t>(*cycle) + shift_of(*cycle, job.copy));
      }
    }
    return jobs;
  }

  std::int64_t shift_of(std::size_t cycle, CopyNumber copy) const {
    return copy ? splice_.shift_of_copy(*copy) : splice_.shift_of_original(cycle);
  }

  ProcessId moved(ProcessId process) const {
    const auto job = process == ProcessId::none ? new_jobs_.end() : new_jobs_.find({source_[process].job, {}});
    if (job == new_jobs_.end()) return ProcessId::none;
    return as<ProcessId>(index(target_[job->second].first) + index(source_[process].rank));
  }

  void write_job(const NewJob& job) {
    for (std::uint32_t rank = 0; rank < source_[job.source].size; ++rank) {
      const auto from = as<ProcessId>(index(source_[job.source].first) + rank);
      const auto to = as<ProcessId>(index(target_[new_jobs_[{job.source, job.copy}]].first) + rank);
      const Process& process = source_[from];
      target_[to].host = process.host;
      target_[to].pid = job.copy ? 0 : process.pid;
      target_[to].ending = process.ending;
      std::optional<Renumberer> renumberer;
      if (plans_.contains(from)) renumberer.emplace(source_, target_, plans_.at(from), splice_);
      for (const ThreadId thread : process.threads) {
        const ThreadId added = thread == process.threads.front() ? target_[to].threads.front() : target_.add_thread(to);
        Pen pen{thread, added, renumberer ? &*renumberer : nullptr, cycle_of(job.source)};
        if (renumberer) {
          write_cycling_thread(pen, plans_.at(from));
        } else {
          write(pen, 0, source_[thread].events.size(), job.copy);
        }
        target_.threads[index(added)].events.seal();
      }
    }
  }

  void write_cycling_thread(Pen& pen, const ProcessPlan& plan) {
    const Position length = source_[pen.source].events.size();
    for (Position position = 0; position < length;) {
      const PlannedCall& call = plan[{pen.source, position}];
      if (call.strand != nullptr) {
        write_strand(pen, *call.strand);
        position = call.strand->end();
        continue;
      }
      const auto goes_on = [&](const PlannedCall& next) {
        return call.cycle && next.cycle == call.cycle && next.strand == nullptr;
      };
      Position end = position + 1;
      while (end < length && goes_on(plan[{pen.source, end}])) ++end;
      write_afterwards(pen, call, position, end);
      position = end;
    }
    // A strand whose cycles are all empty.
    for (std::size_t strand = 0; strand < woven_.strands.size(); ++strand) {
      if (cycles_.strands[strand].thread == pen.source && woven_.strands[strand].starts.empty())
        write_strand(pen, cycles_.strands[strand]);
    }
  }

  void write_strand(Pen& pen, const Loop& strand) {
    Loop& woven = woven_.strands[static_cast<std::size_t>(&strand - cycles_.strands.data())];
    woven.thread = pen.target;
    const auto write_cycle = [&](std::size_t cycle, CopyNumber copy) {
      woven.starts.push_back(target_[pen.target].events.size());
      write(pen, strand.starts[cycle], strand.starts[cycle + 1], copy);
    };
    for (std::size_t cycle = 0; cycle < strand.cycles(); ++cycle) {
      if (!splice_.is_dropped(cycle)) write_cycle(cycle, {});
      if (cycle + 1 != splice_.window.end) continue;
      for (std::uint64_t copy = 0; copy < splice_.copies; ++copy) write_cycle(splice_.source_of(copy), copy);
    }
    woven.starts.push_back(target_[pen.target].events.size());
  }

  // Calls outside the loops, which are repeated if they deal with the objects of a repeated cycle.
  void write_afterwards(Pen& pen, const PlannedCall& first, Position begin, Position end) {
    if (splice_.is_dropped(first.cycle)) return;
    write(pen, begin, end, {});
    if (first.gathers) {
      const Event event = source_[EventRef{pen.source, begin}];
      if (const auto call = pen.renumberer->gather_copies({pen.source, begin}, event.call)) {
        target_.append(pen.target, {*call, {event.timing.end() + pen.delay}});
      }
    }
    if (!first.cycle || !splice_.window.holds(*first.cycle)) return;
    for (std::uint64_t copy = *first.cycle - splice_.window.first; copy < splice_.copies;
         copy += splice_.window.size()) {
      write(pen, begin, end, copy);
    }
  }

  void write(Pen& pen, Position begin, Position end, CopyNumber copy) {
    if (begin == end) return;
    const Sequence& events = source_[pen.source].events;
    // Each call keeps its distance from the one before it in the recording.
    const auto end_before = [&](Position position) {
      return position == 0 ? Duration() : events.timing(position - 1).end();
    };
    pen.delay += end_before(pen.next) - end_before(begin);
    pen.next = end;
    for (Position position = begin; position < end; ++position) {
      Event event = events.at(position);
      event.timing.start += pen.delay;
      event.call = carry_on(pen, {pen.source, position}, event.call, copy);
      target_.append(pen.target, event);
    }
  }

  Call carry_on(const Pen& pen, EventRef event, Call call, CopyNumber copy) {
    if (const auto cycle = cycle_of(event))
      call = tags_.advanced(event.thread, pen.job_cycle.has_value(), call, shift_of(*cycle, copy));
    if (const auto job = job_started_by(source_, call)) {
      const auto started = new_jobs_.find({*job, copy});
      call.value = started == new_jobs_.end() ? -1 : static_cast<std::int64_t>(raw(started->second));
    }
    if (copy && has_link(call)) call.value += link_max_ * static_cast<std::int64_t>(*copy + 1);
    if (copy) call.usage = ListId::none;
    return pen.renumberer != nullptr ? pen.renumberer->renumber(event, call, copy) : call;
  }

  const Trace& source_;
  const Cycles& cycles_;
  const Splice& splice_;
  Statements statements_;
  TagStrides tags_;
  std::map<ProcessId, ProcessPlan> plans_;
  std::int64_t link_max_ = 0;
  std::map<std::pair<JobId, CopyNumber>, JobId> new_jobs_;
  Trace target_;
  Cycles woven_;
};

}  // namespace

ExtendedTrace splice_cycles(const Trace& trace, const Cycles& cycles, const Splice& splice) {
  return Splicer(trace, cycles, splice).splice();
}

}  // namespace mpirewind
