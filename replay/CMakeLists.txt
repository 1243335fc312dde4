file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(mpirewind_replay STATIC ${sources})
target_link_libraries(mpirewind_replay PUBLIC mpirewind_sim)

find_package(Threads REQUIRED GLOBAL)
target_link_libraries(mpirewind_replay PRIVATE Threads::Threads)

find_package(nlohmann_json REQUIRED GLOBAL)
target_link_libraries(mpirewind_replay PRIVATE nlohmann_json::nlohmann_json)
