#include "traces/recorder/stacks/unwinder.hpp"

#include "traces/recorder/stacks/frame_rules.hpp"
#include "traces/recorder/stacks/machine_code.hpp"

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
    bool guessed = false;
    // Any but an interrupted frame has the address after its call, which may belong to another line or function.
    for (bool interrupted = true; stack.instructions.size() < frames_max;) {
      const Word instruction = without_signature(registers[program_counter].value_or(0)) - (interrupted ? 0 : 1);
      const MappedBinary* binary = code_.binary_at(instruction);
      if (binary == nullptr) break;
      stack.instructions.push_back(instruction);
      const std::optional<FrameRules> rules = frame_rules_at(instruction, binary->frame_index, memory_);
      stack.complete = rules && rules->callers[link_register].base == ValueRule::undefined;
      if (!rules || stack.complete) break;
      const std::optional<Word> frame_address = frame_address_by(*rules, registers);
      if (!frame_address) break;
      const Registers own = registers;
      for (std::size_t number = 0; number < own.size(); ++number)
        registers[number] = value_of(rules->callers[number], own, frame_address);
      registers[program_counter] = registers[link_register];
      interrupted = rules->is_signal_frame;
      if (processor == Processor::aarch64 && stack.instructions.size() == 1 && !registers[link_register]) {
        pass_over_caller(registers);
        guessed = true;
      }
    }
    if (guessed && !stack.complete) stack.instructions.resize(1);
    return stack;
  }

 private:
  std::optional<Word> frame_address_by(const FrameRules& rules, Registers& registers) {
    if (processor == Processor::x86_64 && rules.frame_address.base == frame_pointer && !registers[frame_pointer])
      registers[frame_pointer] = find_frame_pointer(rules.function, registers[stack_pointer].value_or(0));
    // The frame pointer points at where its earlier value is saved.
    const ValueRule& saved = rules.callers[frame_pointer];
    if (const std::optional<Word> record = registers[frame_pointer];
        record && !registers[stack_pointer] && saved.loads && saved.base == ValueRule::canonical_frame_address)
      return *record - saved.offset;
    return value_of(rules.frame_address, registers, std::nullopt);
  }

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

  // /proc does not show the frame pointer of a sleeping thread, and no inner frame may have saved it. On x86-64 it
  // points just below the return address: the first word, from where the function's prologue puts that, which follows a
  // call of this very function. An array of variable length may lie between, full of stale addresses, so any other call
  // counts last.
  std::optional<Word> find_frame_pointer(Word function, Word stack) {
    constexpr Word frame_size_max = 256 << 10;
    const Word least = stack + size_from_prologue(function, memory_);
    for (Word pointer = least; pointer < least + frame_size_max; pointer += sizeof(Word)) {
      const Word after_call = word_at(pointer + sizeof(Word));
      if (code_.binary_at(after_call) != nullptr && callee_before(after_call, memory_) == function) return pointer;
    }
    return is_return_address(word_at(least + sizeof(Word))) ? std::optional(least) : std::nullopt;
  }

  // On aarch64 /proc does not show the link register, so a function that sleeps without having saved it hides its
  // caller. GCC puts that caller's frame record at the very bottom of its frame, and it leads to the next one.
  void pass_over_caller(Registers& registers) {
    const Word bottom = registers[stack_pointer].value_or(0);
    const FrameRecord record{word_at(bottom), word_at(bottom + sizeof(Word))};
    if (record.callers_frame <= bottom || !is_return_address(record.return_address())) return;
    registers = {};
    registers[frame_pointer] = record.callers_frame;
    registers[program_counter] = record.return_address();
  }

  bool is_return_address(Word word) { return code_.binary_at(word) != nullptr && follows_call(word, memory_); }

  const Snapshot& snapshot_;
  CodeMap& code_;
  Memory& memory_;
};

}  // namespace

UnwoundStack unwind(const Snapshot& snapshot, CodeMap& code, Memory& memory) {
  return Unwinder(snapshot, code, memory).walk();
}

}  // namespace mpirewind::recorder
