// Programs whose course depends on choices that MPI leaves to the library.
#include "scenes.h"

// Left alone, rank 1 wins.
static void send_in_turn(void) {
  if (rank == 2) usleep(200000);
  MPI_Send(data, 1, MPI_INT, 0, rank, WORLD);
}

static void wildcard(void) {
  if (rank != 0) return send_in_turn();
  for (int turn = 0; turn < 2; ++turn) MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE);
}

static void any_request(void) {
  MPI_Request requests[2];
  int index;
  if (rank != 0) return send_in_turn();
  for (int peer = 1; peer < 3; ++peer) MPI_Irecv(data + peer, 1, MPI_INT, peer, peer, WORLD, &requests[peer - 1]);
  MPI_Waitany(2, requests, &index, IGNORE);
  MPI_Wait(&requests[1 - index], IGNORE);
}

// Rank 1's message is on its way before the barrier, and rank 2's only after it.
static void across_barrier(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 0) MPI_Irecv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
  if (rank == 1) MPI_Isend(data, 1, MPI_INT, 0, 0, WORLD, &request);
  MPI_Barrier(WORLD);
  if (rank == 2) MPI_Isend(data, 1, MPI_INT, 0, 0, WORLD, &request);
  if (rank == 0) MPI_Recv(data + 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
  MPI_Wait(&request, IGNORE);
}

// The second argument says who sends. Rank 0 is inside the barrier by then, or about to be.
static void one_sender(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 0) MPI_Irecv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
  if (rank != 0) usleep(200000);
  if (rank == atoi(arguments[2])) MPI_Ssend(data, 1, MPI_INT, 0, 0, WORLD);
  MPI_Barrier(WORLD);
  MPI_Wait(&request, IGNORE);
}

// Hangs, since the wildcard takes the one message.
static void stolen(void) {
  MPI_Request request;
  if (rank == 1) MPI_Send(data, 1, MPI_INT, 0, 0, WORLD);
  if (rank != 0) return;
  MPI_Irecv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
  MPI_Recv(data + 1, 1, MPI_INT, 1, 0, WORLD, IGNORE);
}

// Two ways to the same call at the same count.
static void detour(void) {
  if (atoi(arguments[2]) == 1) {
    MPI_Barrier(WORLD);
  } else {
    MPI_Bcast(data, 1, MPI_INT, 0, WORLD);
  }
  MPI_Barrier(WORLD);
}

static void batch(void) {
  MPI_Request requests[3];
  int indices[3];
  for (int at = 0; at < 3; ++at) MPI_Irecv(data + at, 1, MPI_INT, 0, at, WORLD, &requests[at]);
  for (int at = 0; at < 3; ++at) MPI_Send(data + 3, 1, MPI_INT, 0, at, WORLD);
  for (int done = 0, more; done < 3; done += more) MPI_Waitsome(3, requests, &more, indices, MPI_STATUSES_IGNORE);
}

static void lucky_poll(void) {
  MPI_Request request;
  MPI_Irecv(data, 1, MPI_INT, 0, 0, WORLD, &request);
  MPI_Send(data + 1, 1, MPI_INT, 0, 0, WORLD);
  for (int flag = 0; !flag;) MPI_Test(&request, &flag, IGNORE);
}

// Both ranks send first, as many integers as the second argument says.
static void crossing(void) {
  const int count = atoi(arguments[2]);
  int* numbers = malloc(count * sizeof *numbers);
  numbers[count - 1] = rank;
  MPI_Send(numbers, count, MPI_INT, 1 - rank, 0, WORLD);
  MPI_Recv(numbers, count, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
  if (numbers[count - 1] != 1 - rank) abort();
  free(numbers);
}

static void persistent_crossing(void) {
  MPI_Request request;
  MPI_Send_init(data, 1, MPI_INT, 1 - rank, 0, WORLD, &request);
  MPI_Start(&request);
  MPI_Wait(&request, IGNORE);
  MPI_Recv(data, 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
  MPI_Request_free(&request);
}

static void early_root(void) {
  if (rank == 1) MPI_Recv(data, 1, MPI_INT, 0, 0, WORLD, IGNORE);
  MPI_Bcast(data, 1, MPI_INT, 0, WORLD);
  if (rank == 0) MPI_Send(data, 1, MPI_INT, 1, 0, WORLD);
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {SCENE(wildcard),       SCENE(any_request),
                                 SCENE(across_barrier), SCENE(one_sender),
                                 SCENE(stolen),         SCENE(detour),
                                 SCENE(batch),          SCENE(lucky_poll),
                                 SCENE(crossing),       SCENE(persistent_crossing),
                                 SCENE(early_root),     {0}};
  return play(argc, argv, scenes);
}
