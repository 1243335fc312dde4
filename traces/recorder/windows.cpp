// Calls on a window: synchronisation and access (MPI 4.1, chapter 12).
#include "traces/recorder/arguments.hpp"

namespace mpirewind::recorder {
namespace {

struct AssertionBits {
  Assertion assertion;
  ByAbi<unsigned> bits;
};

constexpr std::array<AssertionBits, 5> assertion_bits{{
    {Assertion::nocheck, {1, 1024, 1024}},
    {Assertion::nostore, {8, 2048, 8192}},
    {Assertion::noput, {4, 4096, 4096}},
    {Assertion::noprecede, {2, 8192, 2048}},
    {Assertion::nosucceed, {16, 16384, 16384}},
}};

Assertions assertions_of(const Invocation& call) {
  auto passed = static_cast<unsigned>(call.integer(Role::assertion));
  Assertions assertions = Assertions::none();
  for (const auto& [assertion, bits] : assertion_bits) {
    const unsigned bit = bits[index(call.abi->kind)];
    if ((passed & bit) != 0) assertions.add(assertion);
    passed &= ~bit;
  }
  if (passed != 0) assertions.add(Assertion::other);
  return assertions;
}

void read_access(Invocation& call) {
  CallFields& fixed = call.logged.fixed;
  fixed.send.count = call.has(Role::count) ? call.count(Role::count) : 1;
  fixed.send.type = find_type(call, call.handle(Role::type));
  if (call.has(Role::op)) fixed.reduction = call.abi->reduction(call.handle(Role::op));
  if (!call.has(Role::receive_count)) return;
  fixed.receive.count = call.count(Role::receive_count);
  fixed.receive.type = find_type(call, call.handle(Role::receive_type));
}

// The displacements of a dynamic window are addresses. So is its distance from another, which a plain recording omits.
std::optional<LiveWindow::Part> memory_given_to(const Invocation& maker) {
  if (maker.has(Role::base)) return LiveWindow::Part{-1, maker.word(Role::base), maker.word(Role::window_size)};
  if (!maker.has(Role::window_size) && state->buffers) return LiveWindow::Part{-1, 0, UINTPTR_MAX};
  return std::nullopt;
}

// A call that allocates the memory gives its address just before the window.
std::vector<LiveWindow::Part> parts_of_window(const Invocation& maker) {
  if (const auto given = memory_given_to(maker)) return {*given};
  if (!maker.has(Role::window_size)) return {};
  std::vector<LiveWindow::Part> parts;
  if (const Word size = maker.word(Role::window_size); size > 0)
    parts.push_back({-1, *reinterpret_cast<const Word*>((&maker.word(Role::made))[-1]), size});
  const CommInfo& comm = comm_of(maker);
  for (int rank = 0; maker.binding->function == Function::Win_allocate_shared && rank < comm.size; ++rank) {
    LiveWindow::Part part{rank};
    int unit = 0;
    const Word window = maker.handle_behind(Role::made, Object::window);
    if (rank != comm.rank && ask<"PMPI_Win_shared_query">(window, rank, &part.size, &unit, &part.base) == 0)
      parts.push_back(part);
  }
  return parts;
}

}  // namespace

void read_window_memory(Invocation& call) {
  const bool is_dynamic = !call.has(Role::window_size);
  std::vector<std::int64_t> memory{0, 1};
  if (!is_dynamic) memory = {static_cast<std::int64_t>(call.word(Role::window_size)), call.count(Role::window_unit)};
  if (call.meaning->variant == Variant::given_memory) call.logged.fixed.value = memory.front();
  const std::optional<LiveWindow::Part> own = memory_given_to(call);
  // The order in which several threads make and free their windows is not in the trace.
  state->window_threads.insert(call.thread->number);
  const bool knows_ages = state->window_threads.size() == 1;
  for (auto other = state->windows.rbegin(); own && other != state->windows.rend(); ++other) {
    for (const auto& [owner, base, size] : other->parts) {
      if (std::max(own->base, base) < std::min(own->base + own->size, base + size))
        memory.insert(memory.end(), {knows_ages ? other - state->windows.rbegin() + 1 : 0, owner,
                                     static_cast<std::int64_t>(own->base - base)});
    }
  }
  if (!is_dynamic || memory.size() > 2) call.add_list(CallList::displacements, memory);
}

void follow_windows(const Invocation& call) {
  const CallFields& fixed = call.logged.fixed;
  if (call.meaning->frees == Object::window) {
    state->window_threads.insert(call.thread->number);
    std::erase_if(state->windows, [&](const LiveWindow& window) { return window.handle == fixed.comm; });
  }
  if (call.meaning->makes == Object::window) state->windows.push_back({fixed.made, parts_of_window(call)});
}

bool read_window_call(Invocation& call) {
  CallFields& fixed = call.logged.fixed;
  const Action action = call.meaning->action;
  const Assertions assertions = call.has(Role::assertion) ? assertions_of(call) : Assertions{};
  fixed.assertions = static_cast<std::uint8_t>(assertions.bits);
  const bool locks = action == Action::window_lock || action == Action::window_unlock;
  if (locks || call.meaning->variant == Variant::flush) fixed.send.peer = Rank::any;
  if (call.has(Role::dest)) fixed.send.peer = call.abi->rank(call.integer(Role::dest));
  if (call.has(Role::value)) fixed.value = call.integer(Role::value) == call.abi->lock_exclusive ? 1 : 0;
  if (call.has(Role::group)) {
    fixed.value = assertions.has(Assertion::nocheck) ? 1 : 0;
    read_group(call, CallList::items);
  }
  if (action == Action::window_access) read_access(call);

  // Programs spin on MPI_Win_sync, which is no progress. Its first call under the same locks stands for the rest,
  // unless they go on for long.
  if (locks) comm_of(call).synced = false;
  return call.binding->function != Function::Win_sync || raw(fixed.comm) < 0 ||
         !std::exchange(comm_of(call).synced, true) || call.thread->window_polls.counts_sync(call);
}

}  // namespace mpirewind::recorder
