// Rank 0 drains an array of receives from rank 1, whose length is the second argument.
#include "scenes.h"

static int length;
static MPI_Request requests[4096];

static void post(void) {
  length = atoi(arguments[2]);
  for (int at = 0; at < length; ++at) {
    if (rank == 0) MPI_Irecv(data + at, 1, MPI_INT, 1, at, WORLD, &requests[at]);
    if (rank == 1) MPI_Send(data, 1, MPI_INT, 0, length - 1 - at, WORLD);
  }
}

static int wait_for_any(void) {
  int at;
  MPI_Waitany(length, requests, &at, IGNORE);
  return at;
}

// The second time round, the library may well hand out the same handles.
static void twice(void) {
  for (int round = 0; round < 2; ++round) {
    post();
    for (int done = 0; rank == 0 && done < length / 2; ++done) wait_for_any();
    if (rank == 0) MPI_Waitall(length, requests, MPI_STATUSES_IGNORE);
  }
}

static void polled(void) {
  post();
  for (int done = 0, at, found; rank == 0 && done < length; done += found)
    MPI_Testany(length, requests, &at, &found, IGNORE);
}

static void answered(void) {
  static MPI_Request answers[4096];
  post();
  for (int done = 0; done < length; ++done) {
    if (rank == 0) MPI_Issend(data + wait_for_any(), 1, MPI_INT, 1, 0, WORLD, &answers[done]);
    if (rank == 1) MPI_Irecv(data + done, 1, MPI_INT, 0, 0, WORLD, &answers[done]);
  }
  MPI_Waitall(length, answers, MPI_STATUSES_IGNORE);
}

static void refilled(void) {
  post();
  for (int done = 0; done < length; ++done) {
    const int at = rank == 0 ? wait_for_any() : 0;
    if (rank == 0) MPI_Irecv(data + at, 1, MPI_INT, 1, length, WORLD, &requests[at]);
    if (rank == 1) MPI_Send(data, 1, MPI_INT, 0, length, WORLD);
  }
  if (rank == 0) MPI_Waitall(length, requests, MPI_STATUSES_IGNORE);
}

// Small sends are complete at once, and their requests may then be equal.
static void side_by_side(void) {
  static MPI_Request others[4096];
  length = atoi(arguments[2]);
  for (int at = 0; at < 2 * length; ++at) {
    MPI_Request* request = at < length ? &requests[at] : &others[at - length];
    if (rank == 0) MPI_Isend(data + at, 1, MPI_INT, 1, 0, WORLD, request);
    if (rank == 1) MPI_Recv(data, 1, MPI_INT, 0, 0, WORLD, IGNORE);
  }
  for (int done = 0, at; rank == 0 && done < length; ++done) {
    ++data[wait_for_any()];
    MPI_Waitany(length, others, &at, IGNORE);
    ++data[length + at];
  }
}

// One message never comes.
static void hung(void) {
  post();
  if (rank == 0) MPI_Irecv(data + length, 1, MPI_INT, 1, length, WORLD, &requests[length]);
  for (++length; rank == 0;) wait_for_any();
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {
      SCENE(twice), SCENE(polled), SCENE(answered), SCENE(refilled), SCENE(side_by_side), SCENE(hung), {0}};
  return play(argc, argv, scenes);
}
