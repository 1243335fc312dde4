// Jobs that meet through a port's name in a file, through a socket, or as parent and child.
// Usage: apart serves|connects FILE [stuck], apart listens|joins ADDRESS [stuck], or apart spawns HOST
#include <arpa/inet.h>

#include "../../recording/programs/scenes.h"

// One side asks and the other answers, unless both are stuck waiting for the other.
static void talk(MPI_Comm* link, int asks) {
  if (asks && arguments[3] == NULL) MPI_Send(data, 1, MPI_INT, 0, 0, *link);
  MPI_Recv(data, 1, MPI_INT, 0, 0, *link, IGNORE);
  if (!asks) MPI_Send(data, 1, MPI_INT, 0, 0, *link);
  MPI_Comm_disconnect(link);
}

static void serves(void) {
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm link;
  MPI_Open_port(MPI_INFO_NULL, port);
  if (symlink(port, arguments[2]) != 0) exit(1);
  MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &link);
  talk(&link, 0);
  MPI_Close_port(port);
}

static void connects(void) {
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm link;
  while (readlink(arguments[2], port, sizeof port - 1) < 0) usleep(10000);
  MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &link);
  talk(&link, 1);
}

static struct sockaddr_in meeting_place(void) {
  return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(7000), .sin_addr = {inet_addr(arguments[2])}};
}

static void listens(void) {
  const struct sockaddr_in place = meeting_place();
  const int door = socket(AF_INET, SOCK_STREAM, 0);
  const int yes = 1;
  MPI_Comm link;
  setsockopt(door, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (bind(door, (const struct sockaddr*)&place, sizeof place) != 0 || listen(door, 1) != 0) exit(1);
  MPI_Comm_join(accept(door, NULL, NULL), &link);
  talk(&link, 0);
}

static void joins(void) {
  const struct sockaddr_in place = meeting_place();
  const int line = socket(AF_INET, SOCK_STREAM, 0);
  MPI_Comm link;
  while (connect(line, (const struct sockaddr*)&place, sizeof place) != 0) usleep(10000);
  MPI_Comm_join(line, &link);
  talk(&link, 1);
}

static void spawns(void) {
  char* words[] = {"is_spawned", "-", NULL};
  MPI_Info place;
  MPI_Comm link;
  MPI_Info_create(&place);
  MPI_Info_set(place, "host", arguments[2]);
  MPI_Comm_spawn(arguments[0], words, 1, place, 0, WORLD, &link, MPI_ERRCODES_IGNORE);
  MPI_Info_free(&place);
  talk(&link, 1);
}

static void is_spawned(void) {
  MPI_Comm link;
  MPI_Comm_get_parent(&link);
  talk(&link, 0);
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {
      SCENE(serves), SCENE(connects), SCENE(listens), SCENE(joins), SCENE(spawns), SCENE(is_spawned), {0}};
  return play(argc, argv, scenes);
}
