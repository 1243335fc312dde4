// The calls of one thread, in order. They are kept in chunks that are packed when full and unpacked on demand, and a
// chunk stores each distinct call once, so a long trace costs a few bytes a call and is read by position.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "traces/call.hpp"
#include "traces/chunk.hpp"
#include "traces/packed_chunks.hpp"

namespace mpirewind {

// An unbroken run of failed polls is listed as one event for each distinct poll in it, in order of first attempt.
// The last of them has a duration that reaches to the end of the run; the others have none.
struct Timing {
  Duration start{};           // on the process's clock, which orders the calls of all its threads
  Duration duration{};        // zero for an unfinished call
  std::uint64_t repeats = 1;  // for a failed poll, how often it failed in this run
  bool worked = false;        // for a failed poll, whether the thread computed between attempts

  Duration end() const { return start + duration; }
  friend bool operator==(const Timing&, const Timing&) = default;
};

struct Event {
  Call call;
  Timing timing;

  friend bool operator==(const Event&, const Event&) = default;
};

using Position = std::uint64_t;

// Names one event of a trace.
struct EventRef {
  ThreadId thread = ThreadId::none;
  Position position = 0;

  friend auto operator<=>(const EventRef&, const EventRef&) = default;
};

// Computes the events of threads that are stored nowhere.
class EventSource {
 public:
  EventSource() = default;
  EventSource(const EventSource&) = delete;
  EventSource& operator=(const EventSource&) = delete;
  virtual ~EventSource() = default;

  // Replaces `calls` with `count` consecutive ones, which are at most a chunk.
  virtual void compute_calls(EventRef first, std::size_t count, ChunkCalls& calls) = 0;
  virtual Timing compute_timing(EventRef event) = 0;
  // The first position from this one on whose call is not just a further round of a loop.
  virtual Position next_unlike(EventRef event) const = 0;
};

// Reading fills a cache, so two threads of mpirewind must not read one Sequence at once; each can have a copy.
class Sequence {
 public:
  Sequence() = default;
  // One whose chunks are computed when they are read. It cannot be changed or packed, and the source must outlive it.
  Sequence(EventSource& source, ThreadId thread, Position size) : size_(size), source_(&source), thread_(thread) {}

  void append(const Event& event);
  // Frees what only append() needs. Readers call it on each finished sequence.
  void seal();
  // Keeps every chunk that has been read, and not just the last two.
  void stay_unpacked();
  // Drops the events from `size` on.
  void truncate(Position size);

  Position size() const { return size_; }
  bool empty() const { return size_ == 0; }

  // The reference lasts until two other chunks of this sequence have been read, or the next append() or seal().
  const Call& call(Position position) const {
    if (position / chunk_capacity != cache_.chunk) [[unlikely]]
      turn_to(position / chunk_capacity);
    return cache_.distinct[cache_.order[position % chunk_capacity]];
  }
  // Quickest when positions rise, or go back by one.
  Timing timing(Position position) const;
  Event at(Position position) const { return {call(position), timing(position)}; }

  // Shows every call at least once, with the position at which its chunk starts. On loops this is far quicker than
  // reading each event. Of a computed loop it shows the first and the last rounds.
  void visit_distinct(const std::function<void(const Call&, Position)>& visit) const;

  // The first position, up to `limit`, whose call is not the one that lies a period before. Those of the period from
  // `first` on are not looked at, and samples of usage do not count.
  Position end_of_repetition(Position first, Position period, Position limit) const;

  // For the native file. Only the last chunk of a sequence may be short.
  std::size_t chunk_count() const { return (size_ + chunk_capacity - 1) / chunk_capacity; }
  std::string packed_chunk(std::size_t chunk) const;
  void append_packed(std::string_view packed, std::size_t events);

 private:
  static constexpr std::size_t no_chunk = SIZE_MAX;

  struct Slot {
    std::size_t chunk = no_chunk;
    ChunkCalls calls;
  };

  struct TimingCursor {
    Position next = 0;
    std::size_t offset = 0;  // of `next` in its chunk's timings
    std::size_t held = 0;    // how many of the timings before `next` are in `recent`
    std::array<Timing, 2> recent;
    std::string packed;  // the timings of that chunk
  };

  // It points into its own sequence, so a copy starts empty.
  struct Cache {
    Cache() = default;
    Cache(const Cache& /*other*/) {}
    Cache(Cache&& /*other*/) noexcept {}
    Cache& operator=(const Cache& /*other*/) {  // NOLINT(*-self-assignment): it copies nothing
      return clear();                           // NOLINT(*-assign-operator): that is *this
    }
    Cache& operator=(Cache&& /*other*/) noexcept { return clear(); }  // NOLINT(*-assign-operator): likewise
    ~Cache() = default;
    Cache& clear();

    std::size_t chunk = no_chunk;
    const Call* distinct = nullptr;
    const std::uint8_t* order = nullptr;
    std::vector<Slot> slots;  // one for each chunk, or else two with the latest first
    std::unique_ptr<TimingCursor> timings;
  };

  void turn_to(std::size_t chunk) const;
  Slot& slot_for(std::size_t chunk) const;
  void reopen(Position size);
  std::size_t events_in(std::size_t chunk) const;

  mutable Cache cache_;
  Position size_ = 0;
  EventSource* source_ = nullptr;
  ThreadId thread_ = ThreadId::none;  // by which the source knows it
  bool stays_unpacked_ = false;
  PackedChunks packed_;
  std::vector<OpenChunk> open_;  // the last chunk while it grows, or none
};

}  // namespace mpirewind
