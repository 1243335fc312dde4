#include "traces/recorder/stacks/machine_code.hpp"

#include "traces/recorder/processor.hpp"

namespace mpirewind::recorder {
namespace {

Word callee_on_x86_64(Word address, Memory& memory) {
  if (memory.bytes(address - 6, 2) == "\xff\x15") return memory.at(address + memory.at<std::int32_t>(address - 4));
  if (memory.at<std::uint8_t>(address - 5) != 0xe8) return 0;
  const Word target = address + memory.at<std::int32_t>(address - 4);
  for (const std::string_view jump : {"\xff\x25", "\xf3\x0f\x1e\xfa\xff\x25", "\xf3\x0f\x1e\xfa\xf2\xff\x25"}) {
    const Word operand = target + jump.size();
    if (memory.bytes(target, jump.size()) == jump) return memory.at(operand + 4 + memory.at<std::int32_t>(operand));
  }
  return target;
}

// Every instruction has four bytes, with its operands in fields.
struct ArmInstruction {
  std::uint32_t bits;

  bool is(std::uint32_t mask, std::uint32_t pattern) const { return (bits & mask) == pattern; }
  Word field(unsigned lowest, unsigned width) const { return bits >> lowest & ((1U << width) - 1); }
  Word signed_field(unsigned lowest, unsigned width) const {
    return field(lowest, width) - (field(lowest + width - 1, 1) << width);
  }

  bool is_direct_call() const { return is(0xfc000000, 0x94000000); }      // bl
  bool is_indirect_call() const { return is(0xfefff000, 0xd63f0000); }    // blr, also with authentication
  bool is_landing_pad() const { return bits == 0xd503245f; }              // bti c
  bool finds_stubs_page() const { return is(0x9f00001f, 0x90000010); }    // adrp x16, PAGE
  bool loads_stubs_target() const { return is(0xffc003ff, 0xf9400211); }  // ldr x17, [x16, OFFSET]
};

Word callee_on_aarch64(Word address, Memory& memory) {
  constexpr Word step = sizeof(ArmInstruction);
  constexpr Word page = 4096;
  const auto call = memory.at<ArmInstruction>(address - step);
  if (!call.is_direct_call()) return 0;
  const Word target = address - step + call.signed_field(0, 26) * step;
  const Word stub = target + (memory.at<ArmInstruction>(target).is_landing_pad() ? step : 0);
  const auto first = memory.at<ArmInstruction>(stub);
  const auto second = memory.at<ArmInstruction>(stub + step);
  if (!first.finds_stubs_page() || !second.loads_stubs_target()) return target;
  const Word pages = first.signed_field(5, 19) * 4 + first.field(29, 2);
  return memory.at((stub / page + pages) * page + second.field(10, 12) * sizeof(Word));
}

}  // namespace

Word callee_before(Word address, Memory& memory) {
  return processor == Processor::aarch64 ? callee_on_aarch64(address, memory) : callee_on_x86_64(address, memory);
}

bool follows_call(Word address, Memory& memory) {
  if (callee_before(address, memory) != 0) return true;
  if (processor == Processor::aarch64)
    return memory.at<ArmInstruction>(address - sizeof(ArmInstruction)).is_indirect_call();
  return std::ranges::any_of(std::array{2, 3, 4, 6, 7}, [&](int length) {
    return (memory.at<std::uint16_t>(address - length) & 0x38ffU) == 0x10ff;
  });
}

Word size_from_prologue(Word function, Memory& memory) {
  const std::string code = memory.bytes(function, 64);
  const std::size_t start = code.find("\x48\x89\xe5");
  if (start == std::string::npos) return 0;
  Word size = 0;
  for (Word at = function + start + 3; at < function + code.size(); ++at) {
    const std::string next = memory.bytes(at, 3);
    if (next == "\x48\x83\xec") return size + memory.at<std::uint8_t>(at + 3);
    if (next == "\x48\x81\xec") return size + memory.at<std::uint32_t>(at + 3);
    if (next == "\x48\x83\xc4") return size - memory.at<std::int8_t>(at + 3);  // 128 is written as `add $-128`
    const auto byte = memory.at<std::uint8_t>(at);
    if (byte >> 3U == 0x50 >> 3U) {
      size += sizeof(Word);
    } else if (byte != 0x41) {
      break;
    }
  }
  return size;
}

}  // namespace mpirewind::recorder
