// The Machine knows MPI's rules and takes every step that they force. For each freedom that they leave, and for
// anything that takes time, it asks its Driver.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "sim/mpi/operation.hpp"

namespace mpirewind {

class Machine;

enum class Freedom : std::uint8_t {
  sender,   // which sender a wildcard receive or probe takes; the answer is a rank
  request,  // which request an any or some form returns; the answer is its position in the call's list
  client,   // which connect an accept takes; the answer is the ProcessId of the client's root
  buffer,   // that a standard send completes before it is matched
  leave,    // that a member leaves a collective before all have entered
  lock,     // when a lock is granted; the answer is how many were granted on that window before it
  start,    // which of its rivals MPI_Startall starts next; the answer counts among those that are left
};

// One answer to one freedom, named so that it means the same in every run.
struct Choice {
  Freedom freedom = Freedom::sender;
  EventRef event;
  std::uint32_t part = 0;
  std::int64_t answer = 0;

  friend auto operator<=>(const Choice&, const Choice&) = default;
};

// As a recorded answer: the recording took none of the present options, and may never take one.
inline constexpr std::int64_t no_answer = -1;

// As the answer of a buffer or leave choice: the same goes for every call from this call site.
inline constexpr std::int64_t whole_site = 1;

constexpr bool is_relaxation(const Choice& choice) {
  return choice.freedom == Freedom::buffer || choice.freedom == Freedom::leave;
}

// No trace shows these orders, and a force plan cannot bring them about.
constexpr bool is_hidden_order(const Choice& choice) {
  return choice.freedom == Freedom::lock || choice.freedom == Freedom::start;
}

struct Option {
  std::int64_t answer = 0;
  OperationId operation = OperationId::none;  // the message, the request, or the client's participant
};

// A freedom that can be settled now, in at least one way.
struct Question {
  Freedom freedom = Freedom::sender;
  EventRef event;
  std::uint32_t part = 0;
  std::span<const Option> options;        // oldest first
  std::optional<std::int64_t> recorded;   // what the recording answered, if it shows that; maybe no option yet
  OperationId asker = OperationId::none;  // of a sender question: the receive or probe
};

struct Departure {
  bool buffered = false;  // the send completes now. Only asked of standard and ready sends
  bool arrived = false;   // the data is at the receiver now
};

// A driver may call the machine's commands from inside any of these, but not run().
class Driver {
 public:
  virtual ~Driver() = default;

  // Before each call. False holds the thread until Machine::resume(), after which it is asked again.
  virtual bool admit(Machine& /*machine*/, EventRef /*event*/) { return true; }

  // A message starts. If it has not arrived, the driver may move it now and call Machine::deliver(), or wait for
  // fetch(). A send that is not buffered completes when its message is matched and has arrived, or on complete().
  virtual Departure depart(Machine& machine, OperationId send) = 0;

  // A message that has not arrived was matched. True if it is there now; otherwise Machine::deliver() follows.
  virtual bool fetch(Machine& /*machine*/, OperationId /*send*/) { return true; }

  // A member entered a collective. True if the driver will Machine::dismiss() it. Otherwise it leaves once all have
  // entered, or when it is dismissed before that.
  virtual bool conduct(Machine& /*machine*/, CollectiveId /*collective*/, std::uint32_t /*member*/) { return false; }

  // The only answer that choose() would accept to a sender question, if there is just one. The question has no options
  // yet. Saying so spares the machine from listing every sender.
  virtual std::optional<std::int64_t> insist(const Machine& /*machine*/, const Question& /*question*/) {
    return std::nullopt;
  }

  // The answer, which must be one of the options, or nothing to leave the question open. It is asked again when its
  // options grow or one of their messages arrives, and Machine::open_choices() lists it meanwhile.
  virtual std::optional<std::int64_t> choose(const Machine& machine, const Question& question) = 0;
};

// Watches the machine's steps and changes nothing.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void entered(const Machine& /*machine*/, EventRef /*event*/, const Call& /*call*/) {}
  virtual void left(const Machine& /*machine*/, EventRef /*event*/, const Call& /*call*/) {}
  virtual void sent(const Machine& /*machine*/, OperationId /*send*/) {}
  // No receive took the message at once, so it waits at its receiver.
  virtual void queued(const Machine& /*machine*/, OperationId /*send*/) {}
  virtual void matched(const Machine& /*machine*/, OperationId /*send*/, OperationId /*receive*/) {}
  virtual void posted(const Machine& /*machine*/, OperationId /*receive*/) {}
  virtual void probed(const Machine& /*machine*/, OperationId /*send*/, OperationId /*probe*/) {}
  virtual void joined(const Machine& /*machine*/, CollectiveId /*collective*/, std::uint32_t /*member*/) {}
  virtual void job_started(const Machine& /*machine*/, JobId /*job*/, EventRef /*spawn*/) {}
};

}  // namespace mpirewind
