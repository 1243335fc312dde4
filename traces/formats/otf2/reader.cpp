// Reads one thread at a time, so that memory and open files do not grow with the number of ranks.
#include <algorithm>
#include <cmath>
#include <utility>

#include "traces/error.hpp"
#include "traces/formats/otf2.hpp"
#include "traces/formats/otf2/call_reader.hpp"
#include "traces/formats/otf2/regions.hpp"
#include "traces/limits.hpp"
#include "traces/predefined.hpp"

namespace mpirewind {
namespace otf2_format {
namespace {

// Follows a thread in and out of regions, and hands over the records of each outermost MPI call.
class ThreadReader {
 public:
  ThreadReader(const Definitions& definitions, Regions& regions, Reading& reading, ProcessId process,
               RequestNumbers& numbers, bool is_first)
      : definitions_(&definitions),
        regions_(&regions),
        reading_(&reading),
        process_(process),
        calls_(reading, process, numbers),
        needs_init_(is_first) {}

  void read(const Record& record) {
    if (damaged_) return;
    const std::optional<Duration> time = time_of(record.tick);
    damaged_ = !time;
    if (!time) return;
    // Clocks are corrected after the run, and must not turn back.
    now_ = std::max(now_, *time);
    switch (record.kind) {
      case RecordKind::enter: return enter(record);
      case RecordKind::leave: return leave(record);
      case RecordKind::measurement_off: measuring_ = false; return;
      case RecordKind::measurement_on:
        reading_->losses.hole(process_, "the measurement was switched off for a while, so calls may be missing");
        measuring_ = true;
        return;
      default:
        if (mpi_depth_ == 1) records_.push_back(record);
        if (mpi_depth_ == 0) hand_over({{.function = outside_region(record), .site = site()}, {now_}}, {&record, 1});
    }
  }

  bool damaged() const { return damaged_; }
  bool measuring() const { return measuring_; }
  bool inside_call() const { return mpi_depth_ > 0; }
  Function call_in_progress() const { return region_.call.function; }
  bool finalized() const { return calls_.finalized(); }
  bool aborted() const { return aborted_; }
  // EZTrace records neither MPI_Init nor MPI_Finalize.
  bool left_all_regions() const { return sites_.empty(); }
  void imply_finalize() { hand_over({{Function::Finalize}, {now_}}, {}); }
  Sequence finish() { return calls_.finish(); }

 private:
  static Function outside_region(const Record& record) {
    return record.kind >= RecordKind::send_completed ? Function::Wait : Function::Other;
  }

  SiteId site() const { return sites_.empty() ? SiteId::none : sites_.back(); }

  std::optional<Duration> time_of(std::uint64_t tick) const {
    const auto ticks = static_cast<long double>(tick - std::min(tick, definitions_->first_tick));
    const long double nanoseconds = ticks * 1e9L / static_cast<long double>(definitions_->ticks_a_second);
    if (nanoseconds > static_cast<long double>(trace_limits::time.count())) return std::nullopt;
    return Duration(std::llround(nanoseconds));
  }

  void enter(const Record& record) {
    damaged_ = !regions_->is_defined(record);
    if (damaged_) return;
    if (mpi_depth_ > 0) {
      ++mpi_depth_;
    } else if (const auto function = regions_->function_of(record)) {
      mpi_depth_ = 1;
      region_ = {{.function = *function, .site = regions_->site_of(site(), record)}, {now_}};
      records_.clear();
      aborted_ = *function == Function::Abort;
      if (aborted_) hand_over(region_, {});
    } else {
      sites_.push_back(regions_->inside(site(), record));
    }
  }

  void leave(const Record& record) {
    damaged_ =
        !regions_->is_defined(record) || (mpi_depth_ == 1 && regions_->function_of(record) != call_in_progress());
    if (damaged_) return;
    if (mpi_depth_ == 0) {
      if (!sites_.empty()) sites_.pop_back();
    } else if (--mpi_depth_ == 0 && !aborted_) {
      region_.timing.duration = now_ - region_.timing.start;
      hand_over(region_, records_);
    }
  }

  void hand_over(const Event& region, std::span<const Record> records) {
    if (std::exchange(needs_init_, false) && semantics(region.call.function).action != Action::init)
      calls_.read({{Function::Init}}, {});
    calls_.read(region, records);
  }

