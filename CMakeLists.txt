cmake_minimum_required(VERSION 3.25)

find_program(CCACHE ccache)
if(CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

project(mpirewind VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE -O2)
set(CMAKE_CXX_FLAGS_SANITIZE "-O0 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS")
# Clang 14 needs the last two: for the table of MPI functions, and for a fault of its own.
set(CMAKE_CXX_FLAGS_FUZZ "${CMAKE_CXX_FLAGS_SANITIZE} -O1 -fsanitize=fuzzer-no-link -fbracket-depth=1024 -fno-sanitize=function")

# Most of a file's compile time goes to the headers that all files include, so whole builds take files in batches.
if(CMAKE_BUILD_TYPE MATCHES "^(Release|Sanitize|Fuzz)$")
  option(CMAKE_UNITY_BUILD "Compile files in batches" ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 16 CACHE STRING "How many files a batch has")
endif()

option(BUILD_TESTING "Build the tests" ON)
option(MPIREWIND_RECORDER_ONLY "Build libmpirewind.so alone, which needs nothing but a compiler" OFF)
option(MPIREWIND_WERROR "Make compiler warnings errors" OFF)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers $<$<BOOL:${MPIREWIND_WERROR}>:-Werror>)
# GCC takes the unused bytes of a std::variant or std::optional that is copied for uninitialized values.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-maybe-uninitialized>)
include_directories(${PROJECT_SOURCE_DIR})

if(MPIREWIND_RECORDER_ONLY)
  add_subdirectory(traces/recorder)
  return()
endif()

find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)

add_subdirectory(traces)
add_subdirectory(models)
add_subdirectory(sim)
add_subdirectory(replay)
add_subdirectory(tools)
include(cmake/package.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
