#include "scenes.h"

static void start(const char* scene, int count) {
  char* words[] = {(char*)scene, NULL};
  MPI_Comm children;
  MPI_Comm_spawn(arguments[0], words, count, MPI_INFO_NULL, 0, WORLD, &children, MPI_ERRCODES_IGNORE);
  if (rank == 0) MPI_Recv(data, 1, MPI_INT, 0, 0, children, IGNORE);
  MPI_Comm_disconnect(&children);
}

static void child(void) {
  MPI_Comm parents;
  MPI_Comm_get_parent(&parents);
  if (rank == 0) MPI_Send(data, 1, MPI_INT, 0, 0, parents);
  MPI_Comm_disconnect(&parents);
}

static void middle(void) {
  start("child", 1);
  child();
}

static void one_child(void) { start("child", 1); }

static void family(void) {
  start("middle", 2);
  start("child", 1);
}

static void stranger(void) {
  char* words[] = {"-u", "LD_PRELOAD", arguments[0], "child", NULL};
  int* codes = malloc(sizeof *codes);
  // Only the main heap is measured, and the library may have freed blocks of another thread's.
  while ((void*)codes > sbrk(0)) codes = malloc(sizeof *codes);
  MPI_Comm children;
  MPI_Comm_spawn("env", words, 1, MPI_INFO_NULL, 0, WORLD, &children, codes);
  MPI_Recv(data, 1, MPI_INT, 0, 0, children, IGNORE);
  MPI_Comm_disconnect(&children);
  free(codes);
}

// The second argument goes wherever a program may hand a value to MPI. At last it lies where a command should.
static void secrets(void) {
  char* words[] = {"child", arguments[2], NULL};
  char* commands[] = {arguments[0], arguments[2]};
  const int counts[] = {1, -1};
  MPI_Info infos[2];
  MPI_Comm children;
  MPI_Info_create(infos);
  MPI_Info_set(infos[1] = infos[0], "token", arguments[2]);
  MPI_Comm_spawn(arguments[0], words, 1, infos[0], 0, WORLD, &children, MPI_ERRCODES_IGNORE);
  MPI_Recv(data, 1, MPI_INT, 0, 0, children, IGNORE);
  MPI_Comm_disconnect(&children);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_spawn_multiple(2, commands, MPI_ARGVS_NULL, counts, infos, 0, WORLD, &children, MPI_ERRCODES_IGNORE);
  MPI_Info_free(infos);
}

// Rank 2 connects first, and then rank 1. Open MPI 5.0.7 fails at random if a port is used again.
static void clients(void) {
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm link;
  const int reuses_port = OMPI_MAJOR_VERSION < 5;
  for (int client = 2; client > 0; --client) {
    if (rank == 0 && (client == 2 || !reuses_port)) MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, WORLD);
    if (rank == 0) MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &link);
    if (rank == client) MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &link);
    if (rank == 0 || rank == client) MPI_Comm_disconnect(&link);
    MPI_Barrier(WORLD);
    if (rank == 0 && (client == 1 || !reuses_port)) MPI_Close_port(port);
  }
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {SCENE(child),    SCENE(middle),  SCENE(one_child), SCENE(family),
                                 SCENE(stranger), SCENE(secrets), SCENE(clients),   {0}};
  return play(argc, argv, scenes);
}
