// What the recorder knows of the processor. On any but these two it unwinds every call with libgcc, and takes no stacks
// of other threads.
#pragma once

#include <cstddef>

#include "traces/recorder/library.hpp"

namespace mpirewind::recorder {

enum class Processor : std::uint8_t { x86_64, aarch64, other };

#if defined(__x86_64__)
inline constexpr Processor processor = Processor::x86_64;
#elif defined(__aarch64__)
inline constexpr Processor processor = Processor::aarch64;
#else
inline constexpr Processor processor = Processor::other;
#endif

// DWARF's numbers for the registers.
inline constexpr std::size_t frame_pointer = processor == Processor::aarch64 ? 29 : 6;
inline constexpr std::size_t stack_pointer = processor == Processor::aarch64 ? 31 : 7;
inline constexpr std::size_t program_counter = processor == Processor::aarch64 ? 32 : 16;
inline constexpr std::size_t link_register = processor == Processor::aarch64 ? 30 : program_counter;

// With pointer authentication a saved return address has a signature in its upper bits.
inline Word without_signature(Word address) {
#ifdef __aarch64__
  register Word link asm("x30") = address;
  asm("hint #7" : "+r"(link));  // xpaclri, which older processors skip
  return link;
#else
  return address;
#endif
}

// What a frame pointer points at, on both processors.
struct FrameRecord {
  Word callers_frame;
  Word saved_return_address;

  Word return_address() const { return without_signature(saved_return_address); }
};

inline const FrameRecord& record_at(const void* frame) { return *static_cast<const FrameRecord*>(frame); }

}  // namespace mpirewind::recorder
