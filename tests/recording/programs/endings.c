// The ways in which rank 1 can end while rank 0 waits for it.
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

#include "scenes.h"

static void meet(void) {
  MPI_Barrier(WORLD);
  if (rank == 0) MPI_Recv(data, 1, MPI_INT, 1, 0, WORLD, IGNORE);
  usleep(100000);
}

static void segfaults(void) {
  meet();
  *(volatile int*)8 = 1;
}

static int descend(volatile int* depth) { return ++*depth > 0 ? descend(depth) + 1 : 0; }

static void overflows_stack(void) {
  meet();
  descend(data);
}

static void is_killed(void) {
  meet();
  raise(SIGKILL);
}

static void exits(void) {
  meet();
  exit(7);
}

static void aborts(void) {
  meet();
  MPI_Abort(WORLD, 5);
}

static void passes_bad_rank(void) {
  meet();
  MPI_Send(data, 1, MPI_INT, 99, 0, WORLD);
}

static void sleeps(void) {
  meet();
  for (;;) pause();
}

static void computes(void) {
  meet();
  for (volatile unsigned sum = 0;; ++sum) continue;
}

static void is_suspended(void) {
  meet();
  raise(SIGSTOP);
}

static void abort_job(int signal_number) { MPI_Abort(WORLD, signal_number); }

static void terminate(int signal_number) { raise(signal_number == SIGALRM ? SIGTERM : signal_number); }

// As PETSc does when a batch system ends the job.
static void aborts_when_terminated(void) {
  signal(SIGTERM, abort_job);
  signal(SIGALRM, terminate);
  meet();
  ualarm(100000, 0);
  MPI_Ssend(data, 1, MPI_INT, 0, 1, WORLD);
}

static sigjmp_buf escape;
static char* page;

// Installed before MPI_Init, so that the recorder sees the fault first.
static void handle_fault(int signal_number) {
  if (strstr(arguments[1], "jumps") != NULL) siglongjmp(escape, 1);
  if (strstr(arguments[1], "repairs") != NULL) mprotect(page, 1, PROT_WRITE);
  if (strstr(arguments[1], "exits") != NULL) _exit(signal_number);
}

static void touch_page(void) {
  page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (sigsetjmp(escape, 1) == 0) *(volatile char*)page = 1;
}

static void handler_exits(void) {
  meet();
  touch_page();
}

static void handler_gives_up(void) { handler_exits(); }

static void handler_jumps(void) {
  handler_exits();
  MPI_Ssend(data, 1, MPI_INT, 0, 1, WORLD);
}

static void handler_repairs(void) { handler_jumps(); }

static void handler_jumps_after_finalize(void) {
  MPI_Finalize();
  touch_page();
  exit(0);
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {SCENE(segfaults),
                                 SCENE(overflows_stack),
                                 SCENE(is_killed),
                                 SCENE(exits),
                                 SCENE(aborts),
                                 SCENE(passes_bad_rank),
                                 SCENE(sleeps),
                                 SCENE(computes),
                                 SCENE(is_suspended),
                                 SCENE(aborts_when_terminated),
                                 SCENE(handler_exits),
                                 SCENE(handler_gives_up),
                                 SCENE(handler_jumps),
                                 SCENE(handler_repairs),
                                 SCENE(handler_jumps_after_finalize),
                                 {0}};
  const struct sigaction once = {.sa_handler = handle_fault, .sa_flags = SA_RESETHAND};
  if (argc > 1 && strstr(argv[1], "handler") != NULL) sigaction(SIGSEGV, &once, NULL);
  return play(argc, argv, scenes);
}
