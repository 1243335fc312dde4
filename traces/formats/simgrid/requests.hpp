// The format has no request handles. `wait` and `test` name a request by its sender, receiver and tag, the calls on
// several requests name none, and no test says whether it succeeded. This works out what it can, and knows when it has
// had to guess.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "traces/formats/foreign/request_numbers.hpp"
#include "traces/formats/foreign/transcript.hpp"
#include "traces/trace.hpp"

namespace mpirewind::simgrid_format {

struct Envelope {
  Rank sender = Rank::none;
  Rank receiver = Rank::none;
  Tag tag = Tag::none;

  friend auto operator<=>(const Envelope&, const Envelope&) = default;
};

// The open requests of one rank. Each method adds its event to the transcript.
class Requests {
 public:
  Requests(Trace& trace, Transcript& transcript) : trace_(&trace), transcript_(&transcript) {}

  void open(Event event, const Envelope& envelope);
  void wait(Event event, const Envelope& envelope);
  void test(Event event, const Envelope& envelope);
  // MPI_Waitall on `count` requests, or MPI_Waitany among them.
  void wait_many(Event event, std::size_t count);
  void test_many(Event event);

  // Comes before any other call. Waits that together leave nothing open need no guess about their order.
  void end_run_of_waits();
  void finalize();
  bool guessed() const { return guessed_; }

 private:
  using Age = std::uint64_t;

  struct Request {
    Handle handle = Handle::none;
    Envelope envelope;
    std::optional<Transcript::Ticket> last_test;
  };

  // A test that is taken to have failed, unless some of its requests are never seen again.
  struct Test {
    Call call;
    List completed;
    std::size_t undecided = 0;
  };

  std::optional<Age> oldest(const Envelope& envelope) const;
  void mark_tested(Request& request, Transcript::Ticket test);
  void decide_test(Request& request, bool succeeded);
  Handle close(Age age, bool by_its_test = false);
  void close_tested();
  List handles() const;

  Trace* trace_;
  Transcript* transcript_;
  RequestNumbers numbers_;
  Age next_age_ = 0;
  std::map<Age, Request> open_;
  std::set<std::pair<Envelope, Age>> by_envelope_;
  std::map<Transcript::Ticket, Test> tests_;
  bool order_unknown_ = false;
  bool guessed_ = false;
};

}  // namespace mpirewind::simgrid_format
