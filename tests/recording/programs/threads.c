// In most scenes one thread waits in MPI for a message that never comes, while the others do what the scene says.
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

#include "scenes.h"

static sem_t never;

static void* receive(void* unused) {
  MPI_Recv(data, 1, MPI_INT, 0, 0, WORLD, IGNORE);
  return unused;
}

static pthread_t start_receiver(void) {
  pthread_t thread;
  sem_init(&never, 0, 0);
  pthread_create(&thread, NULL, receive, NULL);
  return thread;
}

static void no_more_threads(void) { receive(NULL); }

static void threads_receive(void) {
  start_receiver();
  receive(NULL);
}

static void threads_join(void) { pthread_join(start_receiver(), NULL); }

static void threads_await_each_other(void) {
  start_receiver();
  sem_wait(&never);
}

static void threads_sleep(void) {
  start_receiver();
  sleep(1000);
}

static void threads_await_timeout(void) {
  const struct timespec later = {.tv_sec = time(NULL) + 1000};
  start_receiver();
  sem_timedwait(&never, &later);
}

static void post(int signal_number) { sem_post(&never + (signal_number != SIGALRM)); }

static void threads_await_signal(void) {
  signal(SIGALRM, post);
  alarm(1000);
  threads_await_each_other();
}

static void threads_poll(void) {
  start_receiver();
  for (int flag = 0; !flag;) MPI_Iprobe(0, 1, WORLD, &flag, IGNORE);
}

static void* doze(void* unused) {
  sleep(1000);
  return unused;
}

static void threads_from_before_init(void) { receive(NULL); }

// The library gives every thread the same group, and counts the references.
static void* make_and_free_groups(void* unused) {
  for (int turn = 0; turn < 20000; turn++) {
    MPI_Group group;
    MPI_Comm_group(WORLD, &group);
    MPI_Group_free(&group);
  }
  return unused;
}

static void threads_share_a_group(void) {
  pthread_t other;
  pthread_create(&other, NULL, make_and_free_groups, NULL);
  make_and_free_groups(NULL);
  pthread_join(other, NULL);
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {SCENE(no_more_threads),
                                 SCENE(threads_receive),
                                 SCENE(threads_join),
                                 SCENE(threads_await_each_other),
                                 SCENE(threads_sleep),
                                 SCENE(threads_await_timeout),
                                 SCENE(threads_await_signal),
                                 SCENE(threads_poll),
                                 SCENE(threads_share_a_group),
                                 SCENE(threads_from_before_init),
                                 {0}};
  pthread_t early;
  if (argc > 1 && strstr(argv[1], "before_init") != NULL) pthread_create(&early, NULL, doze, NULL);
  return play(argc, argv, scenes);
}
