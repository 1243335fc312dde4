# find_package(mpirewind) gives the imported executable mpirewind::mpirewind and this function:
#
#   mpirewind_add_test(NAME name [PROCESSES n] COMMAND program [argument...]
#                      [OPTIONS option...] [SUPPRESSIONS file] [WORKING_DIRECTORY folder])
#
# The test runs the command under `mpirewind check`, and passes only if the verdict is "pass". With PROCESSES, the
# command is an executable target or a program, and is started by the launcher that FindMPI found. Without it, the
# command begins with a launcher of your own. OPTIONS go to `mpirewind check`. JUnit, SARIF and HTML reports and any
# witnesses are written to the folder `mpirewind-reports` at the top of the build tree.
include("${CMAKE_CURRENT_LIST_DIR}/mpirewind-targets.cmake")

function(mpirewind_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 test "" "NAME;PROCESSES;SUPPRESSIONS;WORKING_DIRECTORY" "COMMAND;OPTIONS")
  if(NOT DEFINED test_NAME OR NOT DEFINED test_COMMAND OR DEFINED test_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: mpirewind_add_test(NAME name [PROCESSES n] COMMAND program [argument...] ...)")
  endif()

  if(DEFINED test_PROCESSES)
    if(NOT MPIEXEC_EXECUTABLE)
      message(FATAL_ERROR "mpirewind_add_test(PROCESSES) needs a launcher: call find_package(MPI) first")
    endif()
    list(POP_FRONT test_COMMAND program)
    if(TARGET "${program}")
      set(program "$<TARGET_FILE:${program}>")
    endif()
    list(PREPEND test_COMMAND "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} ${test_PROCESSES} ${MPIEXEC_PREFLAGS}
         "${program}" ${MPIEXEC_POSTFLAGS})
  endif()
  if(DEFINED test_SUPPRESSIONS)
    get_filename_component(suppressions "${test_SUPPRESSIONS}" ABSOLUTE)
    list(APPEND test_OPTIONS --suppressions "${suppressions}")
  endif()
  if(NOT DEFINED test_WORKING_DIRECTORY)
    set(test_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()

  set(reports "${CMAKE_BINARY_DIR}/mpirewind-reports")
  add_test(NAME "${test_NAME}"
           COMMAND mpirewind::mpirewind check ${test_OPTIONS} --witness-dir "${reports}"
                   --junit "${reports}/${test_NAME}.xml" --sarif "${reports}/${test_NAME}.sarif"
                   --html "${reports}/${test_NAME}.html" -- ${test_COMMAND}
           WORKING_DIRECTORY "${test_WORKING_DIRECTORY}")
  if(DEFINED test_PROCESSES)
    set_tests_properties("${test_NAME}" PROPERTIES PROCESSORS ${test_PROCESSES})
  endif()
endfunction()
