find_package(GTest REQUIRED)
include(GoogleTest)

add_custom_target(unit_tests)

# One test program for each folder, so that work on one layer builds only that layer.
foreach(layer traces models sim replay tools)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  if(sources)
    add_executable(${layer}_tests ${sources})
    target_link_libraries(${layer}_tests PRIVATE mpirewind_${layer} GTest::gmock_main)
    target_compile_options(${layer}_tests PRIVATE -O0)
    add_dependencies(unit_tests ${layer}_tests)
    gtest_discover_tests(${layer}_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)
  endif()
endforeach()

# The analyses are tested by what a report says of them.
target_link_libraries(replay_tests PRIVATE mpirewind_tools)

add_subdirectory(fuzz)
add_subdirectory(end_to_end)
add_subdirectory(recording)
