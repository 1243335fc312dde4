#include "traces/log/recording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "traces/describe.hpp"
#include "traces/error.hpp"
#include "traces/last_calls.hpp"
#include "traces/limits.hpp"
#include "traces/log/consistent_cut.hpp"
#include "traces/log/events.hpp"
#include "traces/log/fates.hpp"
#include "traces/log/links.hpp"
#include "traces/log/meetings.hpp"
#include "traces/log/pulses.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

class RecordingReader {
 public:
  RecordingReader(const std::filesystem::path& folder, LogExtent extent) : folder_(folder), extent_(extent) {}

  Trace read() {
    let_killed_processes_go(folder_);
    if (!read_logs()) return without_logs();
    if (!earlier_.empty()) {
      align_recent_calls(trace_, earlier_);
      trace_.gaps.push_back(
          {.cause =
               "the early calls were dropped to keep the logs within their size limit (see --max-size of record)"});
    }
    if (trace_.running) cut_consistently(trace_);
    return finish();
  }

  RecentCalls read_recent() && {
    if (!read_logs()) return {without_logs(), {std::nullopt}, {}, false, notes_.has_value()};
    const std::optional<Duration> pulseless = notes_ && !trace_.running ? Duration{} : time_without_pulse(worlds_);
    trace_.running |= !pulseless;
    if (trace_.running && pulseless >= pulse_delay_max) recent_.suspended = pulseless;
    recent_.is_over = !trace_.running;
    recent_.last_calls.resize(trace_.threads.size());
    recent_.is_aligned = trace_.running && std::ranges::none_of(trace_.processes, makes_calls);
    if (recent_.is_aligned && !earlier_.empty()) align_recent_calls(trace_, earlier_);
    if (recent_.is_aligned) cut_consistently(trace_);
    recent_.trace = finish();
    return std::move(recent_);
  }

 private:
  static bool makes_calls(const Process& process) {
    return process.ending.fate == Fate::stopped && process.ending.quiet < std::chrono::seconds(1);
  }

  bool read_logs() {
    std::vector<LogHead> heads = read_heads();
    if (heads.empty()) return false;
    worlds_ = sort_into_worlds(set_clocks_by_meetings(std::move(heads), lines_, extent_));
    add_jobs();
    for_each_member([&](ProcessId process, const LoggedProcess& member) { note_links(process, member); });
    links_.pair();
    for_each_member([&](ProcessId process, const LoggedProcess& member) { add_events(process, member); });
    const std::vector<std::string> claims = list_claims(folder_);
    fates_.settle(notes_, worlds_.wall_origin, !claims.empty() && !claims[0].starts_with(inside_launcher_prefix));
    return true;
  }

  Trace finish() {
    if (notes_ && notes_->status >= 0) trace_.launcher_status = static_cast<int>(notes_->status);
    for (const auto& [cause, processes] : lacks_) {
      trace_.gaps.push_back({processes.size() == 1 ? processes[0] : ProcessId::none,
                             fmt::format("{}{}{}", cause.first, describe(trace_, processes), cause.second)});
    }
    trace_.sources = lines_.sources();
    return std::move(trace_);
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    throw InputError(fmt::format("{}: {}", printable(folder_.string()), cause));
  }

  // Processes that lack the same thing share one gap, whose sentence names them in the middle.
  void lacks(ProcessId process, std::string before, std::string after) {
    lacks_[{std::move(before), std::move(after)}].push_back(process);
  }

  std::vector<LogHead> read_heads() {
    constexpr std::size_t named_max = 8;
    std::vector<LogHead> heads;
    std::size_t unreadable = 0;
    for (const std::filesystem::path& path : list_logs(folder_)) {
      try {
        heads.push_back(read_log_head(path));
      } catch (const InputError& error) {
        const std::string cause = fmt::format("the log {} {}", printable(path.filename().string()), error.what());
        if (unreadable == 0) first_refusal_ = cause;
        if (++unreadable <= named_max) trace_.gaps.push_back({.cause = cause});
      }
    }
    if (unreadable > named_max) {
      trace_.gaps.push_back({.cause = format_count(unreadable - named_max, "more log") + " cannot be read"});
    }
    return heads;
  }

