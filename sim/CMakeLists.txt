file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/sim/smpi/")
add_library(mpirewind_sim STATIC ${sources})
target_link_libraries(mpirewind_sim PUBLIC mpirewind_models)

# The only code that uses SimGrid is a module, which a replay loads from beside the command.
pkg_check_modules(simgrid REQUIRED IMPORTED_TARGET simgrid>=3.32 simgrid<5)
add_library(mpirewind_smpi MODULE smpi/platform.cpp smpi/smpi_network.cpp)
target_link_libraries(mpirewind_smpi PRIVATE PkgConfig::simgrid)
set_target_properties(mpirewind_smpi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS mpirewind_smpi LIBRARY DESTINATION lib)
add_dependencies(mpirewind_sim mpirewind_smpi)

find_package(cereal REQUIRED GLOBAL)
target_link_libraries(mpirewind_sim PUBLIC cereal::cereal)
