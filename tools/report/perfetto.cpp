#include "tools/report/perfetto.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/iterator/counting_iterator.hpp>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "sim/mpi/machine.hpp"
#include "tools/report/output_file.hpp"
#include "tools/report/retrace.hpp"
#include "traces/describe.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace perfetto {
namespace {

// A flow hangs on the slice that holds its time, and one of no length holds none.
constexpr Duration slice_min{1};

std::string json_string(std::string_view text) { return nlohmann::json(printable(text)).dump(); }

std::string microseconds(Duration time) { return fmt::format("{}.{:03}", time.count() / 1000, time.count() % 1000); }

class File {
 public:
  File(const std::filesystem::path& path, const Trace& trace) : file_(path), trace_(trace) {
    file_.write(R"({"displayTimeUnit":"ns","traceEvents":[)");
    for (std::size_t number = 0; number < trace.processes.size(); ++number) {
      const Process& process = trace.processes[number];
      const std::string& host = trace.texts[process.host];
      const std::string name = "rank " + trace.name_of(as<ProcessId>(number)) + (host.empty() ? "" : " on " + host);
      add("M", process.threads.front(), R"("name":"process_name","args":{"name":)" + json_string(name) + '}');
      for (std::size_t thread = 0; thread < process.threads.size(); ++thread) {
        add("M", process.threads[thread], fmt::format(R"("name":"thread_name","args":{{"name":"thread {}"}})", thread));
      }
    }
  }

  void slice(ThreadId thread, const Call& call, Duration start, Duration end, const std::string& result) {
    auto [place, is_new] = places_.try_emplace(call.site);
    if (is_new) place->second = json_string(describe(trace_.sites[call.site]));
    add("X", thread,
        fmt::format(R"("name":"{}","ts":{},"dur":{},"args":{{"call":{},"at":{},"result":{}}})", name_of(call.function),
                    microseconds(start), microseconds(std::max(end - start, slice_min)),
                    json_string(describe(trace_, call)), place->second, json_string(result)));
  }

  void flow(ThreadId sender, Duration sent, ThreadId receiver, Duration received) {
    const std::string message = fmt::format(R"("name":"message","cat":"message","id":{})", ++flows_);
    add("s", sender, fmt::format(R"({},"ts":{})", message, microseconds(sent)));
    add("f", receiver, fmt::format(R"({},"bp":"e","ts":{})", message, microseconds(received)));
  }

  void close() {
    file_.write("\n]}\n");
    file_.close();
  }

 private:
  // The viewer takes process and thread 0 for the kernel's idle task, so both are counted from 1.
  void add(std::string_view phase, ThreadId thread, const std::string& fields) {
    file_.write(fmt::format("{}\n{{\"ph\":\"{}\",\"pid\":{},\"tid\":{},{}}}", std::exchange(separator_, ","), phase,
                            index(trace_[thread].process) + 1, index(thread) + 1, fields));
  }

  OutputFile file_;
  const Trace& trace_;
  std::unordered_map<SiteId, std::string> places_;
  std::string_view separator_;
  std::uint64_t flows_ = 0;
};

class SimulatedRun : public Watcher {
 public:
  explicit SimulatedRun(std::filesystem::path path) : path_(std::move(path)) {}

  void begin(const Trace& trace, std::function<Duration()> now) override {
    file_.emplace(path_, trace);
    now_ = std::move(now);
    threads_.resize(trace.threads.size());
  }

  void entered(const Machine& /*machine*/, EventRef event, const Call& call) override {
    Track& track = threads_[index(event.thread)];
    track.call = call;
    track.start = std::max(now_(), track.start);
  }

  void left(const Machine& /*machine*/, EventRef event, const Call& /*call*/) override {
    finish_call(event.thread, "");
  }

  void sent(const Machine& machine, OperationId send) override {
    departures_[send] = threads_[index(machine[send].origin.thread)].start;
  }

  // The flow ends in the receiver's current call, or else in its next.
  void matched(const Machine& machine, OperationId send, OperationId receive) override {
    if (machine[send].internal) return;
    threads_[index(machine[receive].origin.thread)].arrivals.emplace_back(machine[send].origin.thread,
                                                                          departures_[send]);
  }

  void end() override {
    for (std::size_t thread = 0; thread < threads_.size(); ++thread)
      finish_call(as<ThreadId>(thread), "never returned");
    file_->close();
  }

