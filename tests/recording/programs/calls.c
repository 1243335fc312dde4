// Correct uses of each family of calls, for two ranks.
#include <pthread.h>

#include "scenes.h"
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

static int other[4096];

static void messages(void) {
  const int peer = 1 - rank;
  MPI_Request requests[3];
  MPI_Message message;
  char buffer[1000];
  void* detached;
  int index;
  MPI_Buffer_attach(buffer, sizeof buffer);
  MPI_Bsend(data, 3, MPI_INT, peer, 7, WORLD);
  MPI_Recv(other, 10, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE);
  MPI_Buffer_detach(&detached, &index);

  requests[0] = MPI_REQUEST_NULL;
  MPI_Irecv(other, 9, MPI_DOUBLE, MPI_ANY_SOURCE, 8, WORLD, &requests[1]);
  MPI_Ssend(data, 2, MPI_DOUBLE, peer, 8, WORLD);
  MPI_Waitany(2, requests, &index, IGNORE);

  // Libraries give both of these the same handle.
  MPI_Isend(data, 1, MPI_INT, MPI_PROC_NULL, 1, WORLD, &requests[2]);
  MPI_Isend(data, 1, MPI_INT, MPI_PROC_NULL, 2, WORLD, &requests[1]);
  MPI_Issend(data, 5, MPI_CHAR, peer, 9, WORLD, &requests[0]);
  MPI_Probe(peer, 9, WORLD, IGNORE);
  MPI_Mprobe(peer, MPI_ANY_TAG, WORLD, &message, IGNORE);
  MPI_Mrecv(other, 5, MPI_CHAR, &message, IGNORE);
  MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);

  MPI_Sendrecv_replace(data, 4, MPI_INT, peer, 10, peer, 10, WORLD, IGNORE);
  MPI_Recv_init(other, 1, MPI_INT, peer, 11, WORLD, &requests[0]);
  MPI_Start(&requests[0]);
  MPI_Cancel(&requests[0]);
  MPI_Wait(&requests[0], IGNORE);
  MPI_Request_free(&requests[0]);
}

static void collectives(void) {
  const int counts[2] = {1, 2};
  const int offsets[2] = {0, 16};
  const int own_counts[2] = {rank + 1, rank + 1};
  const MPI_Datatype types[2] = {MPI_INT, MPI_DOUBLE};
  const MPI_Datatype own_types[2] = {types[rank], types[rank]};
  const int periodic = 0;
  MPI_Request request;
  MPI_Comm line;
  MPI_Bcast(data, 6, MPI_INT, 1, WORLD);
  // What MPI calls insignificant is junk.
  if (rank == 0) MPI_Gatherv(MPI_IN_PLACE, -5, MPI_DATATYPE_NULL, other, counts, offsets, MPI_INT, 0, WORLD);
  if (rank == 1) MPI_Gatherv(data, 2, MPI_INT, NULL, (int*)8, (int*)8, MPI_DATATYPE_NULL, 0, WORLD);
  MPI_Alltoallw(data, counts, offsets, types, other, own_counts, offsets, own_types, WORLD);
  MPI_Reduce_scatter(data, other, counts, MPI_INT, MPI_MAX, WORLD);
  MPI_Iallreduce(MPI_IN_PLACE, data, 2, MPI_DOUBLE_INT, MPI_MINLOC, WORLD, &request);
  MPI_Wait(&request, IGNORE);
  MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &line);
  MPI_Neighbor_allgather(data, 1, MPI_INT, other, 1, MPI_INT, line);
  MPI_Comm_free(&line);
}

static void communicators(void) {
  MPI_Comm reversed, alone, bridge, merged;
  MPI_Comm_split(WORLD, 0, -rank, &reversed);
  MPI_Comm_split_type(reversed, rank == 0 ? MPI_UNDEFINED : MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &alone);
  if (rank == 1) MPI_Comm_free(&alone);
  MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, 1 - rank, 33, &bridge);
  MPI_Bcast(data, 1, MPI_INT, rank == 0 ? MPI_ROOT : 0, bridge);
  MPI_Intercomm_merge(bridge, rank == 0, &merged);
  MPI_Comm_free(&merged);
  MPI_Comm_free(&bridge);
  MPI_Comm_free(&reversed);
}

static void datatypes(void) {
  const int lengths[2] = {2, 1};
  const MPI_Aint offsets[2] = {8, 16};
  const MPI_Datatype members[2] = {MPI_INT, MPI_DOUBLE};
  MPI_Datatype record, slot;
  MPI_Type_create_struct(2, lengths, offsets, members, &record);
  MPI_Type_create_resized(record, 0, 40, &slot);
  MPI_Type_commit(&slot);
  MPI_Sendrecv(data, 3, slot, 1 - rank, 0, other, 3, slot, 1 - rank, 0, WORLD, IGNORE);
  MPI_Type_free(&slot);
  MPI_Type_free(&record);
}

static void windows_and_files(void) {
  const int peer = 1 - rank;
  MPI_Group everyone, partner;
  MPI_Win window;
  MPI_File file;
  void* base;
  MPI_Comm_group(WORLD, &everyone);
  MPI_Group_incl(everyone, 1, &peer, &partner);
  MPI_Win_allocate(64, 1, MPI_INFO_NULL, WORLD, &base, &window);
  MPI_Win_post(partner, 0, window);
  MPI_Win_start(partner, 0, window);
  MPI_Put(data, 2, MPI_INT, peer, 0, 2, MPI_INT, window);
  MPI_Win_complete(window);
  MPI_Win_wait(window);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, window);
  MPI_Win_unlock(peer, window);
  MPI_Win_free(&window);
  MPI_Group_free(&partner);
  MPI_Group_free(&everyone);
  MPI_File_open(WORLD, arguments[2], MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_File_write_at_all(file, 4 * rank, data, 1, MPI_INT, IGNORE);
  MPI_File_close(&file);
}

