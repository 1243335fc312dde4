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
  ceiling,
};

std::string_view name_of(FaultKind kind);

// Whether it picks out single messages, so that `nth` and `probability` are about those.
constexpr bool strikes_messages(FaultKind kind) { return kind >= FaultKind::lose_message && kind <= FaultKind::jitter; }

// What a setting's value is.
enum class Unit : std::uint8_t { process, node, function, ordinal, tag, time, size, factor, probability, transport };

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
