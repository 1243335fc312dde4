#include "traces/recorder/stacks/snapshot.hpp"

#include <linux/perf_event.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>

#include "traces/recorder/clock.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

// Frames further out are read from the living stack, where they seldom change.
constexpr std::size_t stack_copy_size = 16 << 10;

std::optional<Snapshot> snapshot_of_sleeper(pid_t thread, const Memory& memory) {
  const Duration used = processor_time_of(thread);
  // "running", or a system call with its arguments, followed by the two registers.
  const std::string call = system_call_of(thread);
  const std::size_t last = call.rfind(' ');
  unsigned long stack = 0;
  unsigned long counter = 0;
  if (last == std::string::npos || std::sscanf(&call[call.rfind(' ', last - 1) + 1], "%lx %lx", &stack, &counter) != 2)
    return std::nullopt;
  Snapshot snapshot{.stack = memory.copy(stack, stack_copy_size)};
  snapshot.registers[stack_pointer] = stack;
  snapshot.registers[program_counter] = counter;
  return processor_time_of(thread) == used ? std::optional(std::move(snapshot)) : std::nullopt;
}

// Has the kernel note a thread's state at a timer's interrupt, while the thread runs in user mode.
class KernelSampler {
 public:
  explicit KernelSampler(pid_t thread) {
    constexpr std::uint64_t period_ns = 100'000;
    // A filter of system calls may answer this one by killing the process.
    if (prctl(PR_GET_SECCOMP) > 0) return;
    perf_event_attr wanted{.type = PERF_TYPE_SOFTWARE, .size = sizeof wanted, .config = PERF_COUNT_SW_TASK_CLOCK};
    wanted.sample_period = period_ns;
    wanted.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    for (const unsigned bit : sampled_bits) wanted.sample_regs_user |= std::uint64_t{1} << bit;
    wanted.sample_stack_user = stack_copy_size;
    wanted.exclude_kernel = wanted.exclude_hv = 1;
    wanted.wakeup_events = 1;
    event_ = static_cast<int>(syscall(SYS_perf_event_open, &wanted, thread, -1, -1, PERF_FLAG_FD_CLOEXEC));
    // Since the mapping can be written, later samples are dropped and do not overwrite the first.
    if (event_ >= 0) ring_ = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, event_, 0);
  }
  ~KernelSampler() {
    if (works()) munmap(ring_, size_);
    if (event_ >= 0) close(event_);
  }
  KernelSampler(const KernelSampler&) = delete;
  KernelSampler& operator=(const KernelSampler&) = delete;

  bool works() const { return ring_ != MAP_FAILED; }

  std::optional<Snapshot> await_sample() const {
    constexpr int patience_ms = 2;
    pollfd ready{.fd = event_, .events = POLLIN};
    poll(&ready, 1, patience_ms);
    const auto& control = *static_cast<const perf_event_mmap_page*>(ring_);
    const auto* sample = reinterpret_cast<const Sample*>(static_cast<const char*>(ring_) + page_size_);
    if (__atomic_load_n(&control.data_head, __ATOMIC_ACQUIRE) < sizeof *sample ||
        sample->header.type != PERF_RECORD_SAMPLE || sample->header.size != sizeof *sample)
      return std::nullopt;
    Snapshot snapshot{.stack = {sample->stack.data(), std::min<std::size_t>(sample->stack_copied, stack_copy_size)}};
    for (std::size_t nth = 0; nth < sampled_registers.size(); ++nth)
      snapshot.registers[sampled_registers[nth]] = sample->registers[nth];
    return snapshot;
  }

 private:
  // Those that the address of a frame can rest on, as the kernel numbers them and as DWARF does.
#ifdef __aarch64__
  static constexpr std::array<unsigned, 4> sampled_bits{29, 30, 31, 32};
  static constexpr std::array sampled_registers{frame_pointer, link_register, stack_pointer, program_counter};
#else
  static constexpr std::array<unsigned, 10> sampled_bits{1, 6, 7, 8, 18, 19, 20, 21, 22, 23};
  static constexpr std::array<std::size_t, 10> sampled_registers{
      3, frame_pointer, stack_pointer, program_counter, 10, 11, 12, 13, 14, 15};
#endif

  struct Sample {
    perf_event_header header;
    std::uint64_t abi;
    std::array<std::uint64_t, sampled_bits.size()> registers;
    std::uint64_t stack_room;
    std::array<char, stack_copy_size> stack;
    std::uint64_t stack_copied;
  };

  std::size_t page_size_ = sysconf(_SC_PAGESIZE);
  std::size_t size_ = page_size_ + 2 * stack_copy_size;
  int event_ = -1;
  void* ring_ = MAP_FAILED;
};

}  // namespace

std::optional<Snapshot> snapshot_of(pid_t thread, const Memory& memory, Duration deadline) {
  if (processor == Processor::other) return std::nullopt;
  if (std::optional<Snapshot> asleep = snapshot_of_sleeper(thread, memory)) return asleep;
  const KernelSampler sampler(thread);
  while (sampler.works() && read_clock(CLOCK_MONOTONIC) < deadline && processor_time_of(thread) != Duration{}) {
    if (std::optional<Snapshot> running = sampler.await_sample()) return running;
    if (std::optional<Snapshot> asleep = snapshot_of_sleeper(thread, memory)) return asleep;
  }
  return snapshot_of_sleeper(thread, memory);
}

}  // namespace mpirewind::recorder
