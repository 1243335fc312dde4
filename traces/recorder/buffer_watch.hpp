// The buffers that belong to MPI at this moment (MPI 4.1, sections 3.7.2, 6.12 and 12.3). Each new one is held against
// them, and those that MPI only reads are compared with their digests. It exists only in a run that checks buffers.
#pragma once

#include <map>
#include <set>

#include "traces/buffer_conflicts.hpp"
#include "traces/overlap.hpp"
#include "traces/recorder/call_buffers.hpp"
#include "traces/recorder/in_place_watch.hpp"

namespace mpirewind::recorder {

class BufferWatch {
 public:
  // After its arguments were read, and before it is logged, so that a call which crashes shows what was found.
  void enter(Invocation& call);
  // The call has found this request complete.
  void complete(Invocation& call, Handle request);
  // The program has let go of the request, and may learn in other ways when its buffers are free.
  void forget(Handle request);
  // Before it is logged as finished or as a failed poll.
  void leave(Invocation& call);
  void reject(Invocation& call);

 private:
  struct Moment {
    std::uint32_t thread = 0;
    std::uint64_t calls = 0;  // that it had finished

    friend bool operator==(const Moment&, const Moment&) = default;
  };

  // What ends the use of a buffer.
  struct Holder {
    enum class Kind : std::uint8_t { call, request, window, file, attachment };

    Kind kind = Kind::call;
    std::int64_t object = 0;
    std::int64_t target = 0;

    friend auto operator<=>(const Holder&, const Holder&) = default;
  };

  using Number = std::uint64_t;
  using Clear = std::array<std::int64_t, 2>;  // see LoggedConflict

  struct Pending {
    CallBuffer buffer;
    Moment started;
    std::vector<Holder> holders;
    BoundsIndex<Number>::Place place;
    std::optional<std::uint64_t> digest;
    Moment intact;
    std::uint64_t first_wait = 0;
    std::uint64_t due = 0;  // the wait at which it is next compared
  };

  struct Persistent {
    std::vector<CallBuffer> buffers;
    Moment made;
  };

  static Moment moment_of(const Invocation& call);
  static Holder holder_of(Handle request) { return {Holder::Kind::request, raw(request)}; }
  static Holder holder_of(const Invocation& call);
  static std::vector<Holder> holders_of(const Invocation& call);
  static void note(Invocation& call, LoggedConflict::Kind kind, Moment first, Moment second, Clear clear = {});
  static std::optional<Clear> overlap_of(Invocation& call, const CallBuffer& first, const CallBuffer& second,
                                         Moment second_started);

  void note_overlaps(Invocation& call, const CallBuffer& buffer, Moment started, const BoundsIndex<Number>& others);
  void start(Invocation& call, std::span<const CallBuffer> buffers, Moment started, const std::vector<Holder>& holders);
  void start_persistent(Invocation& call);
  void hold(Invocation& call, const CallBuffer& buffer, Moment started, const std::vector<Holder>& holders);
  void compare(Invocation& call, Pending& pending);
  void judge_in_place(Invocation& call, Number number);
  void compare_those_due(Invocation& call);
  // Those of all holders from `first` to `last`. With a call, they are first compared.
  void release(Holder first, Holder last, Invocation* call);
  BoundsIndex<Number>& index_of(const CallBuffer& buffer) { return buffer.is_written ? written_ : read_; }

  std::map<Number, Pending> pending_;
  BoundsIndex<Number> read_;
  BoundsIndex<Number> written_;
  std::set<std::pair<Holder, Number>> by_holder_;
  std::set<std::pair<std::uint64_t, Number>> by_due_;
  LibraryThreads library_threads_;
  std::map<Number, InPlaceWatch> in_place_;
  std::map<Handle, Persistent> persistent_;
  Number next_ = 0;
  std::uint64_t waits_ = 0;
};

}  // namespace mpirewind::recorder
