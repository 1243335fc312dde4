// Turns the records inside one MPI region into calls. The records say what happened, and the region's name says by
// which function.
#pragma once

#include <map>
#include <set>
#include <span>

#include "traces/formats/foreign/losses.hpp"
#include "traces/formats/foreign/request_numbers.hpp"
#include "traces/formats/foreign/transcript.hpp"
#include "traces/formats/otf2/collectives.hpp"

namespace mpirewind::otf2_format {

// What the readers of all threads share.
struct Reading {
  Trace* trace;
  TypeId bytes;
  // Score-P writes every message and completion but those with MPI_PROC_NULL. Other tools leave out more.
  bool from_score_p;
  Communicators comms;
  Collectives collectives;
  Losses losses;
  std::int64_t unreceived = 0;
  std::vector<ProcessId> with_bare_calls;  // taken to be with MPI_PROC_NULL
};

class CallReader {
 public:
  CallReader(Reading& reading, ProcessId process, RequestNumbers& numbers)
      : reading_(&reading), process_(process), numbers_(&numbers) {}

  // `region` has the function, the site and the times.
  void read(const Event& region, std::span<const Record> records);
  bool finalized() const { return finalized_; }
  Sequence finish();

 private:
  struct Request {
    Call call;
    Transcript::Ticket ticket;
    std::uint64_t ordinal;  // among the requests of the thread
  };

  void hole(const std::string& cause) { reading_->losses.hole(process_, cause); }
  Event next_event(Call call);
  void add(const Call& call) { transcript_.add(next_event(call)); }
  std::optional<LocalComm> local_comm_for(const Record& record);
  void fill_message(Call& call, Side& side, const Record& record);
  bool fill_collective(Call& call, const Record& record);

  void read_bare(Function function);
  void read_exchange(Function function, std::span<const Record> records);
  void read_record(Function function, const Record& record);
  void read_collective(Function function, const Record& record);
  void start_request(Call call, const Record& record);
  Handle complete_request(const Record& record);
  void read_completions(Function function, std::span<const Record> records);
  void abandon(Request& request);
  bool settle_as_freed(Request& request);

  Reading* reading_;
  ProcessId process_;
  RequestNumbers* numbers_;
  Transcript transcript_;
  Event region_;
  std::map<std::uint64_t, Request> open_;
  std::uint64_t started_ = 0;
  std::multiset<std::uint64_t> frees_;  // for each MPI_Request_free without a record, the requests started before it
  bool finalized_ = false;
};

}  // namespace mpirewind::otf2_format
