// Loads the library that its first argument names, in private, and lets it work. A second argument asks for lazy
// binding.
#include <dlfcn.h>

int main(int argc, char** argv) {
  return ((int (*)(void))dlsym(dlopen(argv[1], argc > 2 ? RTLD_LAZY : RTLD_NOW), "work"))();
}
