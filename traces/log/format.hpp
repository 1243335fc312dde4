// The log of one process: a header, the process's identity, and a stream of records in two parts.
//
// The file is mapped, and must be readable whenever its writer is killed. So the stream only holds what is over, and
// one store of its length and checksum publishes a record; what is going on now lies in the header, which is
// overwritten in place. A distinct call is defined once, in a dictionary, and then costs its number and two times.
//
// The stream fills one part, then the other, then the first again. Each filling is an era, which begins by repeating
// what it needs from before, so a log of bounded size always holds the recent calls. A restart point does
// the same inside an era, for a reader that wants only the end of a long log.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace mpirewind {

inline constexpr std::array<char, 16> log_magic{"mpirewind log\n"};
inline constexpr std::uint32_t log_version = 4;
inline constexpr std::string_view log_extension = ".calls";
inline constexpr std::uint64_t log_size_min = 64 << 10;  // the least that the bound on a log's size may be

// Time in a log is counted in ticks of the cheapest steady clock. Identity and Pulse tie them to nanoseconds.
using Ticks = std::uint64_t;

// Any one changed byte changes each run of low bits that is at least a byte wide, since the factor is odd.
constexpr std::uint32_t log_checksum(std::string_view bytes, std::uint32_t sum = 1) {
  for (const char byte : bytes) sum = sum * 0x01000193U + static_cast<unsigned char>(byte);
  return sum;
}

template <typename Plain>
std::string_view bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// How many bytes of a part are published, and their checksum.
struct Commit {
  static constexpr std::uint32_t sum_mask = 0xffffff;

  std::uint64_t word = 0;

  static constexpr Commit of(std::uint64_t size, std::uint32_t sum) { return {size << 24U | (sum & sum_mask)}; }
  constexpr std::uint64_t size() const { return word >> 24U; }
  constexpr bool fits(std::uint32_t sum) const { return word == 0 || (word & sum_mask) == (sum & sum_mask); }
  friend bool operator==(Commit, Commit) = default;
};

struct LogPart {
  std::uint64_t era = 0;  // from 1; 0 while the part is unused or being begun
  Commit commit;
  std::uint64_t last_place =
      0;  // 1 + the offset of the last module, site or the like, each of which points to the one before

  friend bool operator==(const LogPart&, const LogPart&) = default;
};

// A sign of life. The header has two, written in turn, so that one is always whole.
struct Pulse {
  Ticks ticks = 0;
  std::int64_t steady_ns = 0;  // the same moment on the host's steady clock
  Ticks worked = 0;            // when a thread last computed without finishing a call
  Ticks initialised = 0;       // when MPI_Init returned
  std::int32_t rank = -1;      // the launcher's word until then
  std::int32_t size = 0;
  std::int32_t parents = 0;  // how many processes spawned this job
  std::uint32_t sum = 0;

  std::uint32_t expected_sum() const { return log_checksum(bytes_of(*this).substr(0, offsetof(Pulse, sum))); }
};

// What one thread is doing now.
struct ThreadSlot {
  std::uint32_t call = 0;  // 1 + the dictionary's number of the call that it is in, or 0
  std::uint32_t thread = 0;
  Ticks start = 0;
  std::uint64_t attempts = 0;  // in its present run of failed polls
  Ticks last_attempt = 0;
  std::uint32_t error = 0;   // the ErrorClass that the library has raised in that call
  std::uint32_t worked = 0;  // whether it computed between those polls
};

struct LoggedFault {
  std::int32_t signal = 0;  // written last
  std::uint32_t size = 0;
  Ticks ticks = 0;
  std::array<char, 2536> stack{};  // pairs of a LoggedModule and an offset
};

// Where the threads of a process stand that has finished no call for a while.
struct StackArea {
  static constexpr std::size_t room = 8176;

  Ticks progress = 0;  // the header's, when they were taken; written last
  Commit commit;
  std::array<char, room> bytes{};  // LoggedStacks
};

// Why a log lacks calls that its process made.
enum class Loss : std::uint32_t { none, cannot_write, no_memory, oversized, unknown_library, sessions, cut };

// After the others, the header still shows the process's progress.
constexpr bool stops_the_recorder(Loss loss) {
  return loss == Loss::no_memory || loss == Loss::unknown_library || loss == Loss::sessions;
}

