// Scenes that are recorded with one second argument and run again with another.
#include <pthread.h>

#include "scenes.h"

static int variant(void) { return atoi(arguments[2]); }

static int free_inner(MPI_Comm comm, int key, void* inner, void* unused) {
  MPI_Barrier(*(MPI_Comm*)inner);
  return MPI_Comm_free(inner) + (comm == MPI_COMM_NULL || key == MPI_KEYVAL_INVALID || unused != NULL);
}

// As libraries do, it frees a communicator of its own inside MPI_Comm_free and inside MPI_Finalize.
static void callbacks(void) {
  static MPI_Comm inner[2];
  MPI_Comm outer;
  int key;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_inner, &key, NULL);
  MPI_Comm_dup(WORLD, &outer);
  for (int at = 0; at < 2; ++at) {
    MPI_Comm_dup(WORLD, &inner[at]);
    MPI_Comm_set_attr(at == 0 ? outer : MPI_COMM_SELF, key, &inner[at]);
  }
  MPI_Comm_free(&outer);
}

static void* exchange(void* tag) {
  MPI_Sendrecv_replace(data, 1, MPI_INT, 1 - rank, *(int*)tag, MPI_ANY_SOURCE, *(int*)tag, WORLD, IGNORE);
  return NULL;
}

static void threads_in_either_order(void) {
  for (int turn = 0; turn < 2; ++turn) {
    int tag = (turn + variant()) % 2;
    pthread_t thread;
    pthread_create(&thread, NULL, exchange, &tag);
    pthread_join(thread, NULL);
  }
}

static void idle_polls(void) {
  for (int poll = 0, flag = 0; poll < variant(); ++poll) MPI_Iprobe(0, 0, WORLD, &flag, IGNORE);
  MPI_Barrier(WORLD);
}

// Ranks 1 and 2 each send on one of two communicators, which no call's outline tells apart.
static void send_on_either(MPI_Comm comms[2]) {
  for (int at = 0; at < 2; ++at) MPI_Comm_dup(WORLD, &comms[at]);
  if (rank > 0) MPI_Send(data, 1, MPI_INT, 0, 0, comms[(rank + variant()) % 2]);
}

static void other_communicator(void) {
  MPI_Comm comms[2];
  send_on_either(comms);
  for (int at = 0; rank == 0 && at < 2; ++at) MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, comms[at], IGNORE);
}

static void persistent_wildcard(void) {
  MPI_Comm comms[2];
  MPI_Request request;
  send_on_either(comms);
  for (int at = 0; rank == 0 && at < 2; ++at) {
    MPI_Recv_init(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, comms[at], &request);
    MPI_Start(&request);
    MPI_Wait(&request, IGNORE);
    MPI_Request_free(&request);
  }
}

// Rank 1's message is sent before the cancel, or after it.
static void cancel_race(void) {
  MPI_Request request;
  int cancelled = 0;
  MPI_Status status;
  if (rank == 1) {
    if (variant() == 1) sleep(1);
    MPI_Send(data, 1, MPI_INT, 0, 0, WORLD);
    return;
  }
  MPI_Irecv(data, 1, MPI_INT, 1, 0, WORLD, &request);
  if (variant() == 0) sleep(1);
  MPI_Iprobe(1, 1, WORLD, &cancelled, IGNORE);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  MPI_Test_cancelled(&status, &cancelled);
  if (cancelled) MPI_Recv(data, 1, MPI_INT, 1, 0, WORLD, IGNORE);
}

// The type is freed, and only then may the message be sent.
static void freed_type(void) {
  MPI_Datatype spaced;
  MPI_Request request;
  const int sent[2] = {7, 8};
  MPI_Type_vector(2, 1, 3, MPI_INT, &spaced);
  MPI_Type_commit(&spaced);
  MPI_Irecv(data, 1, spaced, MPI_ANY_SOURCE, 0, WORLD, &request);
  MPI_Type_free(&spaced);
  MPI_Send(sent, 2, MPI_INT, 1 - rank, 0, WORLD);
  MPI_Wait(&request, IGNORE);
  if (data[0] != 7 || data[3] != 8) abort();
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {SCENE(callbacks),           SCENE(threads_in_either_order),
                                 SCENE(idle_polls),          SCENE(other_communicator),
                                 SCENE(persistent_wildcard), SCENE(cancel_race),
                                 SCENE(freed_type),          {0}};
  return play(argc, argv, scenes);
}
