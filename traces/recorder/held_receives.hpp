// Gives a nonblocking wildcard receive the sender that a plan names. Posting it with that source would hang if the
// message never came, and would let later receives take what is due to it. So it is held back until the message is
// there, together with the later receives that it could compete with, and can at any time still be posted as the
// program asked. To the program this is a library that is slow to match (MPI 3.1, 3.5).
//
// The program gets a request that never completes, for which the real one is put in each call once it exists.
#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>

#include "traces/recorder/invocation.hpp"
#include "traces/recorder/plan_progress.hpp"

namespace mpirewind::recorder {

// Of a message, or of those that a receive or probe accepts.
struct Envelope {
  static constexpr Word any_comm = ~Word{0};

  Word comm = 0;
  Rank source = Rank::any;
  Tag tag = Tag::any;

  static Envelope of(const Invocation& call);
  bool overlaps(const Envelope& other) const;
};

class HeldReceives {
 public:
  HeldReceives(const Abi& abi, const PlanProgress& progress) : abi_(abi), progress_(progress) {}

  bool empty() const;
  bool competes_with(const Envelope& envelope) const;
  // Whether one that is held has this request, datatype or communicator.
  bool uses(Word handle) const;

  // In place of making the call. The step names its sender or withholds it; without one, it only waits for its turn.
  int hold(const Invocation& call, Entry real, const PlannedStep* sender);
  // Posts those whose time has come. Gives for how long a message has been waiting that one of the others could take.
  Duration advance();
  // Before a request is cancelled. If it is withheld, it becomes a receive that no message can match.
  void prepare_cancel(Word request);
  // Before a datatype is freed. Those that have it get a copy.
  void keep_type(Word type);
  // Posts all as the program asked.
  void release();

  // The source of a message that has arrived and is due to no receive that is held.
  std::optional<Rank> find_message(const Envelope& wanted) const;

  bool is_complete(Word request) const;
  // Makes a call with the real requests in it. If positions are `chosen`, it sees no others.
  int invoke_on_requests(const Invocation& call, Entry real, std::span<const std::size_t> chosen = {});

 private:
  struct Receive {
    Envelope envelope;
    const PlannedStep* sender;
    Entry real;
    Words words;
    const Signature* signature;
    Word stand_in;
    bool owns_type = false;

    bool is_withheld() const { return sender != nullptr && as<Force>(sender->force) == Force::withhold; }
  };
  using Position = std::list<Receive>::const_iterator;

  bool is_claimed(const Envelope& envelope, Position end) const;
  std::optional<Envelope> probe(const Envelope& wanted) const;
  Position post(Position receive, Rank source, StepResult result);
  Word real_request(Word request) const;

  const Abi& abi_;
  const PlanProgress& progress_;
  mutable std::recursive_mutex mutex_;     // an error handler may call MPI
  std::list<Receive> held_;                // in the order of their calls
  std::unordered_map<Word, Word> posted_;  // the real request of each stand-in
  std::atomic<bool> has_held_ = false;     // most runs never do, and their calls need not take the mutex
  Duration withholding_since_{};
};

}  // namespace mpirewind::recorder
