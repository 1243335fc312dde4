// A chunk is up to 256 consecutive events of one thread, in three parts: its distinct calls, the order in which they
// were made, and the timings. Each part is packed by predicting it from what came before, so that a loop costs little
// more than its timings, also when its tags count up.
//
// The native file stores packed chunks as they are, so any change here needs a new version of that format. Any bytes
// unpack to some events; whether those make sense is for validate() to say.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "traces/call.hpp"

namespace mpirewind {

struct Timing;

inline constexpr std::size_t chunk_capacity = 256;

struct ChunkCalls {
  std::vector<Call> distinct;       // in order of first use
  std::vector<std::uint8_t> order;  // for each event, an index into `distinct`
};

// A chunk that is still growing.
class OpenChunk {
 public:
  void append(const Call& call, const Timing& timing);
  std::string pack() const;
  void clear();

  std::size_t size() const { return calls_.order.size(); }
  const ChunkCalls& calls() const { return calls_; }
  std::string_view timings() const { return timings_; }

 private:
  struct Entry {
    std::uint32_t hash = 0;
    std::uint8_t successor = 0;  // the call that followed this one last time
  };

  std::uint8_t intern(const Call& call);

  ChunkCalls calls_;
  std::vector<Entry> entries_;
  std::string timings_;
  Duration clock_{};
};

// Never leaves `distinct` empty.
void unpack_distinct(std::string_view packed, std::vector<Call>& distinct);
void unpack_calls(std::string_view packed, std::size_t events, ChunkCalls& calls);
std::string_view timings_in(std::string_view packed);

// Takes one timing off the front of `bytes`. `clock` is the end of the one before, or zero.
Timing unpack_timing(std::string_view& bytes, Duration clock);

}  // namespace mpirewind
