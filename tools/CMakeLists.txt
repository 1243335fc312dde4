find_package(CLI11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS */*.cpp)
list(FILTER sources EXCLUDE REGEX "/tools/(main\\.cpp|commands/[^/]*)$")
add_library(mpirewind_tools STATIC ${sources})
target_link_libraries(mpirewind_tools PUBLIC mpirewind_replay PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(mpirewind_tools PRIVATE MPIREWIND_VERSION="${PROJECT_VERSION}")

# Nothing refers to a command but its own registration, so the linker would drop it from a static library.
file(GLOB commands CONFIGURE_DEPENDS commands/*.cpp)
add_executable(mpirewind main.cpp ${commands})
target_link_libraries(mpirewind PRIVATE mpirewind_tools)
add_dependencies(mpirewind mpirewind_recorder mpirewind_archive)

# SimGrid allocates for every message, and a faster malloc can only come from the program itself.
if(NOT CMAKE_BUILD_TYPE STREQUAL Sanitize)
  find_library(MIMALLOC mimalloc REQUIRED)
  # Its own operator new aborts when memory runs out. That of libstdc++ comes first, calls its malloc, and throws.
  # No symbol of it is then used by name, so the linker must be told to keep it.
  target_link_options(mpirewind PRIVATE LINKER:--push-state,--no-as-needed,-lstdc++,${MIMALLOC},--pop-state)
  target_link_libraries(mpirewind PRIVATE ${MIMALLOC})
endif()

# The command finds its libraries at ../lib from itself, so these folders are fixed and the tree can be moved.
set_target_properties(mpirewind PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS mpirewind EXPORT mpirewind-targets RUNTIME DESTINATION bin)

add_custom_command(TARGET mpirewind POST_BUILD
                   COMMAND mpirewind help --as man > mpirewind.1
                   COMMAND mpirewind help --as bash > mpirewind.bash
                   BYPRODUCTS mpirewind.1 mpirewind.bash
                   VERBATIM)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/mpirewind.1 DESTINATION share/man/man1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/mpirewind.bash DESTINATION share/bash-completion/completions RENAME mpirewind)

# calibrate builds its probe with the user's MPI, so the command carries the source.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS calibrate/probe.c)
file(READ calibrate/probe.c probe)
file(CONFIGURE OUTPUT probe.inc CONTENT "R\"probe(@probe@)probe\"" @ONLY)
target_include_directories(mpirewind_tools SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
