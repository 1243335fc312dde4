// Processes that stand still outside MPI, each on the line that is marked with its name.
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "scenes.h"

static void read_nothing(void) {
  int ends[2];
  if (pipe(ends) == 0) data[0] = (int)read(ends[0], data, 1);  // reads
  exit(1);
}

// The frame's size depends on its argument, and no inner frame saves its frame pointer.
__attribute__((noinline)) static void pause_under_array(int length) {
  volatile char array[length];
  array[0] = 1;
  pause();  // pauses
  exit(array[0]);
}

static void* await_lock(void* lock) {
  pthread_mutex_lock(lock);  // locks
  exit(1);
}

static void stand_still(void) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_t helper;
  MPI_Barrier(WORLD);
  if (rank == 0) read_nothing();
  if (rank == 1) pause_under_array(3000 * size);
  pthread_mutex_lock(&lock);
  pthread_create(&helper, NULL, await_lock, &lock);
  pthread_join(helper, NULL);  // joins
  exit(1);
}

static void compute(void) {
  for (volatile unsigned step = 0;; ++step) continue;  // computes
}

static void note_signal(int signal) { _exit(100 + signal); }

// A signal or a stop would cut these short, whatever SA_RESTART says.
static void sleep_undisturbed(void) {
  const struct timespec second = {1, 0};
  for (int number = SIGURG; number <= SIGRTMAX; ++number) signal(number, note_signal);
  if (nanosleep(&second, NULL) != 0 || poll(NULL, 0, 1000) != 0) exit(1);
  for (const time_t start = time(NULL); time(NULL) < start + 2;) {
    for (volatile int step = 0; step < 20000; ++step) continue;
    if (usleep(20) != 0) exit(2);
  }
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {SCENE(stand_still), SCENE(compute), SCENE(sleep_undisturbed), {0}};
  return play(argc, argv, scenes);
}
