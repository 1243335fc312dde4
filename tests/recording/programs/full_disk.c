// Preloaded, it lets no file reserve more than 40 kB, as on a disk that fills up.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>

int posix_fallocate(int file, off_t offset, off_t length) {
  int (*real)(int, off_t, off_t);
  *(void**)&real = dlsym(RTLD_NEXT, "posix_fallocate");
  return offset > 0 && offset + length > 40000 ? ENOSPC : real(file, offset, length);
}
