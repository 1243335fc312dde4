// The ledger follows what each process, each node and the whole run holds while a machine runs, prices that under one
// or more libraries, and notes where a ceiling is first exceeded.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "models/library.hpp"
#include "models/placement.hpp"
#include "replay/analysis/resources/resource_usage.hpp"
#include "sim/mpi/machine.hpp"

namespace mpirewind {

// Whose holdings: a process's, a node's, or the run's.
struct Account {
  Scope scope = Scope::process;
  std::uint32_t number = 0;

  friend auto operator<=>(const Account&, const Account&) = default;
};

// A call that makes an account hold more. For an unexpected message it is the send, and the account is the receiver's.
struct Demand {
  EventRef event;
  Account account;
  Holdings held;  // with what the call asks for
};

// Whether it is the start of the first job.
bool is_launch(const Demand& demand);

struct Ceiling {
  const Library* library = nullptr;
  Resource resource = Resource::communicators;

  const Supply& supply() const { return library->resources[resource]; }
  std::uint64_t limit() const { return *supply().ceiling; }
  bool is_exceeded_by(const Holdings& held) const { return supply().use(held) > limit(); }
  friend bool operator==(const Ceiling&, const Ceiling&) = default;
};

// The libraries must outlive them.
std::vector<Ceiling> ceilings_of(std::span<const Library> libraries);
bool counts_messages(std::span<const Ceiling> ceilings);

struct Breach {
  Ceiling ceiling;
  Demand demand;
};

class Ledger : public Observer {
 public:
  // The first library says which messages carry their data ahead of their receive.
  Ledger(const Trace& trace, std::span<const Library> libraries, const Placement& placement);

  void on_demand(std::function<void(const Demand&)> listener) { listener_ = std::move(listener); }
  // From now on, also where no ceiling needs it yet.
  void count_messages() { counts_messages_ = true; }
  // Takes up a ceiling that has been set or lowered during the run.
  void reconsider(const Ceiling& ceiling);
  // The first of each ceiling in each account, in the order of the run.
  const std::vector<Breach>& breaches() const { return breaches_; }

  void entered(const Machine& machine, EventRef event, const Call& call) override;
  void left(const Machine& machine, EventRef event, const Call& call) override;
  void queued(const Machine& machine, OperationId send) override;
  void matched(const Machine& machine, OperationId send, OperationId receive) override;
  void job_started(const Machine& machine, JobId job, EventRef spawn) override;

 private:
  // A ceiling cannot be exceeded while the most of each holding so far stays within it, which spares most checks.
  struct Book {
    Holdings held;  // apart from a process's ResourceUsage
    Holdings most;
    std::vector<Ceiling> unmet;
    bool at_risk = false;
  };

  struct ProcessBook {
    Book book;
    ResourceUsage usage;
  };

  Book open_book(Scope scope) const;
  ProcessBook& book_of(ProcessId process);
  void demand(Book& book, const Demand& demand);
  void demand_of_process(ProcessId process, EventRef event, Holdings more);
  void demand_unstarted_children(ProcessId root, EventRef event, const Call& call);
  void start(JobId job, EventRef cause);
  void end(ProcessId process);

  const Trace* trace_;
  const Library* library_;
  const Placement* placement_;
  std::vector<Ceiling> ceilings_;
  bool counts_messages_;
  std::vector<std::unique_ptr<ProcessBook>> processes_;  // from the first call to MPI_Finalize
  std::vector<Book> nodes_;
  Book run_;
  std::map<std::pair<JobId, NodeId>, std::uint32_t> living_;
  std::vector<std::optional<Bytes>> queued_;  // by operation
  std::function<void(const Demand&)> listener_;
  std::vector<Breach> breaches_;
};

}  // namespace mpirewind
