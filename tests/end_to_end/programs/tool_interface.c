// Uses MPI_T before MPI_Init ("early"), after it ("late") or not at all, and prints what it and MPI say. A recorder
// that asks the library the wrong way changes that.
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static void start_tools(void) {
  int level = 0;
  const int code = MPI_T_init_thread(MPI_THREAD_SERIALIZED, &level);
  printf("MPI_T_init_thread gave %d at level %d\n", code, level);
}

static void use_tools(void) {
  int controls = 0;
  int counters = 0;
  int readable = 0;
  MPI_T_cvar_get_num(&controls);
  MPI_T_pvar_get_num(&counters);
  for (int number = 0; number < controls; ++number) {
    int length = 0;
    readable += MPI_T_cvar_get_info(number, NULL, &length, NULL, NULL, NULL, NULL, NULL, NULL, NULL) == MPI_SUCCESS;
  }
  printf("%d of %d control variables, %d performance variables\n", readable, controls, counters);
}

int main(int argc, char** argv) {
  const int early = strcmp(argv[1], "early") == 0;
  const int late = strcmp(argv[1], "late") == 0;
  int level = 0;
  if (early) start_tools();
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Query_thread(&level);
  printf("MPI is at level %d\n", level);
  if (late) start_tools();
  if (early || late) use_tools();
  MPI_Barrier(MPI_COMM_WORLD);
  if (late) printf("MPI_T_finalize gave %d\n", MPI_T_finalize());
  return MPI_Finalize();
}
