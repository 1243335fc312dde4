file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(mpirewind_models STATIC ${sources})
target_link_libraries(mpirewind_models PUBLIC mpirewind_traces)
