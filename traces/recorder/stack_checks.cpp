#include "traces/recorder/stack_checks.hpp"

namespace mpirewind::recorder {
namespace {

using StackChecks = std::vector<StackCheck>;

// A call pushes its return address, and the callee's first pushes save the registers that it changes.
std::optional<StackChecks> checks_on_x86_64(const FrameRecord& innermost, std::span<const UnwoundFrame> frames) {
  constexpr Word realignment_max = 96;
  StackChecks checks;
  const Word* saved_pointer = &innermost.callers_frame;
  for (std::size_t at = 0; at < frames.size(); ++at) {
    const UnwoundFrame& frame = frames[at];
    const auto* slot = reinterpret_cast<const Word*>(frame.stack) - 1;
    if (*slot != frame.return_address) return std::nullopt;
    checks.push_back({slot, frame.return_address});
    if (at + 1 == frames.size()) break;
    // The frame inside this one has changed the register, so it pushed the old value.
    if (at > 0 && frame.frame_pointer != frames[at - 1].frame_pointer) {
      const auto* lowest = std::max(slot - 16, reinterpret_cast<const Word*>(frames[at - 1].stack));
      for (saved_pointer = slot - 1; saved_pointer > lowest && *saved_pointer != frame.frame_pointer;) --saved_pointer;
    }
    if (frames[at + 1].stack - frame.frame_pointer > realignment_max) continue;
    if (*saved_pointer != frame.frame_pointer) return std::nullopt;
    checks.push_back({saved_pointer, frame.frame_pointer});
  }
  return checks;
}

// The words of a callee's frame among which it has saved its caller's registers. Its frame record may lie anywhere in
// the frame (AAPCS64, "The Frame Pointer"). One that keeps no record has a fixed size, and is searched whole.
std::span<const Word> saving_area(const UnwoundFrame& callee, const UnwoundFrame& caller) {
  constexpr Word searched_size_max = 64 << 10;
  const Word size = caller.stack - callee.stack;
  if (const Word offset = callee.frame_pointer - callee.stack; offset < size && size - offset >= sizeof(FrameRecord)) {
    const FrameRecord& record = record_at(reinterpret_cast<const void*>(callee.frame_pointer));
    if (record.callers_frame == caller.frame_pointer && record.return_address() == caller.return_address)
      return {&record.callers_frame, 2};
  }
  return {reinterpret_cast<const Word*>(callee.stack), size <= searched_size_max ? size / sizeof(Word) : 0};
}

// A stale copy among these can only make a check fail. A signature rests on the address and the stack pointer alone, so
// it is compared too.
StackChecks copies_of(Word address, std::span<const Word> area) {
  StackChecks copies;
  for (const Word& word : area) {
    if (without_signature(word) == address) copies.push_back({&word, word});
  }
  return copies;
}

// A call leaves its return address in a register, which the callee saves where it likes.
std::optional<StackChecks> checks_on_aarch64(const FrameRecord& innermost, std::span<const UnwoundFrame> frames) {
  StackChecks checks;
  StackChecks saved_pointer;
  UnwoundFrame callee{.stack = to_word(&innermost), .frame_pointer = to_word(&innermost)};
  for (std::size_t at = 0; at < frames.size(); callee = frames[at++]) {
    const UnwoundFrame& frame = frames[at];
    const std::span<const Word> area = saving_area(callee, frame);
    const StackChecks saved_address = copies_of(frame.return_address, area);
    if (saved_address.empty()) return std::nullopt;
    checks.insert(checks.end(), saved_address.begin(), saved_address.end());
    if (at + 1 == frames.size()) break;
    if (frame.frame_pointer != callee.frame_pointer) saved_pointer = copies_of(frame.frame_pointer, area);
    if (frame.frame_pointer - frame.stack >= frames[at + 1].stack - frame.stack) continue;
    if (saved_pointer.empty()) return std::nullopt;
    checks.insert(checks.end(), saved_pointer.begin(), saved_pointer.end());
  }
  return checks;
}

}  // namespace

std::optional<StackChecks> checks_of(const FrameRecord& innermost, std::span<const UnwoundFrame> frames) {
  switch (processor) {
    case Processor::x86_64: return checks_on_x86_64(innermost, frames);
    case Processor::aarch64: return checks_on_aarch64(innermost, frames);
    case Processor::other: break;
  }
  return std::nullopt;
}

}  // namespace mpirewind::recorder
