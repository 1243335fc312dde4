// Keeps the counts of traces/log/traffic.hpp, and repeats what is still open at the start of an era and at each
// restart point.
#include "traces/recorder/arguments.hpp"

namespace mpirewind::recorder {
namespace {

// A persistent request that is active needs its start as well.
void keep_request(const RequestInfo& request) {
  if (request.origin.call.fixed.made != Handle::none) return;  // MPI_Comm_idup is kept for its communicator
  state->journal.keep(request.origin);
  if (!request.persistent || !request.active) return;
  const CallFields& made = request.origin.call.fixed;
  state->journal.keep({{.fixed = {.site = request.start_site, .thread = made.thread},
                        .lists = {raw(CallList::items), 1, raw(made.request)}},
                       request.started});
}

}  // namespace

[[gnu::flatten]] void count_traffic(const CallFields& fixed, Rank source, Tag tag) {
  if (raw(fixed.comm) < 0) return;
  CommInfo& comm = state->comms[fixed.comm];
  const auto own = as<Rank>(comm.rank);
  if (raw(fixed.send.peer) >= 0) ++comm.balances[channel_of(own, fixed.send.peer, fixed.send.tag)];
  if (raw(source) >= 0) --comm.balances[channel_of(source, own, tag)];
}

void count_request(const RequestInfo& request, const Status& status) {
  const CallFields& fixed = request.origin.call.fixed;
  if (request.counts == Counted::messages) {
    count_traffic(fixed, request.wildcard ? status.source : fixed.receive.peer,
                  request.wildcard ? status.tag : fixed.receive.tag);
  } else if (request.counts == Counted::collective && raw(fixed.comm) >= 0) {
    ++state->comms[fixed.comm].collectives;
  }
}

void repeat_what_is_open() {
  Journal& journal = state->journal;
  const bool ends_era = journal.era_is_full();
  std::vector<std::uint64_t> polls;
  for (ThreadState& thread : state->threads) {
    if (thread.run.serial != 0 && (ends_era || !journal.can_repeat(thread.run)))
      journal.end_run(thread.run, *thread.slot);
    polls.insert(polls.end(), thread.run.polls.begin(), thread.run.polls.end());
  }
  ends_era ? journal.begin_era() : journal.begin_restart();
  for (auto* types : {&state->lent_types, &state->types}) {
    types->for_each([&](Handle, const TypeInfo& type) { journal.keep(type.number, type.description); });
  }
  journal.keep(state->attached_buffer);
  for (const SessionInfo& session : state->sessions) journal.keep(session.attached_buffer);
  journal.keep(state->tag_bound_query);
  state->comms.for_each([&](Handle handle, const CommInfo& comm) {
    journal.keep(comm.origin, handle,
                 {comm.name, comm.rank, comm.size, comm.collectives, comm.balances.list(), comm.offspring.list()});
    journal.keep(comm.attached_buffer);
  });
  state->requests.for_each([](Handle, const RequestInfo& request) { keep_request(request); });
  journal.end_repetition(polls, state->requests.capacity() + state->types.capacity() + state->comms.capacity());
  if (ends_era) journal.open_era();
}

}  // namespace mpirewind::recorder
