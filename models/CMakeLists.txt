# The model files are compiled in as text, so that the command needs nothing beside it.
file(GLOB model_files CONFIGURE_DEPENDS libraries/*.toml fabrics/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${model_files})
set(rows "")
foreach(model_file ${model_files})
  cmake_path(GET model_file STEM LAST_ONLY name)
  cmake_path(GET model_file PARENT_PATH folder)
  cmake_path(GET folder FILENAME kind)
  file(READ ${model_file} text)
  string(APPEND rows "BuiltIn{ModelKind::${kind}, \"${name}\", R\"toml(${text})toml\"sv},\n")
endforeach()
file(CONFIGURE OUTPUT built_in.inc CONTENT "@rows@" @ONLY)

pkg_check_modules(toml REQUIRED IMPORTED_TARGET tomlplusplus)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(mpirewind_models STATIC ${sources})
target_include_directories(mpirewind_models SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(mpirewind_models PUBLIC mpirewind_traces PRIVATE PkgConfig::toml)

# In a batch, GCC takes a coroutine's file for a header, and warns of the lambdas in its frame.
if(CMAKE_UNITY_BUILD)
  target_compile_options(mpirewind_models PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()
