// A fault as the user writes it: `crash:rank=1,in=MPI_Recv,nth=3`. A value may be a range (`nth=1..100`, `rank=any`)
// and a fault may have a probability, so one specification can stand for many faults; draw_faults() picks among them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "traces/function.hpp"

namespace mpirewind {

enum class FaultKind : std::uint8_t {
  crash,
  node_loss,
  pause,
  slow,
  link_down,
  link_flap,
  link_degraded,
  partition,
  lose_message,
  delay_message,
  stuck_transfer,
  jitter,
  fail_spawn,
  fail_connect,
  error,
  ceiling,
};

std::string_view name_of(FaultKind kind);

// Whether it picks out single messages, so that `nth` and `probability` are about those.
constexpr bool strikes_messages(FaultKind kind) { return kind >= FaultKind::lose_message && kind <= FaultKind::jitter; }

// Whether it makes a call fail through its error handler.
constexpr bool fails_call(FaultKind kind) { return kind >= FaultKind::fail_spawn && kind <= FaultKind::error; }

// Whether the recorder sees each call of this function, once MPI has started.
bool can_be_struck(Function function);
// Whether a program could go on after such a call has failed.
bool can_be_made_to_fail(Function function);
// Whether a call counts towards a fault whose `in` is `named`.
bool is_set_off_by(FaultKind kind, std::optional<Function> named, Function called);

// What a setting's value is.
enum class Unit : std::uint8_t {
  process,
  node,
  function,
  ordinal,
  tag,
  time,
  size,
  factor,
  probability,
  transport,
  error
};

Unit unit_of(std::string_view key);

struct FaultSpec {
  FaultKind kind = FaultKind::crash;
  std::vector<std::pair<std::string, std::string>> settings;  // in the order given
  std::string place;                                          // such as "--fault" or "faults.toml:7"

  std::optional<std::string> get(std::string_view key) const;
  void set(std::string_view key, std::string value);
  void erase(std::string_view key);

  // In the form that parse_fault() reads.
  std::string text() const;
  [[noreturn]] void fail(std::string_view cause) const;
};

// Checks the kind and the keys. The values are checked when the fault meets a trace.
FaultSpec parse_fault(std::string_view text, const std::string& place = "--fault");

// A file has one specification a line, or is TOML with a [[fault]] table for each.
std::vector<FaultSpec> load_faults(const std::filesystem::path& file);

}  // namespace mpirewind
