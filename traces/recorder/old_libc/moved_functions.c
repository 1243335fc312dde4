// glibc 2.34 moved these functions into libc and gave them a new version, which an older glibc lacks. The recorder is
// linked against two stand-ins that are built from this file and never loaded. They make it ask for the functions
// without a version, and for the libraries that held them, which later releases keep as empty ones.
#define MOVED(name) \
  void name(void) {}

#ifdef STANDS_FOR_dl
MOVED(dladdr)
MOVED(dlclose)
MOVED(dlerror)
MOVED(dlopen)
MOVED(dlsym)
#else
MOVED(__pthread_key_create)
MOVED(pthread_attr_setstacksize)
MOVED(pthread_create)
MOVED(pthread_detach)
MOVED(pthread_getcpuclockid)
MOVED(pthread_getspecific)
MOVED(pthread_join)
MOVED(pthread_key_create)
MOVED(pthread_key_delete)
MOVED(pthread_mutex_trylock)
MOVED(pthread_once)
MOVED(pthread_setname_np)
MOVED(pthread_setspecific)
#endif
