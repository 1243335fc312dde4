# Real programs, recorded on both of Debian's MPIs.
function(add_mpi_program name mpi wrapper source)
  set(program ${CMAKE_CURRENT_BINARY_DIR}/${name}.${mpi})
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/programs/${source})
  add_custom_command(OUTPUT ${program} COMMAND ${wrapper}.${mpi} -g -pthread ${ARGN} ${source} -o ${program}
                     DEPENDS ${source} programs/scenes.h VERBATIM)
  set(programs ${programs} ${program} PARENT_SCOPE)
endfunction()

# GCC takes constants such as MPI_STATUSES_IGNORE, and arrays that MPI does not read, for arrays that are too short.
set(quiet_gcc -Wno-stringop-overflow -Wno-stringop-overread)
foreach(mpi openmpi mpich)
  foreach(name any_order buffers calls endings forced hardships long_arrays loops polls reruns rules stacks threads)
    add_mpi_program(${name} ${mpi} mpicc ${name}.c ${quiet_gcc})
  endforeach()
  add_mpi_program(sites ${mpi} mpicxx sites.cpp -O2)
  add_mpi_program(mpif_h ${mpi} mpif90 bindings.F90 -DBINDING=1)
  add_mpi_program(use_mpi ${mpi} mpif90 bindings.F90 -DBINDING=2)
  add_mpi_program(use_mpi_f08 ${mpi} mpif90 bindings.F90 -DBINDING=3)
endforeach()
add_mpi_program(dynamic openmpi mpicc dynamic.c)
add_library(foreign_mpi SHARED programs/foreign_mpi.c)
add_library(full_disk MODULE programs/full_disk.c)
add_executable(foreign_program programs/foreign_program.c)
target_link_libraries(foreign_program PRIVATE foreign_mpi)
set_target_properties(foreign_mpi foreign_program full_disk PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_target(recorded_programs ALL DEPENDS ${programs} foreign_program full_disk)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(recording_tests ${sources})
target_link_libraries(recording_tests PRIVATE mpirewind_tools GTest::gmock_main)
target_compile_options(recording_tests PRIVATE -O0)
target_compile_definitions(recording_tests PRIVATE
  PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}" TESTS="${PROJECT_SOURCE_DIR}/tests")
set_target_properties(recording_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
add_dependencies(recording_tests recorded_programs mpirewind_recorder)

# The tests of a suite share their recordings, so each suite is one process.
foreach(suite Calls Sites Endings Polls Damage Bounded Dynamic Forcing Rewinding Running Threads Misuses Stacks LogEnds
              Buffers LongArrays)
  add_end_to_end_test(recording.${suite} recording_tests --gtest_filter=*${suite}.*)
endforeach()
