// Gives the recorder's unwinder threads that stand still, and prints the functions that it finds. An emulator shows no
// registers in /proc, so they come from a signal: all of them, as from a sample, and then the two that /proc would
// give.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>

#include "traces/recorder/stacks/machine_code.hpp"
#include "traces/recorder/stacks/unwinder.hpp"

using namespace mpirewind::recorder;

static pthread_mutex_t taken = PTHREAD_MUTEX_INITIALIZER;
static std::atomic<const mcontext_t*> stopped;
static std::atomic<bool> arrived;
static volatile int counter;

// Each counts after its call, which is then no jump.
extern "C" {
[[gnu::noinline]] void computes() {
  for (arrived = true; counter >= 0;) continue;
}
[[gnu::noinline]] void pauses_under_array() {
  asm volatile("" : : "r"(__builtin_alloca(3000 + counter)));
  arrived = true;
  counter = pause();
}
[[gnu::noinline]] void locks() {
  arrived = true;
  counter = pthread_mutex_lock(&taken);
}
// syscall() saves nothing, so its caller is known only by the link register.
[[gnu::noinline]] void calls_leaf() { counter = static_cast<int>(syscall(SYS_ppoll, nullptr, 0, nullptr, nullptr)); }
[[gnu::noinline]] void waits() {
  arrived = true;
  calls_leaf();
  counter = 3;
}
[[gnu::noinline]] void middle(void (*scene)()) {
  scene();
  counter = 1;
}
[[gnu::noinline]] void* outer(void* scene) {
  middle(reinterpret_cast<void (*)()>(scene));
  counter = 2;
  return nullptr;
}
}

static void stop_here(int /*signal*/, siginfo_t* /*info*/, void* context) {
  stopped = &static_cast<const ucontext_t*>(context)->uc_mcontext;
  while (true) pause();
}

static void print_walk(const Snapshot& snapshot) {
  Memory memory;
  CodeMap code(memory);
  const UnwoundStack stack = unwind(snapshot, code, memory);
  const auto is_ours = [&](Word address) { return code.binary_at(address) == code.binary_at(to_word(&outer)); };
  const auto print_name = [](Word address) {
    Dl_info found{};
    dladdr(reinterpret_cast<void*>(address), &found);
    std::printf("%s ", found.dli_sname != nullptr ? found.dli_sname : "?");
  };
  const auto first = std::ranges::find_if(stack.instructions, is_ours);
  if (first != stack.instructions.begin() && first != stack.instructions.end())
    print_name(callee_before(*first + 1, memory));
  for (const Word instruction : stack.instructions) {
    if (is_ours(instruction)) print_name(instruction);
  }
  std::puts(stack.complete ? "complete" : "incomplete");
}

int main() {
  struct sigaction action {};
  action.sa_sigaction = stop_here;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGUSR1, &action, nullptr);
  pthread_mutex_lock(&taken);
  for (void (*scene)() : {computes, pauses_under_array, locks, waits}) {
    pthread_t thread{};
    pthread_create(&thread, nullptr, outer, reinterpret_cast<void*>(scene));
    while (!arrived.exchange(false)) usleep(1000);
    sleep(1);
    pthread_kill(thread, SIGUSR1);
    while (stopped == nullptr) usleep(1000);
    const mcontext_t& context = *stopped.exchange(nullptr);
    Snapshot asleep;
    asleep.registers[stack_pointer] = context.sp;
    asleep.registers[program_counter] = context.pc;
    Snapshot sampled = asleep;
    sampled.registers[frame_pointer] = context.regs[frame_pointer];
    sampled.registers[link_register] = context.regs[link_register];
    print_walk(sampled);
    if (scene != computes) print_walk(asleep);
  }
  std::fflush(stdout);
  _exit(0);
}
