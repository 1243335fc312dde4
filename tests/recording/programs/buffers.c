// Scenes for two ranks. Each is correct, and has one buffer conflict if its second argument is "faulty".
#include <pthread.h>
#include <sys/mman.h>

#include "scenes.h"

static int faulty(void) { return arguments[2] != NULL && strcmp(arguments[2], "faulty") == 0; }

static MPI_Datatype committed(MPI_Datatype type) {
  MPI_Type_commit(&type);
  return type;
}

// Rank 0 has both receives pending at once.
static void receive_twice(void* first, MPI_Datatype first_type, void* second, MPI_Datatype second_type) {
  MPI_Datatype types[] = {first_type, second_type};
  void* places[] = {first, second};
  MPI_Request requests[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  for (int nth = 0; nth < 2; ++nth) {
    int bytes;
    MPI_Type_size(types[nth], &bytes);
    if (rank == 0) MPI_Irecv(places[nth], 1, types[nth], 1, 0, WORLD, &requests[nth]);
    if (rank == 1) MPI_Send(data, bytes / (int)sizeof(int), MPI_INT, 0, 0, WORLD);
  }
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Type_free(&types[0]);
  MPI_Type_free(&types[1]);
}

static MPI_Datatype column(void) {
  MPI_Datatype type;
  MPI_Type_vector(8, 1, 8, MPI_INT, &type);
  return committed(type);
}

static void columns(void) { receive_twice(data, column(), data + (faulty() ? 16 : 1), column()); }

static MPI_Datatype face(int axis) {
  int extents[] = {6, 6, 6};
  int starts[] = {1, 1, 1};
  extents[axis] = 1;
  starts[axis] = faulty() ? 1 : 0;
  MPI_Datatype type;
  MPI_Type_create_subarray(3, (int[]){8, 8, 8}, extents, starts, MPI_ORDER_C, MPI_INT, &type);
  return committed(type);
}

static void faces(void) { receive_twice(data, face(1), data, face(2)); }

static MPI_Datatype share(int owner) {
  MPI_Datatype type;
  MPI_Type_create_darray(4, owner, 2, (int[]){11, 9}, (int[]){MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK},
                         (int[]){2, MPI_DISTRIBUTE_DFLT_DARG}, (int[]){2, 2}, MPI_ORDER_FORTRAN, MPI_INT, &type);
  return committed(type);
}

static void shares(void) { receive_twice(data, share(1), data + faulty(), share(3)); }

static MPI_Datatype at_addresses(const int* first, const int* second) {
  MPI_Aint addresses[2];
  MPI_Get_address(first, &addresses[0]);
  MPI_Get_address(second, &addresses[1]);
  MPI_Datatype type;
  MPI_Type_create_struct(2, (int[]){1, 1}, addresses, (MPI_Datatype[]){MPI_INT, MPI_INT}, &type);
  return committed(type);
}

static void bottom(void) {
  int local[2];
  receive_twice(MPI_BOTTOM, at_addresses(data, local), MPI_BOTTOM, at_addresses(data + 1, local + !faulty()));
}

static void halves(void) {
  MPI_Sendrecv(data, 4, MPI_INT, 1 - rank, 0, data + 4 - faulty(), 4, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
}

static void reduction(void) {
  MPI_Request request;
  MPI_Iallreduce(data, data + 4, 4, MPI_INT, MPI_SUM, WORLD, &request);
  MPI_Bcast(data + (faulty() ? 7 : 8), 1, MPI_INT, 0, WORLD);
  MPI_Wait(&request, IGNORE);
}

// What lies in the hole between the type's two ints cannot be read, or may change.
static void reused(void) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* memory = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(memory + page, page, PROT_NONE);
  MPI_Datatype type = at_addresses((int*)memory, (int*)(memory + 2 * page));
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 0) MPI_Isend(MPI_BOTTOM, 1, type, 1, 0, WORLD, &request);
  memory[faulty() ? 3 : 4] = 1;
  if (rank == 1) MPI_Recv(data, 2, MPI_INT, 0, 0, WORLD, IGNORE);
  MPI_Wait(&request, IGNORE);
  MPI_Type_free(&type);
}

