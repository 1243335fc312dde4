// Follows a run, and finds for each call whom it waited for: of the partners that it needed, the one that came last, if
// that was after the call began. The machine says who the partners are. The times are simulated, or else recorded.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "replay/diagnosis/time_profile.hpp"
#include "replay/timing/critical_path.hpp"
#include "sim/run/run.hpp"

namespace mpirewind {

class Profiler : public Watcher {
 public:
  explicit Profiler(const Program& program);

  TimeProfile profile() const;

  void begin(const Trace& /*trace*/, std::function<Duration()> now) override { now_ = std::move(now); }
  void end() override {}
  void mark(ThreadId thread) override { marked_ = with_path(profile_, threads_[index(thread)]); }
  void repeat(ThreadId thread, std::uint64_t times) override;

  void entered(const Machine& machine, EventRef event, const Call& call) override;
  void left(const Machine& machine, EventRef event, const Call& call) override;
  void sent(const Machine& machine, OperationId send) override;
  void posted(const Machine& machine, OperationId receive) override { start(machine, receive); }
  void matched(const Machine& machine, OperationId send, OperationId receive) override;
  void probed(const Machine& machine, OperationId send, OperationId probe) override;
  void joined(const Machine& machine, CollectiveId collective, std::uint32_t member) override;
  void job_started(const Machine& machine, JobId job, EventRef spawn) override;

 private:
  // A thread as it enters a call.
  struct Arrival {
    ProcessId process = ProcessId::none;
    CriticalPath path;
  };
  using Arrivals = std::multimap<Duration, Arrival>;

  struct Started {
    Arrival own;
    std::uint32_t site = 0;
    Arrival partner;
    std::shared_ptr<const Arrivals> members;  // of a collective
  };

  struct Track {
    std::optional<CriticalPath> path;
    std::uint32_t site = 0;  // of its latest call
    bool polls = false;      // its wait began with an earlier call, which found nothing
  };

  static TimeProfile with_path(TimeProfile profile, const Track& track);
  std::uint32_t site_of(const Call& call);
  Arrival arrival_of(ThreadId thread) const;
  Started& start(const Machine& machine, OperationId operation);
  Duration end_of(EventRef event, const Call& call) const;
  const Arrival* last_partner(const Machine& machine, EventRef event, const Call& call, Duration end) const;

  Program program_;
  std::function<Duration()> now_;  // empty for recorded times
  TimeProfile profile_;            // its parts of the critical path are those that were skipped
  TimeProfile marked_;
  std::unordered_map<std::uint64_t, std::uint32_t> sites_;
  std::vector<Track> threads_;
  std::vector<std::optional<CriticalPath>> origins_;  // by process: up to its spawn, and then to the end of MPI_Init
  std::vector<Started> started_;                      // by operation
  std::map<CollectiveId, std::shared_ptr<Arrivals>> collectives_;
  std::map<std::pair<CommId, Rank>, Arrival> unlocks_;  // the latest, by window and target
};

// Nothing if the trace has no times for its calls.
std::optional<TimeProfile> recorded_profile(const Program& program);

}  // namespace mpirewind