constexpr std::string_view describe(Loss loss) {
  switch (loss) {
    case Loss::cannot_write: return "the log could not grow";
    case Loss::no_memory: return "the recorder ran out of memory";
    case Loss::oversized: return "the bound on the log's size is too small for this program";
    case Loss::unknown_library: return "the MPI library has neither Open MPI's nor MPICH's ABI, nor the standard one";
    case Loss::sessions: return "the release that made this recording could not follow MPI_Session_init";
    case Loss::cut: return "the log was cut short while it was being written";
    default: return "the cause is unknown";
  }
}

namespace log_mark {
constexpr std::uint32_t dynamic = 1;   // the process has spawned, accepted, connected or joined
constexpr std::uint32_t unmapped = 2;  // the file is written at each pulse, and may lack the last calls
constexpr std::uint32_t crowded = 4;   // some thread had no slot
constexpr std::uint32_t exited = 8;
}  // namespace log_mark

struct LogHeader {
  std::array<char, 16> magic = log_magic;
  std::uint32_t version = log_version;
  std::uint32_t seal = 0;         // of a log that is closed: the checksum of this header, with 0 here
  std::uint64_t sealed_size = 0;  // and the file's size
  std::uint32_t identity_size = 0;
  std::uint32_t identity_sum = 0;
  std::uint64_t part_capacity = 0;
  std::array<LogPart, 2> parts{};
  Ticks progress = 0;  // when a call last finished, other than a failed poll
  std::uint32_t marks = 0;
  std::int32_t exit_status = 0;
  Loss loss = Loss::none;
  std::int32_t loss_errno = 0;
  std::array<Pulse, 2> pulses{};
  LoggedFault fault;
  Ticks all_in_mpi_since = 0;  // equals `progress` while no thread can call MPI unless a call in progress returns
  std::array<ThreadSlot, 135> slots{};
  // Versions 1 and 2 end here.
  std::array<Commit, 2> restarts{};  // for each part, what comes before its last restart point but one
  StackArea stacks;

  std::size_t size() const { return version < 3 ? offsetof(LogHeader, restarts) : sizeof(LogHeader); }
  std::string_view bytes() const { return bytes_of(*this).substr(0, size()); }
  std::uint64_t offset_of(std::size_t part) const { return size() + identity_size + part * part_capacity; }
  std::uint64_t size_in_use() const {
    return parts[1].era == 0 ? offset_of(0) + parts[0].commit.size() : offset_of(1) + parts[1].commit.size();
  }
  std::uint32_t expected_seal() const {
    return log_checksum(bytes().substr(offsetof(LogHeader, sealed_size)),
                        log_checksum(bytes().substr(0, offsetof(LogHeader, seal))));
  }
  // Once nothing more will be written. The file must then be cut to `sealed_size`.
  void close() {
    sealed_size = size_in_use();
    seal = expected_seal();
  }
};
static_assert(offsetof(LogHeader, restarts) == 8176 && sizeof(LogHeader) == 16384);

// A record starts with a number whose two low bits are a RecordKind. The rest is a number in the dictionary, or an
// OtherRecord. Times count from the end of the last event in the era.
enum class RecordKind : std::uint8_t {
  finished,    // the time to its end, and its duration
  failed,      // likewise: the first attempt of a poll in its thread's run of failed polls
  definition,  // the call that the number stands for from now on
  other,
};

enum class OtherRecord : std::uint8_t {
  checkpoint,     // three bytes: the checksum of all before this record, so that damage costs only what follows it
  module,         // the link to the last place, and a LoggedModule
  site,           // likewise, and a LoggedSite
  type,           // its number, and a LoggedType
  tally,          // a thread, the position of a poll in its run, and how often that has failed so far
  run_end,        // a thread, the time to the run's end, whether it worked, and how often each poll failed
  kept,           // a call of an earlier era that made something which still lives: its start, and the call
  traffic,        // a communicator that lives on from an earlier era, and its Traffic
  restart,        // the link to the last place, and the time so far; calls and types are defined anew from here on
  totals,         // after what is kept: the time so far, the polls of the open runs, and the LoggedPasses of each site
  answers,        // as a module: the LoggedSettings that the library gave when MPI had started
  injection,      // as a module: a LoggedInjection
  laid_out_type,  // as a type, and then its layout
};

constexpr std::uint64_t record_start(OtherRecord kind) {
  return static_cast<std::uint64_t>(kind) << 2U | static_cast<std::uint64_t>(RecordKind::other);
}

inline constexpr std::size_t dictionary_size = 16384;
inline constexpr std::size_t checkpoint_size = 3;
inline constexpr std::size_t place_size_max = 8192;  // of a module's or a site's record

}  // namespace mpirewind
