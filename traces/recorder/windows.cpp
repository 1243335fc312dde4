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

}  // namespace

void read_window_memory(Invocation& call) {
  const auto size = static_cast<std::int64_t>(call.word(Role::window_size));
  if (call.meaning->variant == Variant::given_memory) call.logged.fixed.value = size;
  std::vector<std::int64_t> memory{size, call.count(Role::window_unit)};
  // The order in which threads make their windows is not in the trace.
  const bool may_overlap = call.has(Role::base) && state->threads_numbered <= 1;
  for (auto other = state->windows.rbegin(); may_overlap && other != state->windows.rend(); ++other) {
    const Word base = call.word(Role::base);
    if (std::max(base, other->base) < std::min(base + static_cast<Word>(size), other->base + other->size))
      memory.insert(memory.end(), {other - state->windows.rbegin() + 1, static_cast<std::int64_t>(base - other->base)});
  }
  call.add_list(CallList::displacements, memory);
}

// A call that allocates the memory gives its address just before the window.
void follow_windows(const Invocation& call) {
  const CallFields& fixed = call.logged.fixed;
  if (call.meaning->frees == Object::window)
    std::erase_if(state->windows, [&](const LiveWindow& window) { return window.handle == fixed.comm; });
  if (call.meaning->makes != Object::window) return;
  LiveWindow& made = state->windows.emplace_back(LiveWindow{fixed.made});
  if (!call.has(Role::window_size) || call.word(Role::window_size) == 0) return;
  made.size = call.word(Role::window_size);
  made.base =
      call.has(Role::base) ? call.word(Role::base) : *reinterpret_cast<const Word*>((&call.word(Role::made))[-1]);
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
