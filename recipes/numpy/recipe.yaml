# winsmith sets python, digest and numpy_version.
# It also appends to `run` what the wheel's metadata and binaries require.
context:
  number: 0

package:
  name: numpy
  version: ${{ numpy_version }}

build:
  number: ${{ number }}
  string: py${{ python | replace(".", "") }}_h${{ digest }}_${{ number }}
  script: build.py

requirements:
  run: []

about:
  homepage: https://numpy.org
  summary: Fundamental package for array computing in Python
  license: BSD-3-Clause AND 0BSD AND MIT AND Zlib AND CC0-1.0
  license_file: licenses/

extra:
  winsmith:
    refuse:
      win-64: conda-forge has numpy for it, and this one would hide that.
    packages:
      numpy: {wheel: numpy}
    verify:
      - name: Python
        install: [numpy]
        script: smoke.py
