// Keeps the counts of traces/log/traffic.hpp, and repeats at the start of an era what is still open.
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

void count_traffic(const CallFields& fixed, Rank source, Tag tag) {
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

void change_era() {
  Journal& journal = state->journal;
  for (ThreadState& thread : state->threads) {
    if (thread.run.serial != 0) journal.end_run(thread.run, *thread.slot);
  }
  journal.begin_era();
  for (auto* types : {&state->lent_types, &state->types}) {
    types->for_each([&](Handle, const TypeInfo& type) { journal.keep(type.number, type.description); });
  }
  journal.keep(state->attached_buffer);
  journal.keep(state->tag_bound_query);
  state->comms.for_each([&](Handle handle, const CommInfo& comm) {
    journal.keep(comm.origin, handle,
                 {comm.name, comm.rank, comm.size, comm.collectives, comm.balances.list(), comm.offspring.list()});
    journal.keep(comm.attached_buffer);
  });
  state->requests.for_each([](Handle, const RequestInfo& request) { keep_request(request); });
  journal.open_era();
}

}  // namespace mpirewind::recorder
