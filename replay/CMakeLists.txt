file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(mpirewind_replay STATIC ${sources})
target_link_libraries(mpirewind_replay PUBLIC mpirewind_sim)
