// Prints which MPI functions it can find, in each way and at each stage of loading the library that its argument names.
// It is not linked to MPI.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#define NAMES(each)                                                                                               \
  each(MPI_Init) each(PMPI_Send) each(MPI_Bcast_c) each(PMPI_Send_c) each(MPIX_Bcast_init) each(MPI_Buffer_flush) \
      each(mpi_init_) each(ompi_errhandler_invoke) each(MPIR_Err_return_comm)

#define DECLARE(name) extern void name(void) __attribute__((weak));
NAMES(DECLARE)

static void look_up(const char* name, int by_reference, void* library) {
  const int by_default = dlsym(RTLD_DEFAULT, name) != NULL;
  const int complaint = dlerror() != NULL;
  printf("%s: %d %d %d %d\n", name, by_reference, by_default, complaint,
         library != NULL && dlsym(library, name) != NULL);
  dlerror();
}

void list_functions(void* library) {
#define LOOK_UP(name) look_up(#name, name != NULL, library);
  NAMES(LOOK_UP)
}

// The library is this same file, linked to MPI.
int main(int argc, char** argv) {
  list_functions(NULL);
  for (int turn = 0; turn < 4 && argc > 1; ++turn) {
    void* library = dlopen(argv[1], (turn % 2 ? RTLD_LAZY : RTLD_NOW) | (turn / 2 ? RTLD_GLOBAL : RTLD_LOCAL));
    list_functions(library);
    ((void (*)(void*))dlsym(library, "list_functions"))(library);
    dlclose(library);
    list_functions(NULL);
  }
  return 0;
}