static void add_nothing(void* in, void* out, int* length, MPI_Datatype* type) {}

static void agreements(void) {
  const int peer = 1 - rank;
  const int periodic = 7;
  int *bound, found;
  MPI_Group everyone;
  MPI_Comm line, ring, some;
  MPI_Op op;
  MPI_Win window;
  MPI_Comm_get_attr(WORLD, MPI_WTIME_IS_GLOBAL, &bound, &found);
  for (int again = 0; again < 2; ++again) MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &bound, &found);
  MPI_Sendrecv_replace(data, 1, MPI_INT, peer, *bound, peer, *bound, WORLD, IGNORE);
  MPI_Op_create(add_nothing, 1, &op);
  MPI_Op_free(&op);
  MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &line);
  MPI_Comm_free(&line);
  MPI_Dist_graph_create_adjacent(WORLD, 1, &peer, MPI_UNWEIGHTED, 1, &peer, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &ring);
  MPI_Comm_free(&ring);
  MPI_Comm_group(MPI_COMM_SELF, &everyone);
  MPI_Comm_create(WORLD, rank == 1 ? everyone : MPI_GROUP_EMPTY, &some);
  if (rank == 1) MPI_Comm_free(&some);
  MPI_Group_free(&everyone);
  MPI_Win_create(other, 64, 1, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_fence(MPI_MODE_NOPRECEDE | MPI_MODE_NOSTORE, window);
  MPI_Accumulate(data, 2, MPI_INT, peer, 0, 2, MPI_INT, MPI_MAX, window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  MPI_Win_lock_all(0, window);
  MPI_Win_flush(peer, window);
  for (int again = 0; again < 3; ++again) MPI_Win_sync(window);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

static void* finish_elsewhere(void* request) {
  MPI_Send(data, 1, MPI_INT, 1 - rank, 5, WORLD);
  MPI_Wait(request, IGNORE);
  return NULL;
}

static void threads(void) {
  MPI_Request request;
  pthread_t thread;
  MPI_Irecv(other, 1, MPI_INT, 1 - rank, 5, WORLD, &request);
  pthread_create(&thread, NULL, finish_elsewhere, &request);
  pthread_join(thread, NULL);
}

// Each turn passes the same words, which mean something else.
static void same_words(void) {
  MPI_Datatype type;
  MPI_Request request;
  for (int turn = 0; turn < 6; ++turn) {
    MPI_Type_contiguous(1 + turn / 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    for (int again = 0; again < 3; ++again) {
      MPI_Irecv(other, 9, MPI_INT, again == 2 ? MPI_ANY_SOURCE : 1 - rank, 0, WORLD, &request);
      MPI_Send(data, 1, type, 1 - rank, 0, WORLD);
      MPI_Wait(&request, IGNORE);
    }
    MPI_Type_free(&type);
  }
}

// Each start comes before the earlier messages have left.
static void restarts(void) {
  static char buffer[3 * (sizeof data + MPI_BSEND_OVERHEAD)];
  MPI_Request request;
  void* detached;
  int room;
  MPI_Buffer_attach(buffer, sizeof buffer);
  MPI_Bsend_init(data, 4096, MPI_INT, 1 - rank, 0, WORLD, &request);
  for (int again = 0; again < 3; ++again) {
    MPI_Start(&request);
    MPI_Wait(&request, IGNORE);
  }
  MPI_Request_free(&request);
  for (int again = 0; again < 3; ++again) MPI_Recv(other, 4096, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
  MPI_Buffer_detach(&detached, &room);
}

// Open MPI has no large counts, and release 4 has persistent collectives only as an extension.
static void newer_calls(void) {
#if OMPI_MAJOR_VERSION == 4
#define MPI_Barrier_init MPIX_Barrier_init
#elif !defined(OPEN_MPI)
  MPI_Send_c(data, 5000000000, MPI_BYTE, MPI_PROC_NULL, 0, WORLD);
#endif
  MPI_Request request;
  MPI_Barrier_init(WORLD, MPI_INFO_NULL, &request);
  MPI_Request_free(&request);
}

static void asks_after_finalize(void) {
  MPI_Finalize();
  MPI_Comm_rank(WORLD, &rank);
  exit(0);
}

static void sends_after_finalize(void) {
  MPI_Finalize();
  MPI_Send(data, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
  exit(0);
}

static void rejected(void) {
  MPI_Datatype pair;
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Send(data, 1, MPI_INT, 99, 0, WORLD);
  MPI_Ssend(data, 1, pair, 0, 0, WORLD);
  MPI_Rsend(data, -1, MPI_INT, 0, 0, WORLD);
  MPI_Bsend(data, 1, MPI_DATATYPE_NULL, 0, 0, WORLD);
  MPI_Barrier(MPI_COMM_NULL);
  MPI_Isend(data, 1, MPI_INT, 0, 0, WORLD, NULL);
  MPI_Waitall(-3, NULL, MPI_STATUSES_IGNORE);
  MPI_Bcast(data, 1, MPI_INT, 77, WORLD);
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {SCENE(messages),
                                 SCENE(collectives),
                                 SCENE(communicators),
                                 SCENE(datatypes),
                                 SCENE(windows_and_files),
                                 SCENE(threads),
                                 SCENE(same_words),
                                 SCENE(newer_calls),
                                 SCENE(rejected),
                                 SCENE(agreements),
                                 SCENE(restarts),
                                 SCENE(asks_after_finalize),
                                 SCENE(sends_after_finalize),
                                 {0}};
  return play(argc, argv, scenes);
}
