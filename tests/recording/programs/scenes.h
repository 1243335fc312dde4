// A test program is a table of scenes. Its first argument names the one to play, between MPI_Init and MPI_Finalize.
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define SCENE(name) \
  { #name, name }

struct Scene {
  const char* name;
  void (*play)(void);
};

static int rank;
static int size;
static char** arguments;
static int data[4096];

static inline int play(int argc, char** argv, const struct Scene* scenes) {
  int level;
  arguments = argv;
  while (scenes->name != NULL && (argc < 2 || strcmp(scenes->name, argv[1]) != 0)) ++scenes;
  if (scenes->name == NULL) return 64;
  MPI_Init_thread(&argc, &argv, strstr(scenes->name, "threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  scenes->play();
  return MPI_Finalize();
}
