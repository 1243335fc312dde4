// A program that is correct under every order and buffering, made of rounds that its second argument seeds. It checks
// what it receives, and aborts if MPI's rules were broken. A message holds its sender and its round.
#include "scenes.h"

#define ANY MPI_ANY_SOURCE

static unsigned seed;
static int tag;
static int left;
static int right;
static int out[2];
static MPI_Comm comm;

static int draw(int bound) { return rand_r(&seed) / 16 % bound; }

static void require_from(const int* message, int sender) {
  if (message[0] != sender || message[1] != tag) abort();
}

// What a process may do while its receives are open.
static void interlude(void) {
  MPI_Comm copy;
  int sum = 0;
  const int kind = draw(6);
  if (kind == 0) MPI_Barrier(WORLD);
  if (kind == 1) MPI_Bcast(&sum, 1, MPI_INT, draw(size), comm);
  if (kind == 2) MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
  if (kind == 3) MPI_Sendrecv_replace(&sum, 1, MPI_INT, right, 0, left, 0, comm, IGNORE);
  if (kind == 4 && MPI_Comm_dup(comm, &copy) == MPI_SUCCESS) MPI_Comm_free(&copy);
}

static void drain(int count, MPI_Request* requests, MPI_Status* statuses) {
  MPI_Status some[4];
  int indices[4];
  const int kind = draw(5);
  if (kind == 0) MPI_Waitall(count, requests, statuses);
  for (int done = 0, more = 0; kind > 0 && done < count; done += more) {
    more = 1;
    if (kind == 1) MPI_Waitsome(count, requests, &more, indices, some);
    if (kind == 2) MPI_Testsome(count, requests, &more, indices, some);
    if (kind == 3) MPI_Waitany(count, requests, indices, some);
    if (kind == 4) MPI_Test(&requests[indices[0] = done], &more, some);
    for (int at = 0; at < more; ++at) statuses[indices[at]] = some[at];
  }
}

static void neighbours(void) {
  MPI_Request requests[3];
  MPI_Status statuses[3];
  for (int at = 0; at < 2; ++at) MPI_Irecv(data + 2 * at, 2, MPI_INT, ANY, tag, comm, &requests[at]);
  interlude();
  MPI_Isend(out, 2, MPI_INT, left, tag, comm, &requests[2]);
  if (draw(2) == 0) {
    MPI_Ssend(out, 2, MPI_INT, right, tag, comm);
  } else {
    MPI_Send(out, 2, MPI_INT, right, tag, comm);
  }
  interlude();
  drain(3, requests, statuses);
  for (int at = 0; at < 2; ++at) require_from(data + 2 * at, statuses[at].MPI_SOURCE);
  if (data[0] + data[2] != left + right) abort();
}

// The wildcard was posted first, so the first message is its own, whatever kind of receive comes next.
static void no_overtaking(void) {
  const int second[2] = {-1, tag};
  MPI_Request requests[4] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  MPI_Status statuses[4];
  const int kind = draw(3);
  MPI_Irecv(data, 2, MPI_INT, ANY, tag, comm, &requests[0]);
  MPI_Isend(out, 2, MPI_INT, right, tag, comm, &requests[1]);
  MPI_Isend(second, 2, MPI_INT, right, tag, comm, &requests[2]);
  if (kind == 0) MPI_Recv(data + 2, 2, MPI_INT, left, tag, comm, IGNORE);
  if (kind == 1) MPI_Irecv(data + 2, 2, MPI_INT, left, tag, comm, &requests[3]);
  if (kind == 2 && MPI_Recv_init(data + 2, 2, MPI_INT, left, tag, comm, &requests[3]) == 0) MPI_Start(&requests[3]);
  MPI_Waitall(4, requests, statuses);
  if (kind == 2) MPI_Request_free(&requests[3]);
  require_from(data, left);
  require_from(data + 2, -1);
}

// Each worker sends another type and length.
static void reports(void) {
  MPI_Status status;
  const int root = draw(size);
  const int probes_by_polling = draw(2);
  if (rank != root) MPI_Send(data, 8 * (rank + 1), rank % 2 ? MPI_INT : MPI_FLOAT, root, tag, comm);
  for (int heard = 1; rank == root && heard < size; ++heard) {
    for (int flag = !probes_by_polling; !flag;) MPI_Iprobe(ANY, tag, comm, &flag, &status);
    if (!probes_by_polling) MPI_Probe(ANY, tag, comm, &status);
    const int sender = status.MPI_SOURCE;
    MPI_Recv(data, 8 * (sender + 1), sender % 2 ? MPI_INT : MPI_FLOAT, sender, tag, comm, IGNORE);
  }
}

// One tag serves all rounds, with another type and length in each.
static void shift(void) {
  const int count = 1 + draw(50);
  MPI_Datatype type = draw(2) ? MPI_INT : MPI_FLOAT;
  MPI_Sendrecv(data, count, type, right, 1, data + count, count, type, ANY, 1, comm, IGNORE);
}

static void freed_type(void) {
  MPI_Datatype pair;
  MPI_Request request;
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Type_commit(&pair);
  MPI_Irecv(data, 1, pair, ANY, tag, comm, &request);
  MPI_Type_free(&pair);
  MPI_Send(out, 2, MPI_INT, right, tag, comm);
  MPI_Wait(&request, IGNORE);
  require_from(data, left);
}

static void cancelled(void) {
  MPI_Request request;
  MPI_Irecv(data, 1, MPI_INT, ANY, tag, comm, &request);
  interlude();
  MPI_Cancel(&request);
  MPI_Wait(&request, IGNORE);
}

static void rounds(void) {
  void (*const kinds[])(void) = {neighbours, neighbours, no_overtaking, reports, shift, shift, freed_type, cancelled};
  seed = atoi(arguments[2]);
  left = (rank + size - 1) % size;
  right = (rank + 1) % size;
  MPI_Comm_dup(WORLD, &comm);
  for (tag = 2; tag < 2 + atoi(arguments[3]); ++tag) {
    out[0] = rank;
    out[1] = tag;
    kinds[draw(sizeof kinds / sizeof *kinds)]();
  }
  MPI_Comm_free(&comm);
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {SCENE(rounds), {0}};
  return play(argc, argv, scenes);
}
