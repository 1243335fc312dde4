#pragma once

#include "traces/formats/foreign/losses.hpp"
#include "traces/formats/simgrid/arguments.hpp"
#include "traces/formats/simgrid/requests.hpp"

namespace mpirewind::simgrid_format {

// What the readers of all ranks share.
struct Reading {
  explicit Reading(Trace& read) : trace(&read), amounts(read) {}

  Trace* trace;
  Amounts amounts;
  Losses losses;
  bool undefined_senders = false;  // a receive may have been from any source or from none
  bool untagged_exchanges = false;
};

// Turns the actions of one rank into its calls.
class RankReader {
 public:
  RankReader(Reading& reading, Rank rank) : reading_(&reading), rank_(rank), requests_(*reading.trace, transcript_) {}

  // Takes the action's name and arguments. Throws InputError without a place.
  void read(std::span<const std::string_view> words);
  bool finalized() const { return finalized_; }
  // Moves the calls into the trace.
  void finish();

 private:
  ProcessId process() const { return as<ProcessId>(raw(rank_)); }
  Event event_of(Call call);
  void add(const Call& call) { transcript_.add(event_of(call)); }
  void pass(Duration time);
  Rank peer(const Arguments& arguments, std::size_t at, bool sends);
  Side data(const Arguments& arguments, std::size_t count_at, std::size_t type_at, bool sends);

  void read_call(const Arguments& arguments);
  void read_message(const Arguments& arguments);
  void read_exchange(const Arguments& arguments);
  void read_start(const Arguments& arguments);
  void read_wait(const Arguments& arguments);
  void read_collective_call(const Arguments& arguments);
  void add_message(const Call& call);

  Reading* reading_;
  Rank rank_;
  Transcript transcript_;
  Requests requests_;
  Duration clock_{};
  SiteId site_ = SiteId::none;
  std::int64_t default_type_ = byte_type;
  bool initialised_ = false;
  bool finalized_ = false;
  bool has_buffer_ = false;
};

}  // namespace mpirewind::simgrid_format
