// Writes only the actions that `smpirun -replay` reads, and only where they wait just as the recorded calls do.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ostream>
#include <set>

#include "traces/describe.hpp"
#include "traces/error.hpp"
#include "traces/formats/simgrid.hpp"
#include "traces/formats/simgrid/requests.hpp"
#include "traces/formats/simgrid/vocabulary.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace simgrid_format {
namespace {

[[noreturn]] void inexpressible(std::string_view what) {
  throw InputError(fmt::format("SimGrid's format cannot express {}", what));
}

void check_whole(const Trace& trace, ProcessId id) {
  if (trace.jobs.size() > 1) inexpressible("more than one job");
  if (!trace.gaps.empty()) inexpressible("a trace with a gap: " + trace.gaps.front().cause);
  const Process& process = trace[id];
  const std::string who = "rank " + trace.name_of(id);
  const auto has_calls = [&](ThreadId thread) { return !trace[thread].events.empty(); };
  if (std::any_of(process.threads.begin() + 1, process.threads.end(), has_calls))
    inexpressible("calls from several threads, as " + who + " makes them");
  if (process.ending.fate != Fate::exited)
    inexpressible(fmt::format("a run that did not finish: {} {}", who, describe(trace, process.ending)));
}

class ActionWriter {
 public:
  ActionWriter(const Trace& trace, ProcessId process, std::ostream& out)
      : trace_(&trace), rank_(trace[process].rank), out_(&out) {}

  void write(const Event& event) {
    const Call& call = event.call;
    const Action action = semantics(call.function).action;
    if (call.outcome == Outcome::unfinished || call.outcome == Outcome::rejected) inexpressible("a call that failed");
    if (action != Action::init && event.timing.start > clock_) pause_ += event.timing.start - clock_;
    clock_ = event.timing.end();
    site_ = call.site;
    switch (action) {
      case Action::init: line("init"); return line(fmt::format("comm_size {}", trace_->processes.size()));
      case Action::finalize: return line("finalize");
      case Action::send:
      case Action::receive: return write_message(call);
      case Action::send_receive: return write_exchange(call);
      case Action::start: return write_start(call);
      case Action::complete: return write_completion(call);
      case Action::collective:
        if (semantics(call.function).form == Form::persistent) break;
        return write_collective(call);
      case Action::derive_comm:
        if (call.request != Handle::none) break;
        return line(call.items == ListId::none ? "comm_dup" : "comm_split");
      case Action::release:
        if (semantics(call.function).frees == Object::request && open_.contains(call.handle)) break;
        return;
      case Action::acquire:
      case Action::attach_buffer:
      case Action::get_parent: return;
      case Action::detach_buffer:
      case Action::local:
        if (call.request == Handle::none) return;
        break;
      default: break;
    }
    inexpressible(call.function == Function::Other ? "this call" : name_of(call.function));
  }

 private:
  struct Amount {
    std::int64_t count = 0;
    std::int64_t type = byte_type;
  };

  struct Open {
    std::uint64_t age = 0;
    Envelope envelope;
  };

  void line(std::string_view action) {
    if (pause_ > Duration{}) *out_ << fmt::format("{} sleep {}e-9\n", raw(rank_), pause_.count());
    pause_ = {};
    const Frame* const frame = site_ == written_site_ ? nullptr : shown_frame(trace_->sites[site_]);
    if (site_ != std::exchange(written_site_, site_)) {
      const bool one_word = frame != nullptr && frame->line > 0 && !frame->file.empty() &&
                            std::ranges::none_of(frame->file, [](unsigned char letter) { return letter <= ' '; });
      *out_ << fmt::format("{} location {} {}\n", raw(rank_), one_word ? frame->file : "unknown",
                           one_word ? frame->line : 0);
    }
    *out_ << fmt::format("{} {}\n", raw(rank_), action);
  }

  // A type that SimGrid has no number for travels as bytes.
  Amount amount(std::int64_t count, TypeId type) const {
    const Datatype& datatype = trace_->types[type];
    const auto id = type_id(datatype.name);
    const Bytes size = id ? Bytes{1} : datatype.size;
    if (count < 0 || (size.count > 0 && static_cast<std::uint64_t>(count) > INT32_MAX / size.count))
      inexpressible("a count below 0 or above 2,147,483,647");
    return {count * static_cast<std::int64_t>(size.count), id.value_or(byte_type)};
  }

