// What glibc gained after 2.28, and its headers or the C++ runtime use unasked. With its own, which it does not export,
// a recorder that was built on a new system loads on an old one. They are named for the assembler alone, since the
// headers declare them too.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>
#include <span>
#include <utility>

namespace mpirewind::recorder::old_libc {

#if __GLIBC_PREREQ(2, 32)
char is_single_threaded asm("__libc_single_threaded") = 0;
#endif

// On these processors the kernel's structure is libc's.
#if __GLIBC_PREREQ(2, 33) && defined(SYS_newfstatat) && !defined(__mips__)
int status_of_path(const char* path, void* facts) asm("stat");
int status_of_path(const char* path, void* facts) {
  return static_cast<int>(syscall(SYS_newfstatat, AT_FDCWD, path, facts, 0));
}
int status_of_file(int file, void* facts) asm("fstat");
int status_of_file(int file, void* facts) { return static_cast<int>(syscall(SYS_fstat, file, facts)); }
#endif

// The unwinder asks this for a binary's tables, and reads nothing else of the answer.
#ifdef DLFO_EH_SEGMENT_TYPE
int find_object(void* address, dl_find_object* result) asm("_dl_find_object");
int find_object(void* address, dl_find_object* result) {
  std::pair search{reinterpret_cast<ElfW(Addr)>(address), result};
  const auto examine = [](dl_phdr_info* module, std::size_t, void* searching) {
    const auto [wanted, found] = *static_cast<decltype(search)*>(searching);
    bool holds = false;
    *found = {};
    for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      const ElfW(Addr) start = module->dlpi_addr + segment.p_vaddr;
      holds |= segment.p_type == PT_LOAD && wanted - start < segment.p_memsz;
      if (segment.p_type == DLFO_EH_SEGMENT_TYPE) found->dlfo_eh_frame = reinterpret_cast<void*>(start);
    }
    return holds ? 1 : 0;
  };
  return dl_iterate_phdr(examine, &search) != 0 ? 0 : -1;
}
#endif

// For std::random_device, which comes along with the C++ runtime's strings.
#if __GLIBC_PREREQ(2, 36)
unsigned random_number() asm("arc4random");
unsigned random_number() {
  unsigned number = 0;
  return getentropy(&number, sizeof number) == 0 ? number : 0;
}
#endif

// The forms of C23 differ in that they read binary numbers.
#if __GLIBC_PREREQ(2, 38)
#define MPIREWIND_BEFORE_C23(Number, name)                            \
  Number old_##name(const char*, char**, int) asm(#name);             \
  Number new_##name(const char*, char**, int) asm("__isoc23_" #name); \
  Number new_##name(const char* text, char** end, int base) { return old_##name(text, end, base); }
MPIREWIND_BEFORE_C23(long, strtol)
MPIREWIND_BEFORE_C23(unsigned long, strtoul)
MPIREWIND_BEFORE_C23(long long, strtoll)
MPIREWIND_BEFORE_C23(unsigned long long, strtoull)

int old_scan(const char*, const char*, va_list) asm("__isoc99_vsscanf");
int new_scan(const char* text, const char* format, ...) asm("__isoc23_sscanf");
int new_scan(const char* text, const char* format, ...) {
  va_list places;
  va_start(places, format);
  const int count = old_scan(text, format, places);
  va_end(places);
  return count;
}
#endif

}  // namespace mpirewind::recorder::old_libc
