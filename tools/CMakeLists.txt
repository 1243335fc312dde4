file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/tools/main\\.cpp$")
add_executable(mpirewind main.cpp ${sources})
target_link_libraries(mpirewind PRIVATE mpirewind_replay)
