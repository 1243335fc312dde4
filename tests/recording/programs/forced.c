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
  const struct Scene scenes[] = {SCENE(wildcard),
                                 SCENE(any_request),
                                 SCENE(lucky_poll),
                                 SCENE(crossing),
                                 SCENE(persistent_crossing),
                                 SCENE(early_root),
                                 {0}};
  return play(argc, argv, scenes);
}
