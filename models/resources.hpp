// What a run can run out of. A program takes Holdings, such as a communicator or a child process. Each costs some of
// one or more Resources, and a resource may have a ceiling. So under MPICH a window costs a communicator id, and a
// live child costs its launcher three descriptors. The numbers are in libraries/*.toml, each with its source.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "traces/units.hpp"

namespace mpirewind {

class TomlTable;

enum class Holding : std::uint8_t {
  // Counted for each process.
  communicator,
  window,
  file,
  request,
  datatype,
  group,
  port,
  op,
  connection,  // to another job; only MPI_Comm_disconnect ends it (MPI 3.1, 10.5.4)
  unexpected_message,
  unexpected_byte,
  // Counted for each node, and for the whole run.
  live_process,
  live_child,  // a live process that was spawned
  live_job,
  started_process,  // whether or not it has ended
  started_job,
};
inline constexpr std::size_t holding_count = index(Holding::started_job) + 1;

// How many of each are held.
struct Holdings {
  std::array<std::int64_t, holding_count> counts{};

  std::int64_t& operator[](Holding holding) { return counts[index(holding)]; }
  std::int64_t operator[](Holding holding) const { return counts[index(holding)]; }
};

enum class Resource : std::uint8_t {
  communicators,
  windows,
  files,
  requests,
  datatypes,
  groups,
  ports,
  connected_jobs,
  descriptors,
  memory,
  unexpected_bytes,
  launcher_descriptors,
  process_slots,
  children,
};
inline constexpr std::size_t resource_count = index(Resource::children) + 1;

// Who shares one supply of a resource.
enum class Scope : std::uint8_t { process, node, run };

Scope scope_of(Resource resource);
bool is_size(Resource resource);
std::string_view key_of(Resource resource);   // as --limit and library files spell it: "unexpected-bytes"
std::string_view noun_of(Resource resource);  // in a sentence: "memory for unexpected messages"
std::string_view noun_of(Holding holding);    // in the singular: "connected job"
std::optional<Resource> find_resource(std::string_view key);
// "2,046" or "1,000,000 B".
std::string format_amount(Resource resource, std::uint64_t amount);

// One resource under one library.
struct Supply {
  std::optional<std::uint64_t> ceiling;
  std::string source;    // of the ceiling
  bool imposed = false;  // the ceiling is the user's, and not the library's
  std::uint64_t base = 0;
  Holdings costs;

  std::uint64_t use(const Holdings& held) const;
};

class ResourceModel {
 public:
  // No ceilings, and the costs that hold by definition.
  ResourceModel();

  // Reads a library's [resources] table. What it does not mention stays.
  void read(TomlTable& table);

  // Applies one --limit NAME=N. As with `ulimit -n`, `descriptors` binds the launcher too.
  void impose(std::string_view limit);

  const Supply& operator[](Resource resource) const { return supplies_[index(resource)]; }
  Supply& operator[](Resource resource) { return supplies_[index(resource)]; }

  // MPI_BSEND_OVERHEAD: what a message takes of the attached buffer beyond its size.
  Bytes buffer_overhead;
  // Those that MPI_File_open takes for a moment. They are part of the base.
  std::uint64_t descriptors_while_opening = 0;

 private:
  std::array<Supply, resource_count> supplies_;
};

}  // namespace mpirewind
