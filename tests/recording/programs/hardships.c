// What programs do besides MPI, and must go on doing under the recorder. Each scene aborts if it notices a change.
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "scenes.h"

static sigjmp_buf escape;

static void require(int holds) {
  if (!holds) abort();
}

static void forks(void) {
  int status;
  const pid_t child = fork();
  if (child == 0) exit(3);
  require(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 3);
  require(WEXITSTATUS(system("exit 4")) == 4);
  MPI_Barrier(WORLD);
}

static void jump_back(int signal_number) { siglongjmp(escape, signal_number); }

static void survives_fault(void) {
  if (sigsetjmp(escape, 1) == 0) *(volatile int*)8 = 1;
  MPI_Barrier(WORLD);
}

static void jump_from_error(MPI_Comm* comm, int* code, ...) { siglongjmp(escape, comm != NULL && *code != 0); }

static void jumps_from_error_handler(void) {
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(jump_from_error, &handler);
  MPI_Comm_set_errhandler(WORLD, handler);
  for (volatile int turn = 0; turn < 6; ++turn) {
    if (sigsetjmp(escape, 1) == 0) MPI_Send(data, 1, MPI_INT, 99, 0, WORLD);
  }
  MPI_Barrier(WORLD);
}

static int descriptor_of_log(void) {
  char path[64];
  char target[4096];
  for (int descriptor = 3; descriptor < 256; ++descriptor) {
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    memset(target, 0, sizeof target);
    if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, ".calls") != NULL) return descriptor;
  }
  abort();
}

static void make_many_calls(void) {
  for (int turn = 0; turn < 20000; ++turn) MPI_Send(data, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD);
}

// The recorder's descriptor becomes a file of the program's own.
static void takes_descriptors(void) {
  struct stat facts;
  const int own = open("own", O_WRONLY | O_CREAT, 0600);
  dup2(own, descriptor_of_log());
  make_many_calls();
  require(fstat(own, &facts) == 0 && facts.st_size == 0);
}

// To as many bytes as the second argument says. Then first the recorder's thread touches the log, or first this one.
static void cuts_log(void) {
  make_many_calls();
  if (rank == 0) require(ftruncate(descriptor_of_log(), atoi(arguments[2])) == 0);
  if (arguments[3] != NULL) usleep(300000);
  make_many_calls();
  MPI_Barrier(WORLD);
}

// As PETSc does, and programs that leave all signals to one thread.
static void claims_signals_and_cuts_log(void) {
  sigset_t all;
  sigset_t mask;
  signal(SIGBUS, exit);
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &mask);
  cuts_log();
  sigprocmask(SIG_SETMASK, &mask, &all);
  require(sigismember(&all, SIGBUS) && signal(SIGBUS, jump_back) == exit);
  if (sigsetjmp(escape, 1) != 0) return;
  *(volatile char*)mmap(NULL, 1, PROT_WRITE, MAP_SHARED, fileno(tmpfile()), 0) = 1;
  abort();
}

static void removes_folder(void) {
  MPI_Barrier(WORLD);
  if (rank == 0) require(system("rm -r \"$MPIREWIND_DIR\"") == 0);
  make_many_calls();
  MPI_Barrier(WORLD);
}

static void prints_signals(void) {
  sigset_t awaited;
  int signal_number;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGUSR1);
  close(open("ready", O_WRONLY | O_CREAT, 0600));
  sigwait(&awaited, &signal_number);
  puts("got SIGUSR1");
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {SCENE(forks),
                                 SCENE(survives_fault),
                                 SCENE(jumps_from_error_handler),
                                 SCENE(takes_descriptors),
                                 SCENE(cuts_log),
                                 SCENE(claims_signals_and_cuts_log),
                                 SCENE(removes_folder),
                                 SCENE(prints_signals),
                                 {0}};
  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGUSR1);
  sigprocmask(SIG_BLOCK, &awaited, NULL);
  signal(SIGSEGV, jump_back);
  return play(argc, argv, scenes);
}
