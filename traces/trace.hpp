// A Trace is what happened in one run, whichever format it came from. It holds facts and no beliefs: what a thread
// would do in another run is the Program's business. Handles stay as each process numbered them, and ranks stay
// relative to the communicator that they were passed with.
#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "traces/call.hpp"
#include "traces/datatype.hpp"
#include "traces/interner.hpp"
#include "traces/sequence.hpp"

namespace mpirewind {

struct Frame {
  std::string module;        // path of the executable or shared library
  std::uint64_t offset = 0;  // in the module
  std::string function;
  std::string file;
  std::uint32_t line = 0;

  friend auto operator<=>(const Frame&, const Frame&) = default;
};

// Innermost frame first. A call's stack starts at the program's own frame: MPI's and the recorder's are left out.
using Stack = std::vector<Frame>;
using List = std::vector<std::int64_t>;

// The lines of a `for`, `while` or `do` statement.
struct SourceLoop {
  std::uint32_t first = 0;
  std::uint32_t last = 0;
  std::uint32_t count = 0;  // of its iterations, if the source fixes it

  bool holds(std::uint32_t line) const { return line >= first && line <= last; }
  friend auto operator<=>(const SourceLoop&, const SourceLoop&) = default;
};

struct LineRange {
  std::uint32_t first = 0;
  std::uint32_t last = 0;

  bool holds(std::uint32_t line) const { return line >= first && line <= last; }
  friend bool operator==(const LineRange&, const LineRange&) = default;
};

// What the text of some lines shows, and their calls do not.
struct LineFact {
  // Files store these numbers.
  enum class Kind : std::uint8_t {
    reply,               // the peer of a send or a receive is a status's source
    counted_peer,        // it goes by a counter
    call_of_some_ranks,  // a function of another file is called under a condition on the rank, or with what differs
    step_loop,           // an outermost loop speaks of steps, cycles or the like
    occasional,         // a condition that may change from one pass of a loop to the next, and the lines that it guards
    periodic,           // such a one that turns true again and again
    call_with_setting,  // a function of another file is passed a whole number that is no size
    acquiring,          // a periodic branch that makes a communicator, a window or a file, and frees none
    with_block,         // of Python's, whose exit is made from its first line
    merged,             // the compiler may have made one call of those on its first and last line
    // A statement of a loop that leads to a branch which has not run yet:
    will_acquire,       // an acquiring one
    will_release,       // one that frees an object
    will_complete,      // or completes a request
    frees_memory,       // one that does so past some bound, or allocates only up to one, whether it has run or not
    will_run_again,     // a constructor that makes objects, and to which such a statement leads
    opens_descriptor,   // one that opens a file every so often in a loop that closes none, whether it has run or not
    caches_descriptor,  // one that opens a file, and may stop doing so
    // Found in the whole program, as those are:
    may_end,       // lines under a condition that may turn false for good
    wrapping_tag,  // a send or a receive whose tag may be wrapped round or set back
  };

  LineRange lines;
  Kind kind = Kind::reply;

  friend bool operator==(const LineFact&, const LineFact&) = default;
};

// A file of the program whose text was at hand. Calls alone cannot tell an inner loop from a branch that is taken now
// and then, and this can.
struct SourceFile {
  std::string path;                    // as frames have it
  std::vector<SourceLoop> loops;       // by their first lines
  std::vector<LineRange> cache_fills;  // which keep what they make, and run or not by what they did before
  std::vector<LineFact> facts;

  // The first line of the innermost fact of this kind that holds the line, or 0.
  std::uint32_t start_of(LineFact::Kind kind, std::uint32_t line) const;
  friend bool operator==(const SourceFile&, const SourceFile&) = default;
};

enum class Fate : std::uint8_t {
  exited,     // by itself, with status `code`, whether or not it called MPI_Finalize
  signalled,  // died of fatal signal `code`, which it caused itself
  vanished,   // died without a word while the rest of the job lived, as under the out-of-memory killer
  stopped,    // ended together with the job, or still running when the trace was read
  unknown,    // its log is missing or cut short, so it may have done anything after its last event
};

// Where a thread stood after its process had finished its last call.
struct ThreadStack {
  std::optional<std::uint32_t> thread;  // among those of its process; nothing if it made no MPI call
  SiteId stack = SiteId::none;

