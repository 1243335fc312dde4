#include "traces/recorder/state.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "traces/log/launcher.hpp"
#include "traces/recorder/arguments.hpp"
#include "traces/recorder/bus_errors.hpp"
#include "traces/recorder/heartbeat.hpp"
#include "traces/recorder/identity.hpp"
#include "traces/recorder/last_words.hpp"
#include "traces/recorder/library_settings.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

Bytes log_size_max(std::int32_t job_size) {
  constexpr std::uint64_t mebibyte = 1 << 20;
  const std::uint64_t asked = std::strtoull(environment("MPIREWIND_MAX_BYTES").c_str(), nullptr, 10);
  if (asked > 0) return {std::clamp(asked, log_size_min, mebibyte << 20U)};
  return {std::clamp(65536 * mebibyte / std::max(job_size, 1), 4 * mebibyte, 512 * mebibyte)};
}

void make_folders(const std::string& path) {
  for (std::size_t slash = 0; slash != std::string::npos;) {
    slash = path.find('/', slash + 1);
    mkdir(path.substr(0, slash).c_str(), 0777);
  }
}

std::string log_stem(const std::string& folder, const LogIdentity& identity, std::int32_t rank) {
  std::string host = identity.host;
  std::ranges::replace(host, '/', '_');
  return folder + "/" + std::to_string(std::max(rank, 0)) + "." + host + "." + std::to_string(identity.pid);
}

void leave_thread(void* ended) {
  auto& thread = *static_cast<ThreadState*>(ended);
  current_thread = nullptr;
  if (phase == Phase::off) return;
  const auto lock = lock_state();
  thread.window_polls.close(thread);
  if (thread.run.serial != 0) state->journal.end_run(thread.run, *thread.slot);
  // A thread that was cancelled inside a call keeps its slot, which shows that call.
  if (thread.depth > 0) return;
  state->comms.inherit(thread.free.comms);
  state->requests.inherit(thread.free.requests);
  state->types.inherit(thread.free.types);
  state->groups.inherit(thread.free.groups);
  state->ports.inherit(thread.free.ports);
  state->ops.inherit(thread.free.ops);
  state->session_numbers.inherit(thread.free.sessions);
  const std::scoped_lock threads_lock(state->threads_mutex);
  thread.alive = false;
}

void leave_to_parent() {
  if (phase.exchange(Phase::off) != Phase::off) state->journal.file().abandon();
}

}  // namespace

void start_recording(Function function) {
  phase = Phase::off;
  const std::string folder = environment("MPIREWIND_DIR");
  const Launch launch = current_launch();
  // What holds for the whole job is said by its first process, or by `record`.
  const bool speaks = launch.rank <= 0 && environment("MPIREWIND_RUN").empty();
  if (folder.empty()) {
    if (speaks) say("MPIREWIND_DIR is not set, so nothing is recorded");
    return;
  }
  Library library = identify_library();
  const Clock clock;
  const LogIdentity identity = identify_process(library.version, clock);
  Pulse pulse{
      .ticks = clock.origin(), .steady_ns = identity.origin_steady_ns, .rank = launch.rank, .size = launch.size};
  pulse.sum = pulse.expected_sum();
  make_folders(folder);
  auto file =
      LogFile::create(log_stem(folder, identity, launch.rank), encoded(identity), pulse, log_size_max(launch.size));
  if (!file) {
    // `record` speaks for a log that was made and stayed empty.
    const bool made = errno == EFBIG || errno == ENOSPC || errno == EDQUOT;
    if (speaks || (launch.rank <= 0 && !made))
      say("the job runs unrecorded: cannot write to " + folder + ": " + std::strerror(errno));
    return;
  }
  if (!library.known) {
    file->lose(Loss::unknown_library);
    if (speaks) say("the job runs unrecorded: " + std::string(describe(file->header().loss)));
    return;
  }

  state = new State(std::move(library), clock, std::move(file), launch.size);
  state->pulse = pulse;
  state->pid = getpid();
  state->contended = !state->journal.file().mapped();
  pthread_key_create(&state->thread_end, leave_thread);
  pthread_atfork(nullptr, nullptr, leave_to_parent);
  executable_path();
  guard_against_bus_errors();
  if (function != Function::Init) state->thread_watch.before_init();
  phase = Phase::initialising;
  start_heartbeat();
}