static void persistent(void) {
  MPI_Request request;
  if (rank == 0) MPI_Send_init(data, 1, MPI_INT, 1, 0, WORLD, &request);
  if (rank == 1) MPI_Recv_init(data, 1, MPI_INT, 0, 0, WORLD, &request);
  for (int step = 0; step < 5; ++step) {
    data[0] = step;
    MPI_Start(&request);
    if (faulty() && rank == 0 && step == 3) data[0] = -1;
    for (int done = 0; !done;) MPI_Test(&request, &done, IGNORE);
  }
  MPI_Request_free(&request);
}

static void origin(void) {
  int* cells;
  MPI_Win window;
  MPI_Win_allocate(2 * sizeof *cells, sizeof *cells, MPI_INFO_NULL, WORLD, &cells, &window);
  MPI_Win_lock_all(0, window);
  for (int cell = 0; cell < 2; ++cell) {
    data[0] = cell;
    MPI_Put(data, 1, MPI_INT, 1 - rank, cell, 1, MPI_INT, window);
    if (!faulty()) MPI_Win_flush_local(1 - rank, window);
  }
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

static void target(void) {
  MPI_Win window;
  MPI_Datatype type = column();
  MPI_Win_create(data, sizeof data, sizeof *data, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Put(data + 1024, 8, MPI_INT, 0, faulty() ? 8 * rank : rank, 1, type, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  MPI_Type_free(&type);
}

// Each receive has room to the end of the array, which does no harm until one message is too long for its slot.
static void generous(void) {
  MPI_Request requests[4];
  for (int slot = 0; slot < 4; ++slot) {
    if (rank == 0) MPI_Irecv(data + 8 * slot, 32 - 8 * slot, MPI_INT, 1, slot, WORLD, &requests[slot]);
    if (rank == 1) MPI_Isend(data, faulty() && slot == 1 ? 9 : 8, MPI_INT, 0, slot, WORLD, &requests[slot]);
  }
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static void attached(void) {
  void* buffer;
  int bytes;
  MPI_Buffer_attach(data, 1024 * sizeof *data);
  MPI_Bsend(&rank, 1, MPI_INT, 1 - rank, 0, WORLD);
  MPI_Recv(data + 1024 - faulty(), 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
  MPI_Buffer_detach(&buffer, &bytes);
  MPI_Bcast(data, 1, MPI_INT, 0, WORLD);
}

static void in_place(void) {
  MPI_Request request;
  data[999] = 1;
  if (rank == 1) usleep(50000);
  MPI_Iallreduce(MPI_IN_PLACE, data, 1000, MPI_INT, MPI_SUM, WORLD, &request);
  data[faulty() ? 999 : 1000] = 7;
  MPI_Wait(&request, IGNORE);
}

static void* meet(void* unused) {
  MPI_Barrier(WORLD);
  return unused;
}

static void in_place_after_threads(void) {
  pthread_t other;
  pthread_create(&other, NULL, meet, NULL);
  pthread_join(other, NULL);
  in_place();
}

static void* fill(void* unused) {
  usleep(20000);
  data[faulty() ? 0 : 2000] = 5;
  return unused;
}

static void filled_by_threads(void) {
  pthread_t other;
  if (rank == 1) {
    usleep(200000);
    MPI_Recv(data, 1000, MPI_INT, 0, 0, WORLD, IGNORE);
    return;
  }
  pthread_create(&other, NULL, fill, NULL);
  MPI_Ssend(data, 1000, MPI_INT, 1, 0, WORLD);
  pthread_join(other, NULL);
}

static void in_background(void) {
  for (int step = 0; step < 5; ++step) {
    MPI_Request request;
    data[0] = 1;
    MPI_Iallreduce(MPI_IN_PLACE, data, 1, MPI_INT, MPI_SUM, WORLD, &request);
    usleep(20000);
    MPI_Wait(&request, IGNORE);
  }
}

// One window covers the upper half of the other.
static void two_windows(void) {
  MPI_Win whole;
  MPI_Win half;
  MPI_Win_create(data, 8 * sizeof *data, sizeof *data, MPI_INFO_NULL, WORLD, &whole);
  MPI_Win_create(data + 4, 4 * sizeof *data, sizeof *data, MPI_INFO_NULL, WORLD, &half);
  MPI_Win_fence(0, whole);
  MPI_Win_fence(0, half);
  if (rank == 0) MPI_Put(&rank, 1, MPI_INT, 0, faulty() ? 5 : 1, 1, MPI_INT, whole);
  if (rank == 1) MPI_Put(&rank, 1, MPI_INT, 0, 1, 1, MPI_INT, half);
  MPI_Win_fence(0, half);
  if (rank == 0) MPI_Put(&rank, 1, MPI_INT, 0, 6, 1, MPI_INT, whole);
  MPI_Win_fence(0, whole);
  if (rank == 1) MPI_Put(&rank, 1, MPI_INT, 0, 2, 1, MPI_INT, half);
  MPI_Win_fence(0, half);
  MPI_Win_free(&half);
  MPI_Win_free(&whole);
}

// Each rank lays a window over rank 0's shared memory.
static void shared(void) {
  MPI_Win table;
  MPI_Win window;
  int* cells;
  MPI_Aint bytes;
  int unit;
  MPI_Win_allocate_shared(rank == 0 ? 64 : 0, 4, MPI_INFO_NULL, WORLD, &cells, &table);
  MPI_Win_shared_query(table, 0, &bytes, &unit, &cells);
  MPI_Win_create(cells, 64, 4, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Accumulate(&rank, 1, MPI_INT, rank, faulty() ? 0 : rank, 1, MPI_INT, MPI_SUM, window);
  MPI_Win_fence(0, window);
  MPI_Accumulate(&rank, 1, MPI_INT, rank, 1 - rank, 1, MPI_INT, MPI_SUM, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  MPI_Win_free(&table);
}

// One window covers the same array as a dynamic one.
static void dynamic(void) {
  MPI_Win fixed;
  MPI_Win attaching;
  MPI_Aint address;
  MPI_Win_create(data, 64, 4, MPI_INFO_NULL, WORLD, &fixed);
  MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &attaching);
  MPI_Win_attach(attaching, data, 64);
  MPI_Get_address(data, &address);
  MPI_Bcast(&address, 1, MPI_AINT, 0, WORLD);
  MPI_Win_fence(0, fixed);
  MPI_Win_fence(0, attaching);
  if (rank == 0) MPI_Put(&rank, 1, MPI_INT, 0, faulty() ? 0 : 1, 1, MPI_INT, fixed);
  if (rank == 1) MPI_Put(&rank, 1, MPI_INT, 0, address, 1, MPI_INT, attaching);
  MPI_Win_fence(0, attaching);
  MPI_Win_fence(0, fixed);
  MPI_Win_detach(attaching, data);
  MPI_Win_free(&attaching);
  MPI_Win_free(&fixed);
}

static void await_count(MPI_Win counts, int which, int least) {
  for (int count = least - 1; count < least;) {
    MPI_Fetch_and_op(NULL, &count, MPI_INT, 0, which, MPI_NO_OP, counts);
    MPI_Win_flush(0, counts);
  }
}

static void raise_count(MPI_Win counts, int which) {
  static const int one = 1;
  MPI_Accumulate(&one, 1, MPI_INT, 0, which, 1, MPI_INT, MPI_SUM, counts);
  MPI_Win_flush(0, counts);
}

/* Rank 1 takes items from one slot, and may hand the slot back before it has read it. */
static void credited(void) {
  enum { taken, given, slot };
  int* memory = NULL;
  MPI_Win window;
  MPI_Win_allocate(64, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
  memory[taken] = memory[given] = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock_all(0, window);
  for (int item = 0, value = 0; item < 16; ++item) {
    await_count(window, rank == 0 ? taken : given, item + rank);
    if (rank == 1 && faulty()) raise_count(window, taken);
    if (rank == 0) MPI_Put(&item, 1, MPI_INT, 0, slot, 1, MPI_INT, window);
    if (rank == 1) MPI_Get(&value, 1, MPI_INT, 0, slot, 1, MPI_INT, window);
    MPI_Win_flush(0, window);
    if (rank == 0 || !faulty()) raise_count(window, rank == 0 ? given : taken);
  }
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {SCENE(columns),
                                 SCENE(faces),
                                 SCENE(shares),
                                 SCENE(bottom),
                                 SCENE(halves),
                                 SCENE(reduction),
                                 SCENE(reused),
                                 SCENE(persistent),
                                 SCENE(origin),
                                 SCENE(target),
                                 SCENE(generous),
                                 SCENE(attached),
                                 SCENE(in_place),
                                 SCENE(in_background),
                                 SCENE(filled_by_threads),
                                 SCENE(in_place_after_threads),
                                 SCENE(two_windows),
                                 SCENE(shared),
                                 SCENE(dynamic),
                                 SCENE(credited),
                                 {0}};
  return play(argc, argv, scenes);
}
