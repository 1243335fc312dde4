// Reads one log, whose process may be running, may have been killed at any instruction, or whose file may be damaged.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "traces/log/era.hpp"

namespace mpirewind {

// All that is known of a process without reading its calls.
struct LogHead {
  std::filesystem::path path;
  LogIdentity identity;
  Pulse pulse;  // the latest
  std::uint32_t marks = 0;

  std::string name() const { return path.filename().string(); }
  // Since MPI_Init was entered.
  Duration elapsed(Ticks moment) const;
};

struct Log {
  LogHead head;
  LogHeader header;
  std::vector<Era> eras;  // oldest first
  bool wrapped = false;   // it lacks its start, which was overwritten or has not been read
  bool alive = false;
  bool moving = false;                      // it made calls while it was read, so its slots may not fit its records
  LoggedSettings answers;                   // of its library; set by read_events()
  std::vector<LoggedInjection> injections;  // likewise
  std::string damage;                       // such as "is cut short", or empty
};

enum class LogExtent : std::uint8_t {
  whole,
  end,  // from the last restart point but one
};

// In order of their names.
std::vector<std::filesystem::path> list_logs(const std::filesystem::path& folder);

// These throw InputError, with a cause such as "is empty", if it cannot even be told whose log this is.
LogHead read_log_head(const std::filesystem::path& path);
Log read_log(const std::filesystem::path& path, LogExtent extent = LogExtent::whole);

// Nothing unless the file starts with a whole header of this version.
std::optional<LogHeader> read_log_header(const std::filesystem::path& path);

// Why calls are lacking, such as "the log could not grow (No space left on device)".
std::string describe_loss(const LogHeader& header);

// Whether its process still runs. Where the file system has no locks, the answer is no.
bool is_being_written(const std::filesystem::path& path);

struct LoggedAddress {
  LoggedModule module;
  std::uint64_t offset = 0;

  friend auto operator<=>(const LoggedAddress&, const LoggedAddress&) = default;
};

// Innermost first, and the MPI function if it is a call's.
using LoggedSiteAddresses = std::pair<std::vector<LoggedAddress>, std::string>;

// All that a log's stacks name.
struct LoggedPlaces {
  std::vector<LoggedSiteAddresses> sites;
  std::vector<std::vector<SourceLine>> scripts;
  LoggedStacks stacks;
  bool can_poll_window = false;  // some site's function
};

// This skips the calls, so it is quick on any log.
LoggedPlaces read_places(const std::filesystem::path& path);
std::vector<LoggedAddress> addresses_in(const LoggedFault& fault);
// None unless they were taken after the last call that finished.
LoggedStacks stacks_in(const LogHeader& header);

// Does for a process that died what it would have done at its exit: frees the reserved space and seals the header.
void close_log(const std::filesystem::path& path);

}  // namespace mpirewind
