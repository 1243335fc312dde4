// A library with the names of MPI and an ABI of its own.
#include <string.h>

int PMPI_Get_library_version(char* text, int* length) {
  *length = (int)strlen(strcpy(text, "Homemade MPI 1.0"));
  return 0;
}

int MPI_Init(int* argc, char*** argv) { return argc == NULL || argv == NULL; }
int MPI_Barrier(long comm) { return (int)(comm >> 32); }