  friend bool operator==(const ThreadStack&, const ThreadStack&) = default;
};

// What ends a loop, as far as its source shows.
enum class LoopExit : std::uint8_t {
  found,    // only something that its body finds, so it waits
  fixed,    // only a count or the clock, whatever its body finds
  unknown,  // either might, or the source does not tell
};

// How a process's record ends.
struct Ending {
  Fate fate = Fate::exited;
  int code = 0;
  SiteId fault = SiteId::none;      // the stack of a fatal signal, from the faulting frame outwards
  Duration quiet{};                 // for how long it was last seen to finish no call; a failed poll is not one
  bool working = false;             // whether a thread computed in that time, outside MPI or between its polls
  bool all_threads_in_mpi = false;  // known to have no thread of the program's own outside MPI, which could yet call
  std::vector<ThreadStack> stacks;
  LoopExit window_loop = LoopExit::found;  // of the loop in which it last polled a window, if its record ends in one

  friend bool operator==(const Ending&, const Ending&) = default;
};

struct Thread {
  ProcessId process = ProcessId::none;
  Sequence events;
};

struct Process {
  JobId job = JobId::first;
  Rank rank{};  // in its job's MPI_COMM_WORLD
  TextId host = TextId::none;
  std::int64_t pid = 0;
  std::vector<ThreadId> threads;  // at least one; the first is the one that called MPI_Init
  Ending ending;
};

// The processes of one MPI_COMM_WORLD, which have consecutive ids.
struct Job {
  ProcessId first{};
  std::uint32_t size = 0;
  bool spawned = false;  // by a recorded call, and not from the start
};

// Something that the trace should hold and does not. A trace with a gap never passes.
struct Gap {
  ProcessId process = ProcessId::none;
  std::string cause;  // a full sentence without the full stop
  bool hole = false;  // calls are missing or guessed before the end of a record, so those that remain may not fit

  friend bool operator==(const Gap&, const Gap&) = default;
};

// A fault that the recorder was asked to inject.
struct Injection {
  std::string fault;              // as --fault takes it
  std::vector<ProcessId> struck;  // ascending

  friend bool operator==(const Injection&, const Injection&) = default;
};

// What the calls are like, known without reading them.
struct Census {
  std::uint64_t calls = 0;  // a run of failed polls counts once
  std::bitset<function_count> functions;
  bool wildcards = false;
  bool unusual_outcomes = false;  // some call was rejected or is unfinished
  bool usage_samples = false;

  // Takes note of all but the number of calls.
  void note(const Call& call);
};

struct Trace {
  std::string library;  // the first line of MPI_Get_library_version, or empty if unknown
  std::vector<std::pair<std::string, std::string>> settings;  // the MPI settings found in the environment
  std::optional<int> launcher_status;                         // if the launcher was seen to end by itself
  bool running = false;                  // some process was alive when the recording was read; no file keeps this
  Duration whole_from{};                 // earlier calls may be missing, as the logs lack their starts; likewise
  std::vector<std::string> blind_spots;  // what the source format cannot show
  std::vector<Gap> gaps;
  std::vector<SourceFile> sources;
  std::vector<Injection> injections;

  std::vector<Job> jobs;
  std::vector<Process> processes;
  std::vector<Thread> threads;
  Census census;

  Interner<SiteId, Stack> sites;
  Interner<TextId, std::string> texts;
  Interner<ListId, List> lists;
  Interner<TypeId, Datatype> types = reserved_types();

  // Adds a job of `size` processes with one empty thread each.
  JobId add_job(std::uint32_t size, bool spawned = false);
  ThreadId add_thread(ProcessId process);
  // The one way to add an event, since it keeps the census.
  void append(ThreadId thread, const Event& event);
  void seal();
  // Drops a thread's events from this one on, after which the fate of its process is unknown. The census is stale
  // until validate().
  void cut(EventRef first_dropped);

  const Job& operator[](JobId job) const { return jobs[index(job)]; }
  const Process& operator[](ProcessId process) const { return processes[index(process)]; }
  Process& operator[](ProcessId process) { return processes[index(process)]; }
  const Thread& operator[](ThreadId thread) const { return threads[index(thread)]; }
  Event operator[](EventRef event) const { return threads[index(event.thread)].events.at(event.position); }
  // Without its timing, which costs more to read.
  Call call(EventRef event) const { return threads[index(event.thread)].events.call(event.position); }

  ListId intern(std::span<const Completion> completions);
  std::vector<Completion> completions(const Call& call) const;

  // Null unless the text of its file was at hand.
  const SourceFile* source_of(const Frame& frame) const;

  // "R" in the first job, and "J:R" in the J-th job after it.
  std::string name_of(ProcessId process) const;

  static Interner<TypeId, Datatype> reserved_types();
};

}  // namespace mpirewind