 private:
  struct Track {
    std::optional<Call> call;  // the one in progress
    Duration start{};          // of that call, or else the end of the last
    std::vector<std::pair<ThreadId, Duration>> arrivals;
  };

  void finish_call(ThreadId thread, const std::string& result) {
    Track& track = threads_[index(thread)];
    if (!track.call) return;
    const Duration end = std::max(now_(), track.start + slice_min);
    file_->slice(thread, *track.call, track.start, end, result);
    for (const auto& [sender, departure] : track.arrivals) file_->flow(sender, departure, thread, end - slice_min);
    track = {.start = end};
  }

  std::filesystem::path path_;
  std::optional<File> file_;
  std::function<Duration()> now_;
  std::vector<Track> threads_;
  std::unordered_map<OperationId, Duration> departures_;
};

// A trace without times, such as one written by hand, still gets one slice after another.
class RecordedRun : public Observer {
 public:
  RecordedRun(const std::filesystem::path& path, const Trace& trace) : file_(path, trace), trace_(trace) {
    for (const Thread& thread : trace.threads) {
      if (thread.events.empty()) continue;
      origin_ = std::min(origin_, thread.events.timing(0).start);
      last_ =
          std::max(last_, thread.events.timing(thread.events.size() - 1).end() + trace[thread.process].ending.quiet);
    }
  }

  void write_calls(ThreadId thread) {
    for (EventRef event{thread, 0}; event.position < trace_[thread].events.size(); ++event.position) {
      const Event recorded = trace_[event];
      const std::string polls = recorded.timing.repeats > 1 ? fmt::format(", {} times", recorded.timing.repeats) : "";
      file_.slice(thread, recorded.call, start_of(event), end_of(event),
                  describe_result(trace_, recorded.call) + polls);
    }
  }

  void matched(const Machine& machine, OperationId send, OperationId receive) override {
    if (machine[send].internal) return;
    const EventRef from = machine[send].origin;
    const EventRef to = first_ending_after(machine[receive].origin, start_of(from));
    file_.flow(from.thread, start_of(from), to.thread, end_of(to) - slice_min);
  }

  void close() { file_.close(); }

 private:
  Timing timing_of(EventRef event) const { return trace_[event.thread].events.timing(event.position); }
  bool timed() const { return last_ > origin_; }

  Duration start_of(EventRef event) const {
    return timed() ? std::max(timing_of(event).start - origin_, Duration())
                   : Duration(std::chrono::microseconds(event.position));
  }

  Duration end_of(EventRef event) const {
    if (!timed()) return start_of(event) + std::chrono::microseconds(1);
    const bool unfinished = trace_[event.thread].events.call(event.position).outcome == Outcome::unfinished;
    return std::max((unfinished ? last_ : timing_of(event).end()) - origin_, start_of(event) + slice_min);
  }

  // A nonblocking receive may be posted before its message leaves, and a flow cannot run backwards.
  EventRef first_ending_after(EventRef posted, Duration time) const {
    const Sequence& events = trace_[posted.thread].events;
    if (semantics(events.call(posted.position).function).action != Action::start &&
        semantics(events.call(posted.position).function).form != Form::immediate)
      return posted;
    const auto over = [&](Position position) { return end_of({posted.thread, position}) <= time; };
    Position reach = 1;  // doubled, since the call is usually near and a far one lies in another chunk
    while (posted.position + reach < events.size() - 1 && over(posted.position + reach)) reach *= 2;
    const boost::counting_iterator<Position> first(posted.position);
    const boost::counting_iterator<Position> last(std::min(posted.position + reach, events.size() - 1));
    return {posted.thread, *std::partition_point(first, last, over)};
  }

  File file_;
  const Trace& trace_;
  Duration origin_ = Duration::max();
  Duration last_ = Duration::min();
};

}  // namespace
}  // namespace perfetto

std::unique_ptr<Watcher> make_perfetto_watcher(const std::filesystem::path& file) {
  return std::make_unique<perfetto::SimulatedRun>(file);
}

void write_recorded_perfetto(const std::filesystem::path& file, const Trace& trace) {
  perfetto::RecordedRun run(file, trace);
  for (std::size_t thread = 0; thread < trace.threads.size(); ++thread) run.write_calls(as<ThreadId>(thread));
  retrace(trace, {}, run);
  run.close();
}

}  // namespace mpirewind
