#include "tools/report/wording/rewinding.hpp"

#include <fmt/format.h>

#include "tools/report/phrases.hpp"
#include "traces/call_number.hpp"
#include "traces/describe.hpp"
#include "traces/last_calls.hpp"
#include "traces/quantity.hpp"
#include "traces/rerun_plan.hpp"

namespace mpirewind {
namespace {

std::string teller_of(const Notice& notice) {
  return fmt::format("rank {}{}{}", notice.job > 0 ? fmt::format("{}:", notice.job) : "", notice.rank,
                     notice.thread > 0 ? fmt::format(", thread {},", notice.thread) : "");
}

std::string describe_outline(const CallOutline& call) {
  std::vector<std::string> parts;
  const auto add = [&](std::string_view name, auto value) {
    if (value != decltype(value)::none) parts.push_back(fmt::format("{}={}", name, describe(value)));
  };
  add("dest", as<Rank>(call.dest));
  add("tag", as<Tag>(call.send_tag));
  add("source", as<Rank>(call.source));
  add("tag", as<Tag>(call.receive_tag));
  add("root", as<Rank>(call.root));
  if (call.comm == raw(Handle::world)) parts.emplace_back("MPI_COMM_WORLD");
  if (call.comm == raw(Handle::self)) parts.emplace_back("MPI_COMM_SELF");
  const std::string_view name = call.function < function_count ? name_of(as<Function>(call.function)) : "MPI";
  return parts.empty() ? std::string(name) : fmt::format("{}({})", name, fmt::join(parts, ", "));
}

std::uint64_t count_calls(const Trace& trace, ProcessId process) {
  std::uint64_t count = 0;
  for (const ThreadId thread : trace[process].threads) {
    const Sequence& events = trace[thread].events;
    for (Position position = 0; position < events.size(); ++position)
      count += events.call(position).outcome != Outcome::empty ? 1 : 0;
  }
  return count;
}

// One that crashed, which has ended the others, or else the first that made fewer calls than recorded.
ProcessId first_to_end(const Trace& recorded, const Trace& rerun) {
  std::optional<ProcessId> behind;
  for (std::size_t number = 0; number < rerun.processes.size(); ++number) {
    const auto process = as<ProcessId>(number);
    if (has_crashed(rerun, process)) return process;
    if (!behind && number < recorded.processes.size() && count_calls(rerun, process) < count_calls(recorded, process))
      behind = process;
  }
  return behind.value_or(ProcessId::none);
}

}  // namespace

std::string RewindWords::call_at(EventRef event) const {
  if (event.thread == ThreadId::none || event.position >= recorded_[event.thread].events.size())
    return "no further call";
  const Call call = recorded_[event].call;
  const std::string place = describe(recorded_.sites[call.site]);
  return fmt::format("call {}, {}{}{}", format_call_number(recorded_, event), describe(recorded_, call),
                     place.empty() ? "" : " at ", place);
}

std::string RewindWords::departure(const Notice& notice) const {
  const std::string recorded = call_at(recorded_call_at(recorded_, notice));
  const auto how = [&] {
    switch (as<DepartureCause>(notice.cause)) {
      case DepartureCause::other_answer: return "it got another result from " + recorded;
      case DepartureCause::missing_answer: return "it waited in vain in " + recorded;
      case DepartureCause::cannot_force: return "it cannot be steered in " + recorded;
      case DepartureCause::other_job:
        return fmt::format("its job has {}, and {}", format_count(notice.job_size, "rank"),
                           notice.job < recorded_.jobs.size()
                               ? "the recorded one had " + format_count(recorded_.jobs[notice.job].size)
                               : "was not recorded");
      default: return fmt::format("it called {}, where the recording has {}", describe_outline(notice.call), recorded);
    }
  };
  return fmt::format("{} left {}, and the job runs free: {}", teller_of(notice), plan_, how());
}

std::string RewindWords::other_polls(const Notice& notice) const {
  return fmt::format(
      "{} polled more or less often than recorded, and is still kept to the recording, which next has {}",
      teller_of(notice), call_at(recorded_call_at(recorded_, notice)));
}

std::string RewindWords::end_of_record(const Notice& notice) const {
  return fmt::format("{} has gone past the end of {} with {}, and runs free", teller_of(notice), plan_,
                     describe_outline(notice.call));
}

std::string RewindWords::repeats(const std::string& fault) const {
  return fmt::format("{} has the fault {}, which is injected again", plan_, fault);
}

std::string RewindWords::struck(const Notice& notice) const {
  return fmt::format("a fault struck rank {}{} in {}, so the program leaves {} and runs free",
                     notice.job == 0 ? "" : fmt::format("{}:", notice.job), notice.rank,
                     name_of(as<Function>(std::min<std::uint64_t>(notice.call.function, index(Function::Other)))),
                     plan_);
}

std::string RewindWords::gave_up(Duration quiet) const {
  return fmt::format("every process has waited in MPI for {}, so the answers of {} are given up",
                     format_duration(quiet), plan_);
}

std::string RewindWords::ended_early(const Trace& rerun) const {
  if (rerun.processes.empty()) return fmt::format("the command left {}: no MPI process of it was seen", plan_);
  const ProcessId process = first_to_end(recorded_, rerun);
  const std::optional<EventRef> last =
      process == ProcessId::none ? std::nullopt : last_event(rerun, rerun[process].threads.front());
  if (!last) return fmt::format("the job left {}: it ended too early", plan_);
  return fmt::format("rank {} left {} by ending too early: it {}, and its last call was {}", rerun.name_of(process),
                     plan_, describe(rerun, rerun[process].ending), RewindWords(rerun, false).call_at(*last));
}

std::string RewindWords::timed_out(Duration quiet) {
  return fmt::format("ended the job, as no call had finished for {}", format_duration(quiet));
}

std::string RewindWords::stopped(EventRef stop, const Notice& notice) const {
  const bool is_init = stop.position == 0 && starts_mpi(semantics(recorded_[stop].call.function));
  return fmt::format("{} is stopped {} {}: host {}, pid {}", teller_of(notice), is_init ? "at the end of" : "before",
                     call_at(stop), notice.host, notice.pid);
}

std::string RewindWords::how_to_attach(const Notice& notice, bool is_here) {
  return fmt::format("it goes on when a debugger continues it, and Ctrl-C here ends the job. Attach with: {}gdb -p {}",
                     is_here ? "" : fmt::format("ssh -t {} ", shell_word(notice.host)), notice.pid);
}

std::string RewindWords::which_thread(const Notice& notice) {
  return fmt::format("the stopped thread is LWP {0}, whose number in gdb is shown by: thread find LWP {0}",
                     notice.thread_id);
}

std::string RewindWords::never_stopped(EventRef stop) const {
  return fmt::format("nothing was stopped, as the run did not follow {} as far as {}", plan_, call_at(stop));
}

}  // namespace mpirewind
