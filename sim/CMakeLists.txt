file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(mpirewind_sim STATIC ${sources})
target_link_libraries(mpirewind_sim PUBLIC mpirewind_models)
