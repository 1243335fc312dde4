# For rattler-build. With MPIREWIND_RECORDER_ONLY=ON in the environment it makes mpirewind-recorder, for compute nodes.
context:
  recorder_only: ${{ env.get("MPIREWIND_RECORDER_ONLY", default="OFF") }}

package:
  name: mpirewind${{ "-recorder" if recorder_only == "ON" }}
  version: 0.1.0

source:
  path: ../..

build:
  skip: not linux
  script:
    - >-
      cmake -S . -B conda-build -G Ninja ${CMAKE_ARGS} -DCMAKE_INSTALL_PREFIX="$PREFIX" -DCMAKE_PREFIX_PATH="$PREFIX"
      -DBUILD_TESTING=OFF -DMPIREWIND_RECORDER_ONLY=${{ recorder_only }}
    - cmake --build conda-build --parallel "$CPU_COUNT"
    - cmake --install conda-build
    - patchelf --remove-rpath "$PREFIX/lib/libmpirewind.so"
  dynamic_linking:
    # The recorder is loaded into programs that know nothing of this prefix, and must not bring its libraries along.
    binary_relocation:
      - bin/mpirewind
      - lib/libmpirewind_smpi.so

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - cmake >=3.25
    - ninja
    - patchelf
    - pkg-config
  host:
    - if: recorder_only != "ON"
      then:
        - cereal
        - cli11
        - elfutils
        - fmt
        - libboost-headers
        - mimalloc
        - nlohmann_json
        - otf2
        - simgrid >=3.32,<5
        - tomlplusplus
        - zlib
        - zstd
  run:
    - if: recorder_only != "ON"
      then:
        - ${{ pin_compatible("simgrid", upper_bound="x.x") }}
        - ${{ pin_compatible("otf2", upper_bound="x.x") }}

tests:
  - script:
      - test -s "$PREFIX/lib/libmpirewind.a"
      - test -z "$(LD_BIND_NOW=1 LD_PRELOAD="$PREFIX/lib/libmpirewind.so" sh -c true 2>&1)"
      - if: recorder_only != "ON"
        then:
          - "echo '0-1: Sendrecv to=next from=prev' >ring.txt"
          - mpirewind replay ring.txt

about:
  summary: Record MPI runs, replay them in SimGrid, and explain their hangs
