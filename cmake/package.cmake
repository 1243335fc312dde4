# What is installed beside the programs: the manual and the CMake package. Then the Debian package of it all.
install(FILES README.md CHANGELOG.md DESTINATION share/doc/mpirewind)
install(DIRECTORY docs DESTINATION share/doc/mpirewind)
install(DIRECTORY traces/examples DESTINATION share/doc/mpirewind/traces)

# The build tree is laid out like a prefix, so find_package takes either.
set(package lib/cmake/mpirewind)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(${package}/mpirewind-config-version.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
configure_file(cmake/mpirewind-config.cmake ${package}/ COPYONLY)
export(EXPORT mpirewind-targets NAMESPACE mpirewind:: FILE ${PROJECT_BINARY_DIR}/${package}/mpirewind-targets.cmake)
install(EXPORT mpirewind-targets NAMESPACE mpirewind:: DESTINATION ${package})
install(FILES cmake/mpirewind-config.cmake ${PROJECT_BINARY_DIR}/${package}/mpirewind-config-version.cmake
        DESTINATION ${package})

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
