// What programs do besides MPI, and must go on doing under the recorder. Each scene aborts if it notices a change.
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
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

// Every descriptor of the recorder's becomes a file of the program's own.
static void takes_descriptors(void) {
  struct stat facts;
  char path[64];
  char target[4096];
  const int own = open("own", O_WRONLY | O_CREAT, 0600);
  for (int descriptor = 3; descriptor < 256; ++descriptor) {
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    memset(target, 0, sizeof target);
    if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, ".calls") != NULL) dup2(own, descriptor);
  }
  for (int turn = 0; turn < 20000; ++turn) MPI_Send(data, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD);
  require(fstat(own, &facts) == 0 && facts.st_size == 0);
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
                                 SCENE(prints_signals),
                                 {0}};
  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGUSR1);
  sigprocmask(SIG_BLOCK, &awaited, NULL);
  signal(SIGSEGV, jump_back);
  return play(argc, argv, scenes);
}
