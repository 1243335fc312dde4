#include "traces/recorder/variables_digest.hpp"

#include <unwind.h>

#include "traces/log/format.hpp"
#include "traces/recorder/loaded_object.hpp"
#include "traces/recorder/processor.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

constexpr std::size_t variable_bytes_max = std::size_t{1} << 20U;

struct Frames {
  Word first_address;  // the frames before the one with this return address are the recorder's
  Word lowest_code = 0;
  Word highest_code = UINTPTR_MAX;
  bool has_left_recorder = false;
  std::uint32_t digest = 1;
  Word lowest = 0;
  Word highest = 0;
};

_Unwind_Reason_Code add_caller(_Unwind_Context* context, void* progress) {
  auto& frames = *static_cast<Frames*>(progress);
  if (frames.lowest == 0) {
    const Word address = _Unwind_GetIP(context);
    frames.has_left_recorder |= address == frames.first_address;
    if (!frames.has_left_recorder || address < frames.lowest_code || address > frames.highest_code)
      return _URC_NO_REASON;
    frames.lowest = _Unwind_GetCFA(context);
    for (int number = 0; (preserved_registers >> number) != 0; ++number) {
      if ((preserved_registers >> number & 1U) != 0)
        frames.digest = log_checksum(bytes_of(_Unwind_GetGR(context, number)), frames.digest);
    }
  }
  frames.highest = _Unwind_GetCFA(context);
  return _Unwind_GetIP(context) == 0 ? _URC_END_OF_STACK : _URC_NO_REASON;
}

}  // namespace

std::optional<std::uint32_t> digest_of_variables(const void* frame, Callers callers) {
  if (processor == Processor::other) return std::nullopt;
  Frames frames{record_at(frame).return_address()};
  std::string_view statics;
  for_each_loaded_object([&](const LoadedObject& executable) {
    statics = executable.static_data();
    if (callers == Callers::from_executable) {
      frames.lowest_code = executable.start();
      frames.highest_code = to_word(statics.data());
    }
    return true;
  });
  _Unwind_Backtrace(add_caller, &frames);
  if (frames.highest <= frames.lowest) return std::nullopt;
  const std::string_view stack(reinterpret_cast<const char*>(frames.lowest), frames.highest - frames.lowest);
  if (stack.size() + statics.size() > variable_bytes_max) return std::nullopt;
  for (const std::string_view part : {stack, statics}) {
    if (readable_bytes(part.data(), part.size()) < part.size()) return std::nullopt;
    frames.digest = log_checksum(part, frames.digest);
  }
  return frames.digest;
}

}  // namespace mpirewind::recorder
