# The library that is preloaded into users' jobs. It carries its own C++ runtime and exports nothing of it, so that it
# needs libc alone and cannot clash with the program's.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(mpirewind_recorder SHARED ${sources})
set_target_properties(mpirewind_recorder PROPERTIES
  OUTPUT_NAME mpirewind
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  SKIP_BUILD_RPATH ON
  UNITY_BUILD ON
  UNITY_BUILD_BATCH_SIZE 0
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# Always optimised and never instrumented: it runs in programs that were built without a sanitiser.
target_compile_options(mpirewind_recorder PRIVATE -O2 -fno-sanitize=all -fno-lto -ftls-model=initial-exec)
target_link_options(mpirewind_recorder PRIVATE -fno-sanitize=all -static-libstdc++ -static-libgcc
  LINKER:--as-needed,--gc-sections,-z,nodelete,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# It loads on glibc 2.28, whichever it was built on. old_libc/ says how.
foreach(old dl:2 pthread:0)
  string(REGEX MATCH "(.*):(.*)" old ${old})
  set(stand_in mpirewind_old_${CMAKE_MATCH_1})
  add_library(${stand_in} SHARED old_libc/moved_functions.c)
  set_target_properties(${stand_in} PROPERTIES NO_SONAME ON LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
                                               DEFINE_SYMBOL STANDS_FOR_${CMAKE_MATCH_1})
  target_compile_options(${stand_in} PRIVATE -fno-sanitize=all -fno-builtin)
  target_link_options(${stand_in} PRIVATE -fno-sanitize=all -nostdlib LINKER:-soname,lib${CMAKE_MATCH_1}.so.${CMAKE_MATCH_2})
  target_link_libraries(mpirewind_recorder PRIVATE $<TARGET_FILE:${stand_in}>)
  add_dependencies(mpirewind_recorder ${stand_in})
endforeach()
install(TARGETS mpirewind_recorder LIBRARY DESTINATION lib)

# For programs that link MPI statically.
set(archive ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libmpirewind.a ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libmpirewind.options)
add_custom_command(OUTPUT ${archive}
  COMMAND ${CMAKE_COMMAND} "-DOBJECTS=$<TARGET_OBJECTS:mpirewind_recorder>" -DFOLDER=${CMAKE_LIBRARY_OUTPUT_DIRECTORY}
          -DCXX=${CMAKE_CXX_COMPILER} -DNM=${CMAKE_NM} -DOBJCOPY=${CMAKE_OBJCOPY} -DAR=${CMAKE_AR}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/archive/make.cmake
  DEPENDS mpirewind_recorder archive/make.cmake archive/whole.ld
  VERBATIM)
add_custom_target(mpirewind_archive ALL DEPENDS ${archive})
install(FILES ${archive} DESTINATION lib)