  const Definitions* definitions_;
  Regions* regions_;
  Reading* reading_;
  ProcessId process_;
  CallReader calls_;
  Duration now_{};
  std::vector<SiteId> sites_;
  std::size_t mpi_depth_ = 0;
  Event region_;
  std::vector<Record> records_;
  bool needs_init_;
  bool measuring_ = true;
  bool aborted_ = false;
  bool damaged_ = false;
};

Trace with_ranks_of(const Definitions& definitions) {
  if (definitions.ranks.empty()) throw InputError("this OTF2 trace defines no MPI rank");
  if (definitions.ticks_a_second == 0) throw InputError("this OTF2 trace defines no clock");
  Trace trace;
  trace.add_job(static_cast<std::uint32_t>(definitions.ranks.size()));
  return trace;
}

class ArchiveReader {
 public:
  explicit ArchiveReader(const std::filesystem::path& anchor) : archive_(anchor) {
    for (const auto& [location, about] : definitions_.locations) threads_.emplace(about.process, location);
  }

  Trace read() {
    for (std::size_t rank = 0; rank < definitions_.ranks.size(); ++rank) read_process(as<ProcessId>(rank));
    for (const ProcessId process : reading_.unreceived == 0 ? std::vector<ProcessId>() : reading_.with_bare_calls)
      reading_.losses.hole(process, "the OTF2 trace lacks the messages of some calls");
    reading_.losses.report(trace_);
    trace_.blind_spots = {std::string(otf2_hides_choices),
                          "OTF2 does not show probes, datatypes, reduction operations or the size of receive buffers, "
                          "and gives only totals for collectives"};
    return std::move(trace_);
  }

 private:
  void read_process(ProcessId process) {
    const LocationRef first = definitions_.ranks[index(process)];
    const auto defined = definitions_.locations.find(first);
    if (defined == definitions_.locations.end()) return reading_.losses.cut(process, "the OTF2 events are missing");
    const Ref group = defined->second.process;
    name_host(process, group);
    reading_.collectives.start_process();
    RequestNumbers numbers;
    trace_.threads[index(process)].events = read_thread(process, first, numbers, true);
    for (auto [other, end] = threads_.equal_range(group); other != end; ++other) {
      if (other->second == first || definitions_.locations.at(other->second).events == 0) continue;
      numbers.retire_used();  // the threads of a process share their numbers, and ran at the same time
      Sequence events = read_thread(process, other->second, numbers, false);
      if (!events.empty()) trace_.threads[index(trace_.add_thread(process))].events = std::move(events);
    }
  }

  // EZTrace names the one node of its system after the program.
  void name_host(ProcessId process, Ref group) {
    const auto node = definitions_.nodes_of_processes.find(group);
    if (regions_.from_eztrace() || node == definitions_.nodes_of_processes.end()) return;
    const auto name = definitions_.node_names.find(node->second);
    if (name != definitions_.node_names.end())
      trace_[process].host = trace_.texts.intern(definitions_.text(name->second));
  }

  Sequence read_thread(ProcessId process, LocationRef location, RequestNumbers& numbers, bool is_first) {
    ThreadReader thread(definitions_, regions_, reading_, process, numbers, is_first);
    const bool whole = archive_.read_events(location, [&](const Record& record) { thread.read(record); });
    Losses& losses = reading_.losses;
    if (!whole || thread.damaged()) {
      losses.cut(process, "the OTF2 events are missing, cut short or damaged");
    } else if (thread.aborted()) {
      trace_[process].ending.code = 1;
    } else if (thread.inside_call()) {
      losses.cut(process, "the OTF2 events end inside " + std::string(name_of(thread.call_in_progress())) +
                              ", whose arguments they do not show");
    } else if (is_first && !thread.finalized()) {
      if (!reading_.from_score_p && thread.measuring() && thread.left_all_regions()) {
        thread.imply_finalize();
      } else {
        losses.cut(process, thread.measuring() ? "the OTF2 events end before MPI_Finalize"
                                               : "the measurement was switched off before MPI_Finalize");
      }
    }
    return thread.finish();
  }

  Archive archive_;
  const Definitions& definitions_ = archive_.definitions();
  Trace trace_ = with_ranks_of(definitions_);
  Regions regions_{definitions_, trace_};
  TypeId bytes_ = trace_.types.intern(untyped_bytes());
  Reading reading_{&trace_, bytes_, definitions_.from_score_p(), Communicators(definitions_, trace_),
                   Collectives(bytes_, !regions_.from_eztrace())};
  std::multimap<Ref, LocationRef> threads_;
};

}  // namespace
}  // namespace otf2_format

bool is_otf2_anchor(std::string_view start) {
  return start.size() > 6 && start.substr(2, 5) == std::string_view("OTF2\0", 5);
}

Trace read_otf2_trace(const std::filesystem::path& anchor) { return otf2_format::ArchiveReader(anchor).read(); }

}  // namespace mpirewind