// A session's thread level is taken to be the highest.
void note_start(Invocation& init) {
  const Abi& abi = state->abi;
  int level = thread_multiple;
  if (!init.has(Role::session)) {
    state->has_world_model = true;
    ask<"PMPI_Query_thread">(&level);
    init.revise().value = level = abi.thread_level(level);
  }
  state->thread_level = std::max(state->thread_level, level);
  if (level == thread_multiple) state->contended = true;
  if (phase == Phase::finalised) phase = Phase::recording;
  if (phase != Phase::initialising) return;
  state->comms[state->comms.add(init.thread->free.comms, abi.comm_world)] =
      state->has_world_model ? ask_about_comm(abi.comm_world) : ask_about_job(state->sessions.front().value);
  state->comms[state->comms.add(init.thread->free.comms, abi.comm_self)] = {.rank = 0, .size = 1};
  state->comms[Handle::world].origin = {init.logged, init.start};
  state->comms[Handle::world].name = Traffic::world;
  state->comms[Handle::self].name = Traffic::self_of(state->comms[Handle::world].rank);
  list_predefined_types();
  LoggedSettings settings = ask_for_settings(state->library, state->has_world_model);
  if (environment(checks_buffers_setting) == "1") {
    state->buffers = std::make_unique<BufferWatch>();
    settings.emplace_back(checks_buffers_setting, "1");
  }
  state->journal.note(settings);

  int parents = 0;
  Word parent = 0;
  if (state->has_world_model && ask<"PMPI_Comm_get_parent">(&parent) == 0 && parent != abi.comm_null)
    ask<"PMPI_Comm_remote_size">(parent, &parents);
  state->clock.calibrate();
  {
    const std::scoped_lock lock(state->threads_mutex);
    if (state->thread_level == thread_multiple) state->thread_watch.after_init();
    state->pulse.rank = state->comms[Handle::world].rank;
    state->pulse.size = state->comms[Handle::world].size;
    state->pulse.parents = parents;
    state->pulse.initialised = state->clock.now();
    write_pulse();
  }
  state->steering = Steering::load(state->pulse.rank, state->pulse.size);
  if (state->steering) state->steering->attach(init.thread->steered, init.thread->number);
  watch_fatal_signals();
  phase = Phase::recording;
}

ThreadState& join_thread() {
  guard_against_bus_errors();
  // A first thread that is inside the recorder without the lock, against its thread level, gets time to leave.
  if (phase != Phase::initialising && !state->contended.exchange(true)) usleep(1000);
  const std::scoped_lock lock(state->mutex, state->threads_mutex);
  auto& threads = state->threads;
  const std::size_t place = std::ranges::find(threads, false, &ThreadState::alive) - threads.begin();
  if (place == threads.size()) threads.emplace_back();
  ThreadState& thread = threads[place];
  thread = {};
  auto& slots = state->header().slots;
  thread.slot = place < slots.size() ? &slots[place] : &thread.spare_slot;
  if (place >= slots.size()) state->mark(log_mark::crowded);
  thread.id = this_thread_id();
  pthread_getcpuclockid(pthread_self(), &thread.processor_clock);
  pthread_setspecific(state->thread_end, &thread);
  return *(current_thread = &thread);
}

void number_thread(ThreadState& thread) {
  thread.number = state->threads_numbered++;
  *thread.slot = {.thread = thread.number};
  if (state->steering) state->steering->attach(thread.steered, thread.number);
}

}  // namespace mpirewind::recorder
