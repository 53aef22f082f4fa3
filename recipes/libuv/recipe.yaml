# winsmith sets digest and libuv_version, and appends to `run` the runtime that uv.dll needs.
context:
  number: 0

package:
  name: libuv
  version: ${{ libuv_version }}

build:
  number: ${{ number }}
  string: h${{ digest }}_${{ number }}
  script: build.py

requirements:
  run_exports:
    # libuv keeps its ABI within a major version.
    - ${{ pin_subpackage("libuv", upper_bound="x") }}

about:
  homepage: https://libuv.org/
  repository: https://github.com/libuv/libuv
  license: MIT
  license_file: licenses/
  summary: Asynchronous I/O, which torch.distributed uses on Windows

extra:
  winsmith:
    route: source
    packages:
      libuv: {wheel: libuv, python: false}
    verify:
      - name: CMake
        install: [libuv]
        cmake: consumer
