# The library that is preloaded into users' jobs. It carries its own C++ runtime and exports nothing of it, so that it
# needs libc alone and cannot clash with the program's.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(mpirewind_recorder SHARED ${sources})
set_target_properties(mpirewind_recorder PROPERTIES
  OUTPUT_NAME mpirewind
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  UNITY_BUILD ON
  UNITY_BUILD_BATCH_SIZE 0
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# Always optimised and never instrumented: it runs in programs that were built without a sanitiser.
target_compile_options(mpirewind_recorder PRIVATE -O2 -fno-sanitize=all -ftls-model=initial-exec)
target_link_options(mpirewind_recorder PRIVATE -fno-sanitize=all -static-libstdc++ -static-libgcc
  LINKER:--as-needed,--gc-sections,-z,nodelete,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
find_package(Threads REQUIRED)
target_link_libraries(mpirewind_recorder PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS mpirewind_recorder LIBRARY DESTINATION lib)
