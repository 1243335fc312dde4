/* Programs for injected faults, on two ranks. argv[1] names one. All are correct while nothing fails. */
#include <assert.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank;
static const char* scene;

static int is(const char* name) { return strcmp(scene, name) == 0; }

/* Rank 1 sends five values, and reacts to an error as the scene says. */
static int stream(void) {
  int status = 0;
  for (int i = 0, value; i < 5; i++) {
    if (rank == 0) {
      MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      continue;
    }
    if (MPI_Send(&i, 1, MPI_INT, 0, 0, MPI_COMM_WORLD) == MPI_SUCCESS) continue;
    assert(!is("asserts"));
    if (is("gives-up")) break;
    if (is("aborts")) MPI_Abort(MPI_COMM_WORLD, 7);
    if (is("exits")) exit(7);
    if (is("reports")) status = 7;
    if (is("frees-twice")) {
      void* volatile block = malloc(8);
      free(block);
      free(block);
    }
    i--;
  }
  return status;
}

/* Every call is repeated until it succeeds, but for the broadcast in the scene "careless". */
static void exchange(void) {
  int in = 0, out = rank, flag = 0;
  MPI_Request requests[2];
  MPI_Comm comm;
  while (MPI_Comm_dup(MPI_COMM_WORLD, &comm)) continue;
  while (MPI_Irecv(&in, 1, MPI_INT, 1 - rank, 0, comm, &requests[0])) continue;
  while (MPI_Isend(&out, 1, MPI_INT, 1 - rank, 0, comm, &requests[1])) continue;
  while (MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)) continue;
  while (MPI_Ibarrier(comm, &requests[0])) continue;
  while (MPI_Test(&requests[0], &flag, MPI_STATUS_IGNORE) || !flag) continue;
  while (MPI_Bcast(&out, 1, MPI_INT, 0, comm) && !is("careless")) continue;
  while (MPI_Allreduce(&in, &out, 1, MPI_INT, MPI_SUM, comm)) continue;
  while (MPI_Comm_free(&comm)) continue;
  assert(out == 1);
}

static void tell(const char* object, const int* code) {
  int class;
  MPI_Error_class(*code, &class);
  printf("rank %d: %s, %s\n", rank, object,
         class == MPI_ERR_OTHER      ? "other"
         : class == MPI_ERR_IO       ? "io"
         : class == MPI_ERR_NO_SPACE ? "no space"
                                     : "?");
}
static void on_world(MPI_Comm* comm, int* code, ...) { tell(*comm == MPI_COMM_WORLD ? "world" : "?", code); }
static void on_copy(MPI_Comm* comm, int* code, ...) { tell(*comm != MPI_COMM_WORLD ? "copy" : "?", code); }
static void on_window(MPI_Win* window, int* code, ...) { tell("window", code); }
static void on_file(MPI_File* file, int* code, ...) { tell(*file == MPI_FILE_NULL ? "no file" : "file", code); }

/* Each object has a handler of its own, which says that it was called. */
static void handlers(void) {
  MPI_Errhandler handler[4];
  MPI_Comm copy;
  MPI_Win window;
  MPI_File file;
  MPI_Request request;
  MPI_Message message;
  int *cell, value = 0;
  MPI_Comm_create_errhandler(on_world, &handler[0]);
  MPI_Comm_create_errhandler(on_copy, &handler[1]);
  MPI_Win_create_errhandler(on_window, &handler[2]);
  MPI_File_create_errhandler(on_file, &handler[3]);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler[0]);
  MPI_File_set_errhandler(MPI_FILE_NULL, handler[3]);
  while (MPI_Comm_dup(MPI_COMM_WORLD, &copy)) continue;
  MPI_Comm_set_errhandler(copy, handler[1]);
  MPI_Isend(&rank, 1, MPI_INT, 1 - rank, 0, copy, &request);
  MPI_Mprobe(1 - rank, 0, copy, &message, MPI_STATUS_IGNORE);
  while (MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE)) continue;
  while (MPI_Wait(&request, MPI_STATUS_IGNORE)) continue;
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, copy, &cell, &window);
  MPI_Win_set_errhandler(window, handler[2]);
  MPI_Win_fence(0, window);
  while (MPI_Put(&rank, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window)) continue;
  while (MPI_Win_fence(0, window)) continue;
  while (MPI_Win_free(&window)) continue;
  while (MPI_File_open(copy, "values", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file)) continue;
  while (MPI_File_write_at(file, rank * sizeof(int), &rank, 1, MPI_INT, MPI_STATUS_IGNORE)) continue;
  while (MPI_File_close(&file)) continue;
  MPI_Comm_free(&copy);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
}

static void abort_job(MPI_Comm* comm, int* code, ...) { MPI_Abort(*comm, 7); }

/* Rank 1 says after how many ms it had sent a message that follows 50 ms of work. */
static void timed(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  if (rank == 1) {
    while (MPI_Wtime() < start + 0.05) continue;
    MPI_Send(NULL, 0, MPI_INT, 0, 5, MPI_COMM_WORLD);
    printf("took %d\n", (int)(1000 * (MPI_Wtime() - start)));
  } else {
    MPI_Recv(NULL, 0, MPI_INT, 1, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

/* Neither call is meant to be made for real. */
static void does_without(void) {
  MPI_Comm other;
  int codes[2] = {0, 0}, class = 0;
  const int spawns = is("spawns");
  MPI_Error_class(spawns ? MPI_Comm_spawn("true", MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, codes)
                         : MPI_Comm_connect("none", MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other),
                  &class);
  assert(class == (spawns ? MPI_ERR_SPAWN : MPI_ERR_PORT) && (!spawns || rank > 0 || codes[1] != MPI_SUCCESS));
  printf("rank %d goes on alone\n", rank);
}

int main(int argc, char** argv) {
  int status = 0;
  scene = argv[1];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Errhandler handler = MPI_ERRORS_RETURN;
  if (is("handler-aborts")) MPI_Comm_create_errhandler(abort_job, &handler);
  if (!is("fatal")) MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  if (is("careful") || is("careless")) {
    exchange();
  } else if (is("handlers")) {
    handlers();
  } else if (is("timed")) {
    timed();
  } else if (is("spawns") || is("connects")) {
    does_without();
  } else {
    status = stream();
  }
  MPI_Finalize();
  return status;
}
