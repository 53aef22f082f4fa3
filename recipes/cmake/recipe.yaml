# winsmith sets digest and cmake_version, and adds the runtime that the binaries require.
context:
  number: 0

package:
  name: cmake
  version: ${{ cmake_version }}

build:
  number: ${{ number }}
  string: h${{ digest }}_${{ number }}
  script: build.py

about:
  homepage: https://cmake.org/
  license: BSD-3-Clause
  license_file: licenses/
  summary: A cross-platform build system generator

extra:
  winsmith:
    packages:
      cmake: {wheel: cmake, python: false}
    verify:
      - name: Program
        install: [cmake]
        script: smoke.py
    check:
      cmake:
        exempt:
          - rule: build-path
            path: Library/share/cmake-*/Modules/FindDoxygen.cmake
            reason: The path is an example in the module's documentation.
