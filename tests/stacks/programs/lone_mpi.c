// As much of MPICH's ABI as sites.cpp needs in one process, for processors whose MPI cannot be installed here.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static int communicators;
static int sends_unwound;
static int has_unwound;

// The unwinder looks for each frame's binary through this, and the recorder's shortcut does not.
int dl_iterate_phdr(int (*visit)(struct dl_phdr_info*, size_t, void*), void* data) {
  has_unwound = 1;
  return ((__typeof__(&dl_iterate_phdr))dlsym(RTLD_NEXT, "dl_iterate_phdr"))(visit, data);
}

int PMPI_Get_library_version(char* text, int* length) {
  *length = (int)strlen(strcpy(text, "MPICH Version: 4.0.2"));
  return 0;
}

int PMPI_Comm_rank(MPI_Comm comm, int* rank) { return *rank = 0; }
int PMPI_Comm_size(MPI_Comm comm, int* size) { return !(*size = 1); }
int MPI_Init(int* argc, char*** argv) { return 0; }
int MPI_Finalize(void) { return printf("%d\n", sends_unwound) < 0; }
int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* made) { return !(*made = (MPI_Comm)0x84000000 + communicators++); }
int MPI_Comm_free(MPI_Comm* comm) { return !(*comm = MPI_COMM_NULL); }
int MPI_Comm_set_attr(MPI_Comm comm, int key, void* value) { return 0; }

int MPI_Comm_create_keyval(MPI_Comm_copy_attr_function* copy, MPI_Comm_delete_attr_function* drop, int* key,
                           void* state) {
  return 0;
}

int MPI_Send(const void* buffer, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm) {
  sends_unwound += has_unwound;
  return has_unwound = 0;
}
