add_subdirectory(recorder)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/traces/(recorder|examples)/")
add_library(mpirewind_traces STATIC ${sources})
target_link_libraries(mpirewind_traces PUBLIC fmt::fmt ${CMAKE_DL_LIBS})

pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(otf2 REQUIRED IMPORTED_TARGET otf2)
target_link_libraries(mpirewind_traces PRIVATE PkgConfig::libdw PkgConfig::zstd PkgConfig::zlib PkgConfig::otf2 ${CMAKE_DL_LIBS})
