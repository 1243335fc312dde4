// All that the recorder knows about its process. It comes into being at MPI_Init and is never destroyed, since MPI may
// be called from exit handlers. One lock guards it, which is never held across the program's own MPI call.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <set>

#include "traces/recorder/buffer_watch.hpp"
#include "traces/recorder/clock.hpp"
#include "traces/recorder/handles.hpp"
#include "traces/recorder/invocation.hpp"
#include "traces/recorder/journal.hpp"
#include "traces/recorder/long_array.hpp"
#include "traces/recorder/sites_under_python.hpp"
#include "traces/recorder/stacks/python_threads.hpp"
#include "traces/recorder/steering.hpp"
#include "traces/recorder/thread_watch.hpp"
#include "traces/recorder/usage_sampler.hpp"
#include "traces/recorder/window_polls.hpp"

namespace mpirewind::recorder {

// A communicator, a window or a file.
struct CommInfo {
  Object kind = Object::communicator;
  int rank = -1;
  int size = 0;
  int remote_size = 0;  // 0 in an intracommunicator
  Handle session = Handle::null;
  bool neighbours_known = false;
  bool synced = false;  // MPI_Win_sync was logged since the last lock or unlock
  std::vector<std::int64_t> sources;
  std::vector<std::int64_t> destinations;
  Origin origin;
  Origin attached_buffer;
  std::uint64_t name = Traffic::uncounted;  // these four are as in Traffic
  std::uint64_t collectives = 0;
  Counters balances;
  Counters offspring;
  Counters persistent_requests;  // of collectives, and of partitioned messages for each peer and tag

  bool is_inter() const { return remote_size > 0; }
  std::size_t peers() const { return is_inter() ? remote_size : size; }
};

// A request or a matched message.
struct RequestInfo {
  bool persistent = false;
  bool active = false;
  bool wildcard = false;
  bool cancelled = false;
  bool is_partitioned_send = false;
  bool in_long_array = false;
  Counted counts = Counted::nothing;
  std::uint32_t start_site = 0;  // of the call that last started it, if it is persistent
  Ticks started = 0;
  Origin origin;
};

struct TypeInfo {
  LoggedType description;
  LoggedTypeId number = 0;
  bool committed = false;
  bool predefined = false;
  Footprint footprint;

  Footprint times(std::int64_t count) const { return footprint.repeated(count, description.extent); }
};

struct GroupInfo {
  Handle session = Handle::null;
};

struct SessionInfo {
  Word value = 0;
  Handle number = Handle::none;
  Origin attached_buffer;
};

struct NoInfo {};

struct ThreadNumbers {
  FreeNumbers comms;
  FreeNumbers requests;
  FreeNumbers types;
  FreeNumbers groups;
  FreeNumbers ports;
  FreeNumbers ops;
  FreeNumbers sessions;
};

struct ThreadState {
  static constexpr std::uint32_t unnumbered = UINT32_MAX;

  bool alive = true;
  bool busy = false;           // inside the recorder, where a signal handler's MPI call must not follow
  bool is_in_routine = false;  // see routine_calls.hpp
  std::uint32_t number = unnumbered;
  ThreadSlot spare_slot;
  ThreadSlot* slot = &spare_slot;
  std::size_t depth = 0;
  std::array<Invocation*, 4> calls{};   // in progress; the later ones are made by the program's callbacks
  std::array<Invocation, 4> own_calls;  // for those that no site keeps
  Ticks last_end = 0;
  std::uint64_t finished_calls = 0;
  std::uint32_t last_entry = 0;  // in the dictionary, of its last call as it was entered
  PollRun run;
  std::uint64_t spun = no_run;  // as in its latest Invocation that has one
  WorkMeter meter;
  WindowPolls window_polls;
  ThreadNumbers free;
  clockid_t processor_clock{};
  pid_t id = 0;
  SteeredThread steered;
};

inline constexpr int thread_multiple = 3;

enum class Phase : std::uint8_t { dormant, initialising, recording, finalised, off };

struct LiveWindow {
  struct Part {
    std::int64_t owner = -1;  // unless it is another rank's, of a shared window
    Word base = 0;
    Word size = 0;
  };

  Handle handle = Handle::none;
  std::vector<Part> parts;
};

struct State {
  State(Library found, const Clock& started, std::unique_ptr<LogFile> file, std::int32_t job_size)
      : library(std::move(found)),
        abi(library.abi),
        clock(started),
        journal(std::move(file), clock.origin(), job_size) {}

  Library library;
  Abi abi;
  Clock clock;
  Journal journal;
  CallSites sites;
  UsageSampler usage;
  std::deque<Invocation> repeatable_calls;
  HandleTable<CommInfo> comms;
  HandleTable<RequestInfo> requests;
  HandleTable<TypeInfo> types;
  HandleTable<TypeInfo> lent_types;  // predefined, or handed out by the library; their numbers are not logged
  FreeNumbers free_lent_types;
  std::vector<Word> predefined_types;  // of Open MPI, whose handles do not show it
  std::pair<Word, LoggedTypeId> last_predefined_type{0, raw(TypeId::unknown)};
  HandleTable<GroupInfo> groups;
  HandleTable<NoInfo> ports;
  HandleTable<NoInfo> ops;
  bool parent_taken = false;
  bool has_world_model = false;  // between MPI_Init and MPI_Finalize
  std::vector<SessionInfo> sessions;
  HandleTable<NoInfo> session_numbers;
  Origin tag_bound_query;
  Origin attached_buffer;
  std::vector<LiveWindow> windows;         // oldest first
  std::set<std::uint32_t> window_threads;  // that have made or freed one
  LongArray long_array;
  std::unique_ptr<Steering> steering;
  std::unique_ptr<BufferWatch> buffers;  // if they are checked

  std::mutex mutex;
  std::atomic<bool> contended = false;  // a process with one thread in MPI spares itself the lock
  std::mutex threads_mutex;             // guards `threads` and `pulse` against the heartbeat
  std::deque<ThreadState> threads;
  ThreadWatch thread_watch;
  PythonThreads python = PythonThreads::find();
  SitesUnderPython sites_under_python;
  std::uint32_t threads_numbered = 0;
  pthread_key_t thread_end{};
  int thread_level = 0;
  Pulse pulse;
  std::uint64_t pulses = 0;
  pid_t pid = 0;

  LogHeader& header() { return journal.file().header(); }
  void mark(std::uint32_t marks) { __atomic_fetch_or(&header().marks, marks, __ATOMIC_RELEASE); }
};

inline std::atomic<Phase> phase = Phase::dormant;
inline State* state = nullptr;
inline thread_local ThreadState* current_thread = nullptr;

[[gnu::always_inline]] inline std::unique_lock<std::mutex> lock_state() {
  return state->contended.load(std::memory_order_relaxed) ? std::unique_lock(state->mutex)
                                                          : std::unique_lock<std::mutex>();
}

// At the first MPI_Init or MPI_Session_init. Unless the phase is then `initialising`, this process goes unrecorded.
void start_recording(Function function);
// After each of those that has succeeded.
void note_start(Invocation& init);
// Makes the state of the calling thread.
ThreadState& join_thread();
// At the thread's first call that is recorded.
void number_thread(ThreadState& thread);

}  // namespace mpirewind::recorder