  Trace without_logs() {
    const bool claimed = !list_claims(folder_).empty();
    const bool nascent = std::ranges::all_of(list_logs(folder_), [](const std::filesystem::path& path) {
      std::error_code error;
      return std::filesystem::file_size(path, error) == 0;
    });
    if (!nascent || (!first_refusal_.empty() && (!claimed || notes_))) refuse(first_refusal_);
    if (!claimed) refuse("the folder holds no recording");
    if (notes_ && notes_->ended_wall_ns == 0) refuse("no MPI process was recorded");
    trace_[trace_[trace_.add_job(1)].first].ending.fate = Fate::unknown;
    trace_.gaps.push_back({.cause = "no process had reached MPI_Init"});
    return std::move(trace_);
  }

  // Once any rank has left MPI_Init, all have run.
  static const char* advice_on_missing_logs(const World& world) {
    const bool may_lack_variables =
        world.identity().library.starts_with("Open MPI") && world.members.front().log.pulse.initialised != 0;
    return may_lack_variables ? "; other hosts may need `mpirun -x LD_PRELOAD -x MPIREWIND_DIR -x MPIREWIND_RUN`" : "";
  }

  void add_jobs() {
    std::uint64_t processes = 0;
    for (const World& world : worlds_.list) processes += world.size;
    try {
      trace_limits::processes.check(processes);
    } catch (const InputError& error) {
      refuse(error.what());
    }
    for (const World& world : worlds_.list) {
      const ProcessId first = trace_[trace_.add_job(world.size)].first;
      auto member = world.members.begin();
      for (std::uint32_t rank = 0; rank < world.size; ++rank) {
        const auto id = as<ProcessId>(raw(first) + rank);
        Process& process = trace_[id];
        process.ending.fate = Fate::unknown;
        if (member == world.members.end() || member->rank != rank) {
          lacks(id, "the log of ", std::string(" is missing") + advice_on_missing_logs(world));
          continue;
        }
        process.host = trace_.texts.intern(member->log.identity.host);
        process.pid = (member++)->log.identity.pid;
      }
    }
    trace_.library = worlds_.list.front().identity().library;
    trace_.settings = worlds_.list.front().identity().settings;
    if (worlds_.runs > 1) {
      trace_.gaps.push_back({.cause = fmt::format("the folder holds logs of {} different runs", worlds_.runs)});
    }
  }

  void for_each_member(const std::function<void(ProcessId, const LoggedProcess&)>& visit) {
    for (std::size_t job = 0; job < worlds_.list.size(); ++job) {
      for (const LoggedProcess& member : worlds_.list[job].members) {
        const auto process = as<ProcessId>(raw(trace_.jobs[job].first) + member.rank);
        try {
          visit(process, member);
        } catch (const InputError& error) {
          lacks(process, "the log of ", fmt::format(" {}", error.what()));
        }
      }
    }
  }

  // A live log would give other times at a second reading, so it keeps the pulse of the first.
  Log reread(const LoggedProcess& member, Pulse& latest) const {
    Log log = read_log(member.log.path, extent_);
    latest = std::exchange(log.head.pulse, member.log.pulse);
    return log;
  }

  void note_links(ProcessId process, const LoggedProcess& member) {
    if ((member.log.marks & log_mark::dynamic) == 0) return;
    Pulse latest;
    Log log = reread(member, latest);
    read_events(log, member.origin, {trace_, sites_},
                [&](std::uint32_t thread, const Event& event) { links_.note(process, thread, event); });
  }

  ThreadId thread_of(ProcessId process, std::uint32_t number) {
    if (number < trace_[process].threads.size()) return trace_[process].threads[number];
    if (trace_.threads.size() + number - trace_[process].threads.size() >= trace_limits::threads.most)
      throw Undecodable();
    while (trace_[process].threads.size() <= number) trace_.add_thread(process);
    return trace_[process].threads[number];
  }

  void add_events(ProcessId process, const LoggedProcess& member) {
    Pulse latest;
    Log log = reread(member, latest);
    trace_.running |= log.alive;
    const bool dynamic = (log.head.marks & log_mark::dynamic) != 0;
    LogStart start = read_events(log, member.origin, {trace_, sites_}, [&](std::uint32_t number, const Event& event) {
      const ThreadId thread = thread_of(process, number);
      if (dynamic) {
        trace_.append(thread, {links_.linked(process, number, event), event.timing});
      } else {
        trace_.append(thread, event);
      }
    });
    for (const ThreadId thread : trace_[process].threads) trace_.threads[index(thread)].events.seal();
    if (log.wrapped) {
      earlier_[process] = std::move(start.traffic);
      trace_.whole_from = std::max(trace_.whole_from, start.first_call);
    }
    log.head.pulse = latest;
    fates_.note(process, log, member.origin);
    if (extent_ == LogExtent::end) note_recent(process, log, member.origin);
    note_losses(process, log);
    note_answers(log.answers);
    for (const LoggedInjection& injection : log.injections) note_injection(process, injection);
  }

