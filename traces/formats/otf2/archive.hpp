// The OTF2 library behind plain values. No other file includes its headers.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "traces/function.hpp"

struct OTF2_Reader_struct;

namespace mpirewind::otf2_format {

// The number of a definition, among those of its kind.
using Ref = std::uint32_t;
inline constexpr Ref no_ref = UINT32_MAX;
using LocationRef = std::uint64_t;

struct Definitions {
  struct Region {
    Ref name = no_ref;
    Ref file = no_ref;
  };
  struct SourceLine {
    Ref file = no_ref;
    std::uint32_t line = 0;
  };
  struct Context {  // one frame of an unwound stack
    Ref region = no_ref;
    Ref source_line = no_ref;
    Ref caller = no_ref;
  };
  struct Location {  // a thread
    Ref process = no_ref;
    std::uint64_t events = 0;
  };
  struct Group {
    std::vector<std::uint64_t> ranks;  // in MPI_COMM_WORLD
    bool is_self = false;
    bool events_use_world_ranks = false;
  };
  struct Comm {
    Ref name = no_ref;
    Ref group = no_ref;
  };

  // Empty if there is no such string.
  const std::string& text(Ref string) const;
  bool from_score_p() const { return creator.find("Score-P") != std::string::npos; }

  std::string creator;
  std::uint64_t ticks_a_second = 0;
  std::uint64_t first_tick = 0;
  std::map<Ref, std::string> strings;
  std::map<Ref, Region> regions;
  std::map<Ref, SourceLine> source_lines;
  std::map<Ref, Context> contexts;
  std::map<Ref, Ref> node_names;
  std::map<Ref, Ref> nodes_of_processes;
  std::map<LocationRef, Location> locations;
  std::vector<LocationRef> ranks;  // the first thread of each
  std::map<Ref, Group> groups;     // MPI's
  std::map<Ref, Comm> comms;
};

enum class RecordKind : std::uint8_t {
  enter,
  leave,
  send,
  receive,
  collective,
  send_started,
  receive_started,
  collective_started,
  send_completed,
  receive_completed,
  collective_completed,
  tested,  // and found incomplete
  cancelled,
  measurement_off,
  measurement_on,
};

struct Record {
  RecordKind kind = RecordKind::enter;
  std::uint64_t tick = 0;
  Ref region = no_ref;
  Ref context = no_ref;  // in place of the region
  Ref comm = no_ref;
  std::uint32_t peer = 0;  // or the root
  std::uint32_t tag = 0;
  Bytes sent;
  Bytes received;
  std::uint64_t request = 0;
  std::optional<Function> operation;  // of a collective that moves data or is a barrier
};

class Archive {
 public:
  // Throws InputError.
  explicit Archive(const std::filesystem::path& anchor);

  const Definitions& definitions() const { return definitions_; }
  // False if the thread's events are missing, cut short or damaged.
  bool read_events(LocationRef location, const std::function<void(const Record&)>& visit);

 private:
  void read_definitions();
  bool read_local_definitions(LocationRef location);

  std::filesystem::path folder_;
  std::unique_ptr<OTF2_Reader_struct, void (*)(OTF2_Reader_struct*)> reader_;
  Definitions definitions_;
};

}  // namespace mpirewind::otf2_format
