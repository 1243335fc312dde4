// Usage: mpi4_calls SCENE [faulty], on two ranks of a library with MPI 4. Each scene is correct unless told otherwise.
#include <mpi.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { partitions = 4, rounds = 3 };

static int faulty;
static int rank;
static int data[partitions];

// The ranks start two collectives in opposite orders, which MPI allows. Faulty: they initialise them so.
static void collectives(void) {
  int sum = 0;
  int all[2];
  const int counts[] = {1, 1};
  const int places[] = {0, 1};
  MPI_Request requests[2];
  for (int nth = 0; nth < 2; nth++) {
    if (nth == (faulty ? rank : 0)) {
      MPI_Allreduce_init(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
    } else {
      MPI_Gatherv_init(&rank, 1, MPI_INT, all, counts, places, MPI_INT, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
    }
  }
  for (int round = 0; round < rounds && !faulty; round++) {
    for (int nth = 0; nth < 2; nth++) MPI_Start(&requests[(nth + rank) % 2]);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int nth = 0; nth < 2; nth++) MPI_Wait(&requests[nth], MPI_STATUS_IGNORE);
  }
  for (int nth = 0; nth < 2; nth++) MPI_Request_free(&requests[nth]);
}

static void* mark_last(void* request) {
  usleep(20000);
  if (!faulty) MPI_Pready(partitions - 1, *(MPI_Request*)request);
  return NULL;
}

// Another thread marks the last partition while the first waits. Faulty: it does not.
static void partitioned(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 0) MPI_Psend_init(data, partitions, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  if (rank == 1) MPI_Precv_init(data, 2, 2, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  for (int round = 0; round < rounds; round++) {
    pthread_t helper = 0;
    int listed[] = {2};
    MPI_Start(&request);
    if (rank == 0) {
      MPI_Pready_range(0, 1, request);
      MPI_Pready_list(1, listed, request);
      pthread_create(&helper, NULL, mark_last, &request);
    }
    for (int arrived = 0; rank == 1 && !arrived;) MPI_Parrived(request, 1, &arrived);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 0) pthread_join(helper, NULL);
  }
  MPI_Request_free(&request);
}

static int query(void* state, MPI_Status* status) {
  (void)state;
  MPI_Status_set_cancelled(status, 0);
  return MPI_Status_set_elements(status, MPI_BYTE, 0);
}
static int release(void* state) { return state == NULL ? MPI_SUCCESS : MPI_ERR_ARG; }
static int cancel(void* state, int is_complete) { return is_complete ? release(state) : MPI_SUCCESS; }

// Faulty: rank 1 never completes its request.
static void generalised(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Grequest_start(query, release, cancel, NULL, &request);
  if (!faulty || rank == 0) MPI_Grequest_complete(request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

// Faulty: rank 0 sends nothing.
static void session(int is_inter) {
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group each[2];
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
  MPI_Group_rank(all, &rank);
  for (int member = 0; member < 2; member++) MPI_Group_incl(all, 1, &member, &each[member]);
  if (is_inter) {
    MPI_Intercomm_create_from_groups(each[rank], 0, each[1 - rank], 0, "pair", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL,
                                     &comm);
  } else {
    MPI_Comm_create_from_group(all, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  }
  if (rank == 0 && !faulty) MPI_Send(data, 1, MPI_INT, is_inter ? 0 : 1, 0, comm);
  if (rank == 1) MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
  for (int member = 0; member < 2; member++) MPI_Group_free(&each[member]);
  MPI_Group_free(&all);
  MPI_Comm_free(&comm);
  MPI_Session_finalize(&session);
}

// Faulty: the ranks end their sessions in opposite orders.
static void sessions(void) {
  MPI_Session each[2];
  for (int one = 0; one < 2; one++) {
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group same = MPI_GROUP_NULL;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &each[one]);
    MPI_Group_from_session_pset(each[one], "mpi://WORLD", &all);
    MPI_Group_rank(all, &rank);
    MPI_Group_incl(all, 2, (int[]){0, 1}, &same);
    MPI_Comm_create_from_group(same, one ? "second" : "first", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_free(&comm);
    MPI_Group_free(&same);
    MPI_Group_free(&all);
  }
  const int first = faulty ? rank : 0;
  MPI_Session_finalize(&each[first]);
  MPI_Session_finalize(&each[1 - first]);
}

int main(int argc, char** argv) {
  int level = 0;
  faulty = argc > 2;
  if (strcmp(argv[1], "session") == 0) {
    session(0);
    return 0;
  }
  if (strcmp(argv[1], "sessions") == 0) {
    sessions();
    return 0;
  }
  MPI_Init_thread(&argc, &argv, strcmp(argv[1], "partitioned") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (strcmp(argv[1], "collectives") == 0) collectives();
  if (strcmp(argv[1], "partitioned") == 0) partitioned();
  if (strcmp(argv[1], "generalised") == 0) generalised();
  if (strcmp(argv[1], "both") == 0) session(1);
  return MPI_Finalize();
}
