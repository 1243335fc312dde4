// The conflicts that the recorder found between the buffers of one process. The recorded run adds whether other
// messages kept one harmless, and the library from which size it does harm.
#include <algorithm>
#include <map>
#include <tuple>

#include "replay/analysis/analyses.hpp"
#include "traces/census.hpp"
#include "traces/first_calls.hpp"
#include "traces/place.hpp"

namespace mpirewind {
namespace {

using ConflictKind = LoggedConflict::Kind;

class CallCounter {
 public:
  explicit CallCounter(const Trace& trace) : trace_(trace) {}

  // No thread if the trace does not go back that far.
  EventRef find(EventRef from, CountedCall wanted) {
    const std::vector<ThreadId>& threads = trace_[trace_[from.thread].process].threads;
    const bool is_own = wanted.thread == CountedCall::own_thread;
    if (is_own && wanted.count == 0) return from;
    if (!is_own && (static_cast<std::size_t>(wanted.thread) >= threads.size() || trace_.whole_from > Duration{}))
      return {};
    const ThreadId thread = is_own ? from.thread : threads[static_cast<std::size_t>(wanted.thread)];
    const std::vector<Position>& counted = counted_in(thread);
    const std::int64_t nth =
        is_own ? std::ranges::lower_bound(counted, from.position) - counted.begin() - wanted.count : wanted.count;
    if (nth < 0 || nth >= std::ssize(counted)) return {};
    const EventRef found{thread, counted[static_cast<std::size_t>(nth)]};
    return trace_[found].timing.start < trace_.whole_from ? EventRef() : found;
  }

 private:
  const std::vector<Position>& counted_in(ThreadId thread) {
    const auto [entry, is_new] = counted_.try_emplace(thread);
    const Sequence& events = trace_[thread].events;
    for (Position position = 0; is_new && position < events.size(); ++position) {
      if (events.call(position).outcome != Outcome::empty) entry->second.push_back(position);
    }
    return entry->second;
  }

  const Trace& trace_;
  std::map<ThreadId, std::vector<Position>> counted_;
};

class LocalConflictWatch : public Watch {
 public:
  explicit LocalConflictWatch(AnalysisInput& input) : trace_(input.trace()) {
    CallCounter counter(trace_);
    const auto has_conflicts = [](const Call& call) { return call.conflicts != ListId::none; };
    for (std::size_t process = 0; process < trace_.processes.size(); ++process) {
      for (const EventRef event : calls_where(trace_, as<ProcessId>(process), has_conflicts)) {
        for (const LoggedConflict& one : conflicts_in(trace_.lists[trace_.call(event).conflicts]))
          note({one.kind, counter.find(event, one.first), counter.find(event, one.second), event}, one);
      }
    }
    if (found_.empty()) return;
    order_ = &input.recorded.order(HappensBefore::Unit::process);
    input.recorded.observe(*this);
  }

  void matched(const Machine& machine, OperationId send, OperationId receive) override {
    arriving_.erase(receive);
    if (Messages* own = messages_of(machine[send].origin)) {
      own->destination = machine[send].peer;
      if (!machine[receive].claimed) arriving_[receive] = own;
    }
    if (Messages* own = messages_of(machine[receive].origin)) {
      own->received = machine[send].recorded_size;
      own->sender_started = order_->start_of(send);
    }
  }

  void entered(const Machine& /*machine*/, EventRef event, const Call& /*call*/) override {
    if (Messages* own = messages_of(event)) own->entered = order_->mark(event.thread);
  }

  void left(const Machine& machine, EventRef event, const Call& /*call*/) override {
    if (Messages* own = messages_of(event)) own->returned = order_->mark(event.thread);
    if (arriving_.empty()) return;
    for (const OperationId operation : machine.requests().returned_by(event.thread, machine.state())) {
      if (auto arrived = arriving_.extract(operation)) arrived.mapped()->delivered = order_->mark(event.thread);
    }
  }

  void diagnose(AnalysisInput& input, Assessment& assessment) override {
    for (const auto& [kind, call] : unchecked_) tell_of_unchecked(kind, call, input.program, assessment);
    if (found_.empty()) return;
    input.recorded.machine();
    std::map<std::tuple<ConflictKind, std::string, std::string>, std::vector<Found>> by_lines;
    for (Found& one : found_) {
      weigh(one, input);
      const LocalConflict& conflict = one.conflict;
      by_lines[{conflict.kind, key_of(conflict.first), is_change(conflict) ? "" : key_of(conflict.second)}].push_back(
          one);
    }
    for (auto& [lines, cases] : by_lines) assessment.add(diagnosis_of(std::move(cases), input));
  }

 private:
  struct Found {
    LocalConflict conflict;
    std::array<std::int64_t, 2> clear{};
    bool may_be_mpis = false;  // the change
    std::optional<Threshold> threshold;
  };