  void note_injection(ProcessId process, const LoggedInjection& logged) {
    const auto [entry, is_new] = injections_.try_emplace(logged.fault, trace_.injections.size());
    if (is_new) trace_.injections.push_back({logged.fault});
    std::vector<ProcessId>& struck = trace_.injections[entry->second].struck;
    if (logged.has_struck != 0 && (struck.empty() || struck.back() != process)) struck.push_back(process);
  }

  // What a library says replaces what the environment said. A process knows only the transports that it has a use for,
  // so each may add to what those before it have said.
  void note_answers(const LoggedSettings& answers) {
    for (const auto& [name, value] : answers) {
      if (!answered_.insert(name).second) continue;
      std::erase_if(trace_.settings, [&name = name](const auto& setting) { return setting.first == name; });
      trace_.settings.emplace_back(name, value);
    }
  }

  // In a log that lacks its start, a thread's record may end in a call that was only kept for what it made.
  void note_recent(ProcessId process, const Log& log, Duration origin) {
    recent_.last_calls.resize(trace_.threads.size());
    for (const ThreadId thread : trace_[process].threads) {
      const std::optional<EventRef> last = last_event(trace_, thread);
      const bool may_be_kept = log.wrapped && trace_[process].threads.size() > 1;
      if (last && (!may_be_kept || trace_.call(*last).outcome != Outcome::returned))
        recent_.last_calls[index(thread)] = trace_.call(*last);
    }
    if (std::ranges::any_of(recent_.passes, [](const SitePasses& site) { return site.count > 1; })) return;
    recent_.passes = read_passes(log, origin, {trace_, sites_});
    if (trace_[process].ending.window_loop != LoopExit::fixed) return;
    for (const ThreadId thread : trace_[process].threads) count_polls_as_passes(trace_[thread].events);
  }

  void count_polls_as_passes(const Sequence& events) {
    for (Position end = events.size(); end > 0 && events.call(end - 1).outcome == Outcome::empty; --end) {
      const Event poll = events.at(end - 1);
      for (SitePasses& site : recent_.passes) {
        if (site.site != poll.call.site || site.function != poll.call.function || site.count == 0) continue;
        site.count += poll.timing.repeats;
        site.last = events.timing(events.size() - 1).end();
      }
    }
  }

  void note_losses(ProcessId process, const Log& log) {
    const LogHeader& header = log.header;
    if (!log.damage.empty()) {
      lacks(process, fmt::format("the log {} of ", printable(log.head.name())), " " + log.damage);
      return;
    }
    if (header.loss != Loss::none) {
      lacks(process, "calls of ", " were not recorded: " + describe_loss(header));
    }

    if ((header.marks & log_mark::crowded) != 0 && trace_[process].ending.fate != Fate::exited) {
      lacks(process, "too many threads of ", " were in MPI for all their last calls to be kept");
      trace_[process].ending = {.fate = Fate::unknown};
    }
  }

  const std::filesystem::path& folder_;
  LogExtent extent_;
  RecentCalls recent_;
  Trace trace_;
  std::optional<JobNotes> notes_ = read_notes(folder_, trace_.gaps);
  SourceLines lines_{folder_, trace_.gaps};
  SiteTable sites_{trace_, lines_};
  Worlds worlds_;
  Links links_{trace_, worlds_.list};
  Fates fates_{trace_, sites_};
  std::map<ProcessId, EarlierTraffic> earlier_;
  std::set<std::string> answered_;
  std::map<std::string, std::size_t> injections_;
  std::string first_refusal_;
  std::map<std::pair<std::string, std::string>, std::vector<ProcessId>> lacks_;
};

}  // namespace

bool is_recording(const std::filesystem::path& path) { return !list_logs(path).empty() || !list_claims(path).empty(); }

Trace read_recording(const std::filesystem::path& folder) { return RecordingReader(folder, LogExtent::whole).read(); }

RecentCalls read_recent_calls(const std::filesystem::path& folder) {
  return RecordingReader(folder, LogExtent::end).read_recent();
}

}  // namespace mpirewind
