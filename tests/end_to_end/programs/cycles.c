/* Usage: cycles KIND COUNT. Runs COUNT cycles of one kind, and prints the number of each as it starts, so that the last
 * line of a run that dies is its first failing cycle. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void leak_communicator(void) {
  MPI_Comm scratch, kept;
  MPI_Comm_dup(MPI_COMM_WORLD, &scratch);
  MPI_Comm_dup(MPI_COMM_WORLD, &kept);
  MPI_Comm_free(&scratch);
}

static void leak_window(void) {
  void* memory;
  MPI_Win kept;
  MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &kept);
}

static void leak_request(void) {
  static int never;
  MPI_Request kept;
  MPI_Irecv(&never, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &kept);
}

static void leak_file(void) {
  MPI_File kept;
  if (MPI_File_open(MPI_COMM_WORLD, "scratch", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &kept) != MPI_SUCCESS)
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void leak_descriptor(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (dup(STDOUT_FILENO) < 0) MPI_Abort(MPI_COMM_WORLD, 1);
}

static void leak_memory(void) {
  enum { size = 256 * 1024 };
  MPI_Barrier(MPI_COMM_WORLD);
  char* block = memset(malloc(size), 1, size);
  MPI_Bcast(block, 1, MPI_CHAR, 0, MPI_COMM_WORLD);
}

/* By its calls alone, this could be an inner loop with a broadcast after it. */
static void leak_unevenly(int cycle) {
  MPI_Comm kept;
  MPI_Barrier(MPI_COMM_WORLD);
  if (cycle % 3 != 0) MPI_Comm_dup(MPI_COMM_WORLD, &kept);
  if (cycle % 3 == 0) MPI_Bcast(&cycle, 1, MPI_INT, 0, MPI_COMM_WORLD);
}

/* Open MPI 5.0.7 fails at random if a port is used again. */
static void connect_ranks(int rank) {
  MPI_Comm link;
  char port[MPI_MAX_PORT_NAME] = "";
  if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Bcast(port, MPI_MAX_PORT_NAME, MPI_CHAR, 0, MPI_COMM_WORLD);
  if (rank == 0) {
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &link);
  } else {
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &link);
  }
  MPI_Barrier(link);
  MPI_Comm_disconnect(&link);
  if (rank == 0) MPI_Close_port(port);
}

static MPI_Comm spawn_child(const char* program) {
  MPI_Comm child;
  MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &child, MPI_ERRCODES_IGNORE);
  return child;
}

static void dismiss(MPI_Comm child) {
  MPI_Send(NULL, 0, MPI_INT, 0, 0, child);
  MPI_Comm_disconnect(&child);
}

/* It sleeps while it waits, since a blocked call would spin. */
static void be_child(MPI_Comm parent) {
  for (int dismissed = 0; !dismissed; usleep(5000)) MPI_Iprobe(0, 0, parent, &dismissed, MPI_STATUS_IGNORE);
  MPI_Recv(NULL, 0, MPI_INT, 0, 0, parent, MPI_STATUS_IGNORE);
  MPI_Comm_disconnect(&parent);
}

static void run_cycles(const char* program, const char* kind, int count) {
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm* children = calloc(count, sizeof(MPI_Comm));
  int kept = 0;
  for (int cycle = 1; cycle <= count; cycle++) {
    if (rank == 0) printf("cycle %d\n", cycle);
    fflush(stdout);
    if (strcmp(kind, "communicators") == 0) leak_communicator();
    if (strcmp(kind, "windows") == 0) leak_window();
    if (strcmp(kind, "requests") == 0) leak_request();
    if (strcmp(kind, "files") == 0) leak_file();
    if (strcmp(kind, "descriptors") == 0) leak_descriptor();
    if (strcmp(kind, "memory") == 0) leak_memory();
    if (strcmp(kind, "tags") == 0) MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, cycle, MPI_COMM_WORLD);
    if (strcmp(kind, "unevenly") == 0) leak_unevenly(cycle);
    if (strcmp(kind, "keep-children") == 0) children[kept++] = spawn_child(program);
    if (strcmp(kind, "dismiss-children") == 0) dismiss(spawn_child(program));
    if (strcmp(kind, "connect") == 0) connect_ranks(rank);
  }
  for (int child = 0; child < kept; child++) dismiss(children[child]);
  free(children);
}

int main(int argc, char** argv) {
  MPI_Comm parent;
  MPI_Init(&argc, &argv);
  MPI_Comm_get_parent(&parent);
  if (parent != MPI_COMM_NULL) {
    be_child(parent);
  } else if (argc == 3) {
    run_cycles(argv[0], argv[1], atoi(argv[2]));
  }
  return MPI_Finalize();
}