  // What became of the messages of one call.
  struct Messages {
    ProcessId destination = ProcessId::none;
    std::optional<HappensBefore::Clock> delivered;
    std::optional<Bytes> received;
    std::optional<HappensBefore::Clock> sender_started;
    std::optional<HappensBefore::Clock> entered;
    std::optional<HappensBefore::Clock> returned;
  };

  static bool is_change(const LocalConflict& conflict) { return conflict.kind >= ConflictKind::changed; }
  std::string key_of(EventRef event) const { return exists(event) ? place_key(trace_, event) : ""; }

  // So many cases of two statements will hold a harmful one, if there is any.
  bool is_repetition(const LocalConflict& conflict) {
    constexpr std::uint32_t cases_max = 4096;
    const auto site_of = [&](EventRef event) { return exists(event) ? site_key(trace_.call(event)) : 0; };
    return ++cases_[{conflict.found_in.thread, conflict.kind, site_of(conflict.first), site_of(conflict.found_in)}] >
           cases_max;
  }

  void note(LocalConflict conflict, const LoggedConflict& logged) {
    // It is network cards that deliver data between a process's calls. Within a host the receiver mostly fetches it.
    const bool may_be_mpis = conflict.kind == ConflictKind::changed_by_anyone ||
                             (conflict.kind == ConflictKind::changed_to_result && has_one_host_);
    if (may_be_mpis) conflict.kind = ConflictKind::changed;
    if (conflict.kind < ConflictKind::unreadable) {
      if (is_repetition(conflict)) return;
      found_.push_back({conflict, {logged.first_clear, logged.second_clear}, may_be_mpis});
      for (const EventRef event : {conflict.first, conflict.second, conflict.found_in}) messages_[event];
    } else if (exists(conflict.first)) {
      unchecked_.try_emplace(conflict.kind, conflict.first);
    }
  }

  static void tell_of_unchecked(ConflictKind kind, EventRef call, const Program& program, Assessment& assessment) {
    using enum UncheckedBuffers::Why;
    if (kind == ConflictKind::changed_to_result || kind == ConflictKind::changed_unseen)
      return assessment.doubts.push_back({program, Doubt::Why::changed_in_place, {}, call});
    const auto why = kind == ConflictKind::unreadable  ? unreadable
                     : kind == ConflictKind::irregular ? irregular
                                                       : sampled;
    assessment.notes.emplace_back(UncheckedBuffers{program, why, call});
  }

  Messages* messages_of(EventRef event) {
    const auto found = messages_.find(event);
    return found == messages_.end() ? nullptr : &found->second;
  }

  void weigh(Found& found, const AnalysisInput& input) {
    LocalConflict& conflict = found.conflict;
    if (!exists(conflict.first) || !exists(conflict.second)) return;
    const std::array calls{&messages_[conflict.first], &messages_[conflict.second]};
    const std::array writes{
        conflict.kind == ConflictKind::write_after_write || conflict.kind == ConflictKind::read_after_write,
        conflict.kind <= ConflictKind::write_after_read};
    if (conflict.kind != ConflictKind::write_after_write) {
      const Messages& writer = *calls.at(writes[0] ? 0 : 1);
      const auto& delivered = calls.at(writes[0] ? 1 : 0)->delivered;
      const auto& overwritten = is_change(conflict) ? writer.returned : writer.sender_started;
      if (delivered && overwritten && delivered->precedes(*overwritten)) {
        conflict.reprieve = Reprieve::delivered;
        return;
      }
      // Between two checksums lie several calls, in one of which the process learnt of the delivery.
      const auto& found_at = messages_[conflict.found_in].entered;
      if (is_change(conflict) && delivered && found_at && delivered->precedes(*found_at)) {
        conflict.reprieve = Reprieve::perhaps_delivered;
        return;
      }
    }
    for (std::size_t nth = 0; nth < calls.size(); ++nth) {
      const Bytes clear{static_cast<std::uint64_t>(std::max<std::int64_t>(found.clear.at(nth), 0))};
      if (!writes.at(nth) || !calls.at(nth)->received || *calls.at(nth)->received > clear) continue;
      conflict.reprieve = Reprieve::short_message;
      found.threshold = {"any library", "and transport", clear + Bytes{1}};
      return;
    }
    if (!writes[0]) found.threshold = first_size_not_copied(conflict, input);
  }

