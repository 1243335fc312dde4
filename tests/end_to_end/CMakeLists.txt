# MPI ranks spin while they wait, so these tests take two cores each.
function(add_end_to_end_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS end-to-end PROCESSORS 2 TIMEOUT 300)
endfunction()

file(GLOB scripts CONFIGURE_DEPENDS *.sh)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  add_end_to_end_test(end_to_end.${name} bash ${script} ${PROJECT_BINARY_DIR})
endforeach()

file(GLOB_RECURSE pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page README.md ${pages})
  add_end_to_end_test(${page} ${CMAKE_CURRENT_SOURCE_DIR}/run-page ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/${page})
endforeach()
