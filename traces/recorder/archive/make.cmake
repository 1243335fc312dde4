# Makes libmpirewind.a, and the options with which a program is linked against it, from the shared library's objects.
# The archive's one object holds the C++ runtime too, and shows only the names that the program is meant to find.
cmake_minimum_required(VERSION 3.25)

function(run)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  set(output "${output}" PARENT_SCOPE)
endfunction()

function(write_lines file)
  list(JOIN ARGN "\n" text)
  file(WRITE "${file}" "${text}\n")
endfunction()

run(${CXX} -r -nostdlib -T ${CMAKE_CURRENT_LIST_DIR}/whole.ld -Wl,--force-group-allocation ${OBJECTS}
    -Wl,-Bstatic -lstdc++ -lgcc_eh -lgcc -o whole.o)

run(${NM} --defined-only --extern-only whole.o)
string(REGEX MATCHALL "__wrap_[A-Za-z0-9_]+" wrappers "${output}")
file(READ ${CMAKE_CURRENT_LIST_DIR}/../exports.map exports)
string(REGEX MATCHALL "[A-Za-z_]+;" exports "${exports}")
list(FILTER exports INCLUDE REGEX .)
write_lines(shown.txt ${wrappers} ${exports} mpirewind_code_start mpirewind_code_end)

# GCC's "unique" symbols cannot be made local, so they get names that no program has.
string(REGEX MATCHALL " u [^\n]+" unique "${output}")
list(TRANSFORM unique REPLACE "^ u (.+)" "\\1 mpirewind.\\1")
write_lines(renamed.txt ${unique})
# Those that are shown are weak, so that a program's own definition wins.
run(${OBJCOPY} --redefine-syms=renamed.txt --weaken-symbols=shown.txt --keep-global-symbols=shown.txt whole.o recorder.o)
file(REMOVE ${FOLDER}/libmpirewind.a)
run(${AR} rcs ${FOLDER}/libmpirewind.a recorder.o)

# The recorder finds the real functions by their names, so the linker has to take them from the MPI library, where that
# has them, and to export them. They are those that it wraps, and those that it calls on its own behalf.
list(TRANSFORM wrappers REPLACE "^__wrap_" "" OUTPUT_VARIABLE wrapped)
file(STRINGS whole.o texts REGEX "^[^_]*PMPI_")
string(REGEX MATCHALL "PMPI_[A-Za-z0-9_]+" called "${texts}")
set(needed __wrap_MPI_Init ${wrapped} ${called})
list(REMOVE_DUPLICATES needed)
list(TRANSFORM wrapped PREPEND --wrap=)
list(TRANSFORM needed PREPEND --undefined=)
write_lines(${FOLDER}/libmpirewind.options --export-dynamic -lpthread -ldl ${wrapped} ${needed})