  // A library copies an eager message before its nonblocking send returns, and reads a larger one later.
  std::optional<Threshold> first_size_not_copied(const LocalConflict& conflict, const AnalysisInput& input) {
    const Semantics& meaning = semantics(trace_.call(conflict.first).function);
    if (meaning.action != Action::send || meaning.mode == SendMode::buffered || meaning.form == Form::blocking)
      return std::nullopt;
    const ProcessId sender = trace_[conflict.first.thread].process;
    ProcessId receiver = messages_[conflict.first].destination;
    if (receiver == ProcessId::none) receiver = as<ProcessId>((index(sender) + 1) % trace_.processes.size());
    const Transport transport = input.setup.placement.transport(sender, receiver);
    const Channel& channel = input.library.channel(transport);
    if (!channel.eager_limit) return std::nullopt;
    const Bytes copied = std::min(*channel.eager_limit, channel.nonblocking_limit);
    if (copied == Bytes::unlimited()) return std::nullopt;
    const WhatIf& asked = input.setup.what_if;
    const bool moved = asked.ranks_per_node || asked.host_file || asked.eager_limit;
    return Threshold{input.library.title, channel.title, copied + Bytes{1}, channel.known_for_nonblocking && !moved};
  }

  // The cases that do harm speak for the lines, and each process is shown with its first.
  Diagnosis diagnosis_of(std::vector<Found> cases, const AnalysisInput& input) const {
    const auto does_harm = [](const Found& one) { return one.conflict.reprieve <= Reprieve::perhaps_delivered; };
    const bool is_error = std::ranges::any_of(cases, does_harm);
    if (is_error) std::erase_if(cases, std::not_fn(does_harm));
    Diagnosis diagnosis{input.program, Kind::buffer_conflict, is_error ? Severity::error : Severity::warning};
    if (is_error && std::ranges::all_of(cases, &Found::may_be_mpis)) diagnosis.make_possible(Grounds::written_in_place);
    diagnosis.cause = cases.front().conflict;
    if (const std::optional<Threshold>& threshold = cases.front().threshold) {
      diagnosis.thresholds = {*threshold};
      diagnosis.threshold = threshold->size;
    }
    for (const Found& one : cases) {
      const LocalConflict& conflict = one.conflict;
      const ProcessId process = trace_[conflict.found_in.thread].process;
      if (!diagnosis.culprits.empty() && diagnosis.culprits.back() == process) continue;
      diagnosis.culprits.push_back(process);
      const EventRef later = is_change(conflict) || !exists(conflict.second) ? conflict.found_in : conflict.second;
      if (exists(conflict.first) && conflict.first != later) diagnosis.add_call(conflict.first);
      InvolvedCall& shown = diagnosis.add_call(later);
      if (is_change(conflict) && conflict.first != later) shown.relation = InvolvedCall::Relation::before;
    }
    return diagnosis;
  }

  const Trace& trace_;
  bool has_one_host_ = std::ranges::count(trace_.processes, trace_.processes.front().host, &Process::host) ==
                       std::ssize(trace_.processes);
  HappensBefore* order_ = nullptr;
  std::vector<Found> found_;
  std::map<std::tuple<ThreadId, ConflictKind, std::uint64_t, std::uint64_t>, std::uint32_t> cases_;
  std::map<ConflictKind, EventRef> unchecked_;
  std::map<EventRef, Messages> messages_;
  std::map<OperationId, Messages*> arriving_;  // by the receive that takes their message
};

// Whether it could have two buffers in MPI's hands at once, or one while the program goes on.
bool lends_buffers(const Semantics& meaning) {
  if (meaning.action == Action::send_receive || meaning.action == Action::window_access ||
      meaning.action == Action::attach_buffer)
    return true;
  if (meaning.pattern > Pattern::bcast || meaning.variant == Variant::split_begin) return true;
  const bool has_data = meaning.pattern != Pattern::barrier && meaning.action != Action::generalised &&
                        meaning.action != Action::detach_buffer;
  return has_data && (meaning.form == Form::immediate || meaning.form == Form::persistent);
}

// Another thread may use the buffer of a blocking call.
bool may_have_threads(const Trace& trace) {
  const auto moves_data = [](const Semantics& meaning) {
    return meaning.action == Action::send || meaning.pattern == Pattern::bcast;
  };
  return calls_any(trace, moves_data) && std::ranges::any_of(trace.threads, [](const Thread& thread) {
           return !thread.events.empty() && thread.events.call(0).function == Function::Init_thread &&
                  thread.events.call(0).value > 0;
         });
}

bool has_checked_buffers(const Trace& trace) {
  return std::ranges::count(trace.settings, checks_buffers_setting, &std::pair<std::string, std::string>::first) > 0;
}

}  // namespace

void note_unchecked_buffers(AnalysisInput& input, Assessment& assessment) {
  if (!has_checked_buffers(input.trace()) &&
      (calls_any(input.trace(), lends_buffers) || may_have_threads(input.trace())))
    assessment.notes.emplace_back(UncheckedBuffers{input.program, UncheckedBuffers::Why::not_asked});
}

std::unique_ptr<Watch> watch_local_conflicts(AnalysisInput& input) {
  return has_checked_buffers(input.trace()) ? std::make_unique<LocalConflictWatch>(input) : nullptr;
}

}  // namespace mpirewind
