// A Library is what one MPI implementation does with the freedoms that the standard leaves it: which sends it buffers,
// and how it runs its collectives. The values live in libraries/*.toml, each with its source.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/collectives/rules.hpp"
#include "models/defects.hpp"
#include "models/resources.hpp"
#include "models/transport.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

inline constexpr std::int64_t least_tag_bound = 32767;  // MPI 4.1, 9.1.2

enum class Protocol : std::uint8_t {
  eager,       // the send returns, and the data leaves at once
  detached,    // the send returns, and the data leaves when it is matched
  rendezvous,  // the send returns once it is matched and the data has moved
};

struct TransferTime {
  Bytes size;
  Duration time{};  // one way
};

// Where one sender's eager messages lie until their receiver is inside some MPI call.
struct EagerQueue {
  std::optional<std::uint64_t> cells;  // none if it has no bound
  Bytes cell_size = Bytes::unlimited();
  Bytes header;  // that each message carries

  std::uint64_t cells_for(Bytes message) const {
    const std::uint64_t bytes = message.count + header.count;
    return bytes == 0 ? 1 : 1 + (bytes - 1) / cell_size.count;
  }
};

// How a library sends over one transport.
struct Channel {
  std::string title;                             // such as "TCP"
  std::optional<Bytes> eager_limit;              // none if even an empty message waits for its receive
  Bytes nonblocking_limit = Bytes::unlimited();  // a larger nonblocking send is not eager either
  bool detached = false;
  Bytes inline_limit = Bytes::unlimited();  // a larger eager send waits until its receiver is inside some MPI call
  std::vector<TransferTime> times;          // as calibrated, by ascending size
  EagerQueue queue;
  bool handshakes = true;               // control messages carry a rendezvous, a lock, a flush and the asking of a Get
  bool offloaded = false;               // a rendezvous goes on while its receiver is outside MPI
  bool one_sided_needs_target = false;  // a target answers only from inside some MPI call

  // The variable that moves the eager limit, which lies `eager_overhead` below its value.
  std::string eager_setting;
  Bytes eager_overhead;
  std::string blocking_setting;     // moves it for blocking sends alone, while the other variable is "auto"
  std::string single_copy_setting;  // gives the size from which the receiver fetches the data, whatever the limit
  // The variable that lists the transports in use, and the names by which it selects this one.
  std::string selector;
  std::vector<std::string> selector_names;

  // Set by library_for() alone: the recorded library itself named this transport, and its limit for such sends.
  bool known_for_blocking = false;
  bool known_for_nonblocking = false;
};

struct OneSidedRules {
  bool two_barriers = false;      // a fence or MPI_Win_free has one before it waits for data, besides the one after
  bool accumulate_waits = false;  // an accumulate or an atomic call returns only once its data has arrived
};

struct Library {
  std::string name;       // such as "openmpi-4.1"
  std::string title;      // such as "Open MPI 4.1"
  std::string layer;      // that carries its messages, such as "ob1" or "ucx", where a library has several
  bool portable = false;  // stands for all that the standard allows: buffers nothing, and every collective synchronises
  std::int64_t tag_bound = least_tag_bound;  // MPI_TAG_UB
  bool partitioned_waits = false;            // a partitioned send of any size waits for its receive to be started
  std::array<Channel, transport_count> channels;
  CollectiveRules collectives;
  OneSidedRules one_sided;
  ResourceModel resources;
  std::vector<KnownDefect> defects;

  // Set by library_for() alone.
  bool stands_in = false;          // for a recorded library that has no model
  bool shares_memory = true;       // false if a setting sends the messages inside a node over the network transport
  std::vector<std::string> notes;  // for the report: what stands in, and which recorded settings changed the model

  const Channel& channel(Transport transport) const { return channels[index(transport)]; }
  const std::string& title_of(Transport transport) const { return channel(transport).title; }

  // The largest standard send that returns unmatched: Bytes::unlimited() if all do, and nothing if none does.
  std::optional<Bytes> eager_limit(Transport transport) const { return channel(transport).eager_limit; }

  Protocol protocol(Transport transport, Bytes size, Sending sending = Sending::blocking) const {
    const Channel& path = channel(transport);
    if (!path.eager_limit || size > *path.eager_limit || sending == Sending::synchronous) return Protocol::rendezvous;
    if (sending == Sending::partitioned && partitioned_waits) return Protocol::rendezvous;
    if (sending != Sending::blocking && size > path.nonblocking_limit) return Protocol::rendezvous;
    return path.detached ? Protocol::detached : Protocol::eager;
  }
};

// The names of the built-in libraries, in alphabetical order.
std::vector<std::string_view> built_in_libraries();

// A built-in library, or else a TOML file.
Library load_library(const std::string& name_or_file);
Library parse_library(std::string_view text, const std::string& origin);

// The library that the trace was recorded on, or the nearest that has a model, under the recorded settings.
Library library_for(const Trace& trace);

}  // namespace mpirewind