  Amount amount(const Side& side) const { return amount(side.count, side.type); }

  // A count for each rank, as words, and their sum.
  std::pair<std::string, std::int64_t> counts(const Side& side) const {
    const List& listed = trace_->lists[side.counts];
    List all(trace_->processes.size());
    std::int64_t sum = 0;
    for (std::size_t rank = 0; rank < all.size(); ++rank)
      sum += all[rank] = amount(rank < listed.size() ? listed[rank] : side.count, side.type).count;
    if (sum > INT32_MAX) inexpressible("counts that add up to more than 2,147,483,647");
    return {fmt::format("{}", fmt::join(all, " ")), sum};
  }

  static void require_world(const Call& call) {
    if (call.comm != Handle::world) inexpressible("a communicator other than MPI_COMM_WORLD");
  }

  // Gives nothing for MPI_PROC_NULL, which needs no action.
  std::optional<Envelope> transfer(std::string_view action, const Side& side) {
    if (side.peer == Rank::null) return std::nullopt;
    if (side.peer == Rank::any || side.tag == Tag::any) inexpressible("a wildcard");
    if (index(side.peer) >= trace_->processes.size() || raw(side.tag) < 0) inexpressible("an invalid rank or tag");
    const auto [count, type] = amount(side);
    line(fmt::format("{} {} {} {} {}", action, raw(side.peer), raw(side.tag), count, type));
    return action.ends_with("send") ? Envelope{rank_, side.peer, side.tag} : Envelope{side.peer, rank_, side.tag};
  }

  void start(std::string_view action, const Side& side, Handle request) {
    const auto envelope = transfer(action, side);
    if (!envelope) return;
    open_[request] = {next_age_, *envelope};
    by_envelope_.emplace(*envelope, next_age_++);
  }

  void write_message(const Call& call) {
    const Semantics& meaning = semantics(call.function);
    require_world(call);
    if (meaning.mode == SendMode::buffered || meaning.mode == SendMode::synchronous)
      inexpressible(name_of(call.function));
    const bool sends = meaning.action == Action::send;
    if (meaning.form == Form::persistent) {
      persistent_[call.request] = call;
    } else if (meaning.form == Form::immediate) {
      start(sends ? "isend" : "irecv", sends ? call.send : call.receive, call.request);
    } else {
      transfer(sends ? "send" : "recv", sends ? call.send : call.receive);
    }
  }

  void write_start(const Call& call) {
    for (const std::int64_t item : trace_->lists[call.items]) {
      const auto made = persistent_.find(as<Handle>(item));
      if (made == persistent_.end()) inexpressible("the start of an unknown request");
      const bool sends = semantics(made->second.function).action == Action::send;
      start(sends ? "isend" : "irecv", sends ? made->second.send : made->second.receive, made->first);
    }
  }

  // SimGrid's own sendRecv has no tags. The two halves go by handles that no request has.
  void write_exchange(const Call& call) {
    require_world(call);
    if (call.request != Handle::none) inexpressible(name_of(call.function));
    start("irecv", call.receive, Handle::none);
    start("isend", call.send, Handle::unknown);
    wait_for({raw(Handle::none), raw(Handle::unknown)});
  }

  void name_request(std::string_view action, const Open& request) {
    if (by_envelope_.lower_bound({request.envelope, 0})->second != request.age)
      inexpressible("a wait for the later of two requests with the same peer and tag");
    const auto& [sender, receiver, tag] = request.envelope;
    line(fmt::format("{} {} {} {}", action, raw(sender), raw(receiver), raw(tag)));
  }

  void wait_for(const List& requests) {
    std::map<std::uint64_t, Open> by_age;
    for (const std::int64_t item : requests) {
      if (auto open = open_.extract(as<Handle>(item))) by_age.emplace(open.mapped().age, open.mapped());
    }
    if (by_age.size() > 1 && by_age.size() == by_envelope_.size()) {
      by_envelope_.clear();
      return line(fmt::format("waitall {}", by_age.size()));
    }
    for (const auto& [age, request] : by_age) {
      name_request("wait", request);
      by_envelope_.erase({request.envelope, age});
    }
  }

