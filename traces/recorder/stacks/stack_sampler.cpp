#include "traces/recorder/stacks/stack_sampler.hpp"

#include <algorithm>

#include "traces/recorder/linked_in.hpp"
#include "traces/recorder/stacks/machine_code.hpp"
#include "traces/recorder/stacks/unwinder.hpp"
#include "traces/recorder/state.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

using namespace std::chrono_literals;

class StackCollector {
 public:
  explicit StackCollector(const PythonThreads& python) : python_(python) {}

  // Threads that have not called MPI are many, and mostly alike, so their stacks count once.
  void add(pid_t thread, std::int64_t number, std::size_t room) {
    LoggedStack stack{.thread = number, .script = python_.stack_of(thread, memory_)};
    const std::size_t modules = stacks_.modules.size();
    for (const Word instruction : shown_instructions(thread, !stack.script.empty())) {
      const MappedBinary& binary = *code_.binary_at(instruction);
      const auto module = std::ranges::find(stacks_.modules, binary.identity) - stacks_.modules.begin();
      if (module == std::ssize(stacks_.modules)) stacks_.modules.push_back(binary.identity);
      stack.frames.emplace_back(module, instruction - binary.bias);
    }
    if ((stack.frames.empty() && stack.script.empty()) || std::ranges::count(stacks_.threads, stack) > 0) return;
    LoggedStack& added = stacks_.threads.emplace_back(std::move(stack));
    while (encoded(stacks_).size() > room && added.script.size() > 1) added.script.pop_back();
    if (encoded(stacks_).size() <= room) return;
    stacks_.threads.pop_back();
    stacks_.modules.resize(modules);
  }

  const LoggedStacks& stacks() const { return stacks_; }

 private:
  // A running thread may be caught where no table says how to go on, as in a stub of the linker's.
  UnwoundStack unwind_thread(pid_t thread) {
    constexpr int attempts_max = 3;
    UnwoundStack best;
    for (int attempt = 0; attempt < attempts_max && !best.complete; ++attempt) {
      const std::optional<Snapshot> snapshot = snapshot_of(thread, memory_, deadline_);
      if (!snapshot) break;
      UnwoundStack stack = unwind(*snapshot, code_, memory_);
      if (stack.complete || stack.instructions.size() > best.instructions.size()) best = std::move(stack);
    }
    return best;
  }

  // Of libc only the function that was called says anything, and the script's lines stand for the interpreter's frames.
  std::vector<Word> shown_instructions(pid_t thread, bool interpreted) {
    auto [frames, complete] = unwind_thread(thread);
    const auto in_binary_of = [this](Word other) {
      return [this, binary = code_.binary_at(other)](Word frame) { return code_.binary_at(frame) == binary; };
    };
    const auto in_libc = [this](Word frame) {
      const std::string& path = code_.binary_at(frame)->identity.path;
      return is_libc(path) || path == "[vdso]";
    };
    if (complete) frames.pop_back();
    while (complete && frames.size() > 1 && in_libc(frames.back())) frames.pop_back();
    const auto in_recorder = in_binary_of(to_word(&snapshot_of));
    std::erase_if(frames, [&](Word frame) { return is_linked_in() ? is_linked_code(frame) : in_recorder(frame); });
    const auto caller = std::ranges::find_if_not(frames, in_libc);
    if (caller != frames.begin()) {
      // That function may have jumped on to one without a name.
      const Word callee = caller != frames.end() ? callee_before(*caller + 1, memory_) : 0;
      if (code_.binary_at(callee) != nullptr && in_libc(callee)) caller[-1] = callee;
      frames.erase(frames.begin(), caller - 1);
    }
    if (interpreted) frames.erase(std::ranges::find_if(frames, in_binary_of(python_.interpreter())), frames.end());
    return frames;
  }

  const PythonThreads& python_;
  Memory memory_;
  CodeMap code_{memory_};
  // Pulses must go on, or the process would seem to have died.
  Duration deadline_ = read_clock(CLOCK_MONOTONIC) + 200ms;
  LoggedStacks stacks_;
};

}  // namespace

// A silence is looked at before any report could call it a hang, and then each time that it has doubled.
bool StackSampler::is_due(Duration quiet) {
  constexpr Duration first_look = 400ms;
  constexpr Duration interval_max = 5s;
  constexpr Duration free_cost = 100ms;
  constexpr int cost_ratio = 1000;
  if (quiet <= std::exchange(last_quiet_, quiet)) taken_at_ = {};
  const Duration age = read_clock(CLOCK_MONOTONIC) - state->clock.steady_origin();
  return quiet >= taken_at_ + std::clamp(taken_at_, first_look, interval_max) && spent_ < free_cost + age / cost_ratio;
}

std::string StackSampler::take(const std::map<pid_t, std::uint32_t>& numbers, const PythonThreads& python,
                               std::size_t room) {
  constexpr Duration cost_max = 50ms;
  const Duration before = read_clock(CLOCK_THREAD_CPUTIME_ID);
  taken_at_ = last_quiet_;
  StackCollector collector(python);
  const auto add = [&](pid_t thread, std::int64_t number) {
    if (read_clock(CLOCK_THREAD_CPUTIME_ID) - before < cost_max) collector.add(thread, number, room);
  };
  for (const auto& [thread, number] : numbers) add(thread, number);
  for (const auto& [thread, used] : list_threads()) {
    if (!numbers.contains(thread) && thread != this_thread_id()) add(thread, LoggedStack::unnumbered);
  }
  spent_ += read_clock(CLOCK_THREAD_CPUTIME_ID) - before;
  return encoded(collector.stacks());
}

}  // namespace mpirewind::recorder
