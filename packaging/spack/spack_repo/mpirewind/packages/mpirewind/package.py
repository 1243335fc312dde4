from pathlib import Path

from spack.package import conflicts, depends_on, requires, variant, version, when
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Mpirewind(CMakePackage):
    """Records the MPI calls of unmodified programs, replays them in SimGrid, and explains their hangs."""

    # The checkout that holds this recipe.
    git = Path(__file__).resolve().parents[6].as_uri()

    version("main", branch="main")

    variant("command", default=True, description="Build the command too, and not the recorder alone")

    requires("platform=linux")
    conflicts("%gcc@:11", msg="mpirewind needs the C++20 of GCC 12")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.25:", type="build")

    # No MPI is among these: one build records all the libraries.
    with when("+command"):
        depends_on("pkgconfig", type="build")
        depends_on("boost")
        depends_on("cereal")
        depends_on("cli11@2:")
        depends_on("elfutils")
        depends_on("fmt@9:")
        depends_on("mimalloc")
        depends_on("nlohmann-json")
        depends_on("otf2@3:")
        depends_on("simgrid@3.32:4 +smpi")
        depends_on("tomlplusplus@3:")
        depends_on("zlib-api")
        depends_on("zstd")

    def cmake_args(self):
        return [
            self.define("BUILD_TESTING", False),
            self.define("MPIREWIND_RECORDER_ONLY", self.spec.satisfies("~command")),
        ]