  // In SimGrid a test may fail where it succeeded in the run, so one that succeeded becomes a wait.
  void write_completion(const Call& call) {
    if (semantics(call.function).quantifier != Quantifier::all) inexpressible(name_of(call.function));
    const List& requests = trace_->lists[call.items];
    if (call.outcome != Outcome::empty) return wait_for(requests);
    for (const std::int64_t item : requests) {
      if (const auto open = open_.find(as<Handle>(item)); open != open_.end() && requests.size() == 1)
        name_request("test", open->second);
    }
  }

  std::string collective_arguments(const Call& call) const {
    const Pattern pattern = semantics(call.function).pattern;
    const auto [sent, send_type] = amount(call.send);
    const auto [received, receive_type] = amount(call.receive);
    const auto [count, type] = amount(call.send.type != TypeId::none ? call.send : call.receive);
    const std::string ending =
        fmt::format("{}{} {}", is_rooted(pattern) ? fmt::format("{} ", raw(call.root)) : "", send_type, receive_type);
    switch (call.function) {
      case Function::Barrier: return "";
      case Function::Bcast: return fmt::format(" {} {} {}", count, raw(call.root), type);
      case Function::Reduce: return fmt::format(" {} 0 {} {}", count, raw(call.root), type);
      case Function::Gatherv:
      case Function::Allgatherv: return fmt::format(" {} {} {}", sent, counts(call.receive).first, ending);
      case Function::Scatterv: return fmt::format(" {} {} {}", counts(call.send).first, received, ending);
      case Function::Alltoallv: {
        const auto [send_counts, send_total] = counts(call.send);
        const auto [receive_counts, receive_total] = counts(call.receive);
        return fmt::format(" {} {} {} {} {}", send_total, send_counts, receive_total, receive_counts, ending);
      }
      default: break;
    }
    if (pattern == Pattern::reduce_scatter) return fmt::format(" {} 0 {}", counts(call.send).first, type);
    if (pattern >= Pattern::reduce) return fmt::format(" {} 0 {}", count, type);
    // SimGrid sizes a buffer from the half that means nothing at this rank, too.
    return fmt::format(" {} {} {}{} {}", count, count, is_rooted(pattern) ? fmt::format("{} ", raw(call.root)) : "",
                       type, type);
  }

  void write_collective(const Call& call) {
    const std::string_view name = collective_name(call.function);
    if (name.empty()) inexpressible(name_of(call.function));
    require_world(call);
    line(std::string(name) + collective_arguments(call));
  }

  const Trace* trace_;
  Rank rank_;
  std::ostream* out_;
  Duration clock_{};
  Duration pause_{};
  SiteId site_ = SiteId::none;
  SiteId written_site_ = SiteId::none;
  std::uint64_t next_age_ = 0;
  std::map<Handle, Open> open_;
  std::set<std::pair<Envelope, std::uint64_t>> by_envelope_;
  std::map<Handle, Call> persistent_;
};

}  // namespace
}  // namespace simgrid_format

void write_simgrid_actions(const Trace& trace, ProcessId process, std::ostream& out) {
  simgrid_format::check_whole(trace, process);
  simgrid_format::ActionWriter writer(trace, process, out);
  const Sequence events = trace[trace[process].threads.front()].events;
  for (Position position = 0; position < events.size(); ++position) {
    const Event event = events.at(position);
    try {
      writer.write(event);
    } catch (const InputError& error) {
      const std::string place = describe(trace.sites[event.call.site]);
      throw InputError(fmt::format("{}: call {} of rank {} is {}{}", error.what(), format_count(position + 1),
                                   trace.name_of(process), describe(trace, event.call),
                                   place.empty() ? "" : " at " + place));
    }
  }
  if (events.empty() || events.call(events.size() - 1).function != Function::Finalize)
    simgrid_format::inexpressible(
        fmt::format("a run in which rank {} never called MPI_Finalize", trace.name_of(process)));
}

}  // namespace mpirewind
