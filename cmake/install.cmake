# The command finds the recorder at ../lib from itself, so these folders are fixed and the tree can be moved.
install(TARGETS mpirewind_recorder LIBRARY DESTINATION lib)
if(MPIREWIND_RECORDER_ONLY)
  return()
endif()

add_dependencies(mpirewind mpirewind_recorder)
set_target_properties(mpirewind PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS mpirewind EXPORT mpirewind-targets RUNTIME DESTINATION bin)

set(generated ${PROJECT_BINARY_DIR}/share)
file(MAKE_DIRECTORY ${generated})
add_custom_command(TARGET mpirewind POST_BUILD
                   COMMAND mpirewind help --as man > ${generated}/mpirewind.1
                   COMMAND mpirewind help --as bash > ${generated}/mpirewind.bash
                   BYPRODUCTS ${generated}/mpirewind.1 ${generated}/mpirewind.bash
                   VERBATIM)
install(FILES ${generated}/mpirewind.1 DESTINATION share/man/man1)
install(FILES ${generated}/mpirewind.bash DESTINATION share/bash-completion/completions RENAME mpirewind)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/mpirewind)
install(DIRECTORY docs DESTINATION share/doc/mpirewind)
install(DIRECTORY traces/examples DESTINATION share/doc/mpirewind/traces)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(${generated}/mpirewind-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT mpirewind-targets NAMESPACE mpirewind:: DESTINATION lib/cmake/mpirewind)
install(FILES cmake/mpirewind-config.cmake ${generated}/mpirewind-config-version.cmake DESTINATION lib/cmake/mpirewind)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The mpirewind project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "record MPI runs, replay them, and explain their hangs")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Records the MPI calls of unmodified programs, even runs that hang or are\nkilled, and replays them inside SimGrid's SMPI.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openmpi-bin | mpich, bash-completion")
set(CPACK_STRIP_FILES ON)
include(CPack)
