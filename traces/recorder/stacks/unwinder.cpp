#include "traces/recorder/stacks/unwinder.hpp"

#include "traces/recorder/stacks/frame_rules.hpp"

namespace mpirewind::recorder {
namespace {

class Unwinder {
 public:
  Unwinder(const Snapshot& snapshot, CodeMap& code, Memory& memory)
      : snapshot_(snapshot), code_(code), memory_(memory) {}

  UnwoundStack walk() {
    constexpr std::size_t frames_max = 128;
    UnwoundStack stack;
    Registers registers = snapshot_.registers;
    // Any but an interrupted frame has the address after its call, which may belong to another line or function.
    for (bool interrupted = true; stack.instructions.size() < frames_max;) {
      const Word instruction = registers[program_counter].value_or(0) - (interrupted ? 0 : 1);
      const MappedBinary* binary = code_.binary_at(instruction);
      if (binary == nullptr) break;
      stack.instructions.push_back(instruction);
      const std::optional<FrameRules> rules = frame_rules_at(instruction, binary->frame_index, memory_);
      stack.complete = rules && rules->callers[program_counter].base == ValueRule::undefined;
      if (!rules || stack.complete) break;
      if (rules->frame_address.base == frame_pointer && !registers[frame_pointer])
        registers[frame_pointer] = find_frame_pointer(rules->function, registers[stack_pointer].value_or(0));
      const std::optional<Word> frame_address = value_of(rules->frame_address, registers, std::nullopt);
      if (!frame_address) break;
      const Registers own = registers;
      for (std::size_t number = 0; number < own.size(); ++number)
        registers[number] = value_of(rules->callers[number], own, frame_address);
      interrupted = rules->is_signal_frame;
    }
    return stack;
  }

 private:
  Word word_at(Word address) {
    const Word offset = address - snapshot_.registers[stack_pointer].value_or(0);
    Word word = 0;
    if (offset >= snapshot_.stack.size() || snapshot_.stack.size() - offset < sizeof word) return memory_.at(address);
    std::memcpy(&word, &snapshot_.stack[offset], sizeof word);
    return word;
  }

  std::optional<Word> value_of(const ValueRule& rule, const Registers& registers, std::optional<Word> frame_address) {
    if (rule.base == ValueRule::undefined) return std::nullopt;
    const std::optional<Word> base = rule.base < registers.size() ? registers[rule.base] : frame_address;
    if (!base) return std::nullopt;
    return rule.loads ? word_at(*base + rule.offset) : *base + rule.offset;
  }

  // /proc does not show the frame pointer of a sleeping thread, and no inner frame may have saved it. It points just
  // below the return address: the first word, from where the function's prologue puts that, which follows a call of
  // this very function. An array of variable length may lie between, full of stale addresses, so any other call counts
  // last.
  std::optional<Word> find_frame_pointer(Word function, Word stack) {
    constexpr Word frame_size_max = 256 << 10;
    const Word least = stack + size_from_prologue(function);
    for (Word pointer = least; pointer < least + frame_size_max; pointer += sizeof(Word)) {
      const Word after_call = word_at(pointer + sizeof(Word));
      if (code_.binary_at(after_call) != nullptr && callee_before(after_call, memory_) == function) return pointer;
    }
    const Word after_call = word_at(least + sizeof(Word));
    const bool follows_call = code_.binary_at(after_call) != nullptr &&
                              (callee_before(after_call, memory_) != 0 || follows_indirect_call(after_call));
    return follows_call ? std::optional(least) : std::nullopt;
  }

  // What `mov %rsp,%rbp`, any pushes, and `sub $N,%rsp` take.
  Word size_from_prologue(Word function) {
    const std::string code = memory_.bytes(function, 64);
    const std::size_t start = code.find("\x48\x89\xe5");
    if (start == std::string::npos) return 0;
    Word size = 0;
    for (Word at = function + start + 3; at < function + code.size(); ++at) {
      const std::string next = memory_.bytes(at, 3);
      if (next == "\x48\x83\xec") return size + memory_.at<std::uint8_t>(at + 3);
      if (next == "\x48\x81\xec") return size + memory_.at<std::uint32_t>(at + 3);
      if (next == "\x48\x83\xc4") return size - memory_.at<std::int8_t>(at + 3);  // 128 is written as `add $-128`
      const auto byte = memory_.at<std::uint8_t>(at);
      if (byte >> 3U == 0x50 >> 3U) {
        size += sizeof(Word);
      } else if (byte != 0x41) {
        break;
      }
    }
    return size;
  }

  bool follows_indirect_call(Word address) {
    return std::ranges::any_of(std::array{2, 3, 4, 6, 7}, [&](int length) {
      return (memory_.at<std::uint16_t>(address - length) & 0x38ffU) == 0x10ff;
    });
  }

  const Snapshot& snapshot_;
  CodeMap& code_;
  Memory& memory_;
};

}  // namespace

Word callee_before(Word address, Memory& memory) {
  if (memory.at<std::uint8_t>(address - 5) != 0xe8) return 0;
  const Word target = address + memory.at<std::int32_t>(address - 4);
  for (const std::string_view jump : {"\xff\x25", "\xf3\x0f\x1e\xfa\xff\x25", "\xf3\x0f\x1e\xfa\xf2\xff\x25"}) {
    const Word operand = target + jump.size();
    if (memory.bytes(target, jump.size()) == jump) return memory.at(operand + 4 + memory.at<std::int32_t>(operand));
  }
  return target;
}

UnwoundStack unwind(const Snapshot& snapshot, CodeMap& code, Memory& memory) {
  return Unwinder(snapshot, code, memory).walk();
}

}  // namespace mpirewind::recorder
