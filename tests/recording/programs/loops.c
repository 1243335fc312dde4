// Healthy loops with as many turns as the second argument says. With a third, rank 1 then stops for good.
#include <pthread.h>

#include "scenes.h"

static int turns(void) { return atoi(arguments[2]); }

static void stop_if_asked(int turn) {
  while (arguments[3] != NULL && rank == 1 && turn == turns() - 1) pause();
}

static void halo(void) {
  MPI_Comm ring, scratch;
  MPI_Request requests[4];
  MPI_Comm_split(WORLD, 0, -rank, &scratch);
  MPI_Comm_dup(scratch, &ring);
  MPI_Comm_free(&scratch);
  const int left = (size - rank) % size;
  const int right = (2 * size - rank - 2) % size;
  MPI_Recv_init(data, 1, MPI_INT, left, 0, ring, &requests[0]);
  for (int turn = 0; turn < turns(); ++turn) {
    stop_if_asked(turn);
    MPI_Start(&requests[0]);
    MPI_Irecv(data + 8, 8, MPI_INT, MPI_ANY_SOURCE, 1 + turn % 3, ring, &requests[1]);
    MPI_Isend(data + 1, 1, MPI_INT, right, 0, ring, &requests[2]);
    MPI_Isend(data + 16, 1 + turn % 3, MPI_INT, left, 1 + turn % 3, ring, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    // So that the ranks' logs fill at different rates.
    for (int extra = 0; extra < rank; ++extra) MPI_Send(data, 0, MPI_INT, MPI_PROC_NULL, 0, ring);
    if (turn % 16 != 0) continue;
    MPI_Comm_dup(ring, &scratch);
    MPI_Allreduce(MPI_IN_PLACE, data + 32, 1 + turn % 5, MPI_INT, MPI_MAX, scratch);
    MPI_Comm_free(&scratch);
  }
  MPI_Request_free(&requests[0]);
  MPI_Comm_free(&ring);
}

static void to_itself(void) {
  MPI_Request request;
  for (int turn = 0; turn < turns(); ++turn) {
    MPI_Irecv(data, 1, MPI_INT, rank, 0, WORLD, &request);
    MPI_Send(data + 1, 1, MPI_INT, rank, 0, WORLD);
    MPI_Wait(&request, IGNORE);
  }
  printf("rank %d made %d turns\n", rank, turns());
}

// Every other call is new, and pushes an old one out of the recorder's dictionary.
static void counting(void) {
  for (int turn = 0; turn < turns(); ++turn) {
    MPI_Send(data, turn, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Ssend(data, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
  }
}

static void* talk(void* slot) {
  const int tag = (int)((int*)slot - data);
  MPI_Request requests[2];
  for (int turn = 0; turn < turns(); ++turn) {
    MPI_Irecv(slot, 1, MPI_INT, rank, tag, WORLD, &requests[0]);
    MPI_Isend(&tag, 1, MPI_INT, rank, tag, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
  return NULL;
}

static void four_threads(void) {
  pthread_t threads[4];
  for (int at = 0; at < 4; ++at) pthread_create(&threads[at], NULL, talk, data + at);
  for (int at = 0; at < 4; ++at) pthread_join(threads[at], NULL);
}

// One thread polls all the while, and is still at it when the other has come to a stop.
static void* poll_for_ever(void* unused) {
  for (int flag = 0; !flag; usleep(100)) MPI_Iprobe(0, 99, WORLD, &flag, IGNORE);
  return unused;
}

static void threads_poll_and_talk(void) {
  pthread_t poller;
  pthread_create(&poller, NULL, poll_for_ever, NULL);
  talk(data);
  MPI_Recv(data, 1, MPI_INT, 0, 98, WORLD, IGNORE);
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {
      SCENE(halo), SCENE(to_itself), SCENE(counting), SCENE(four_threads), SCENE(threads_poll_and_talk), {0}};
  return play(argc, argv, scenes);
}
