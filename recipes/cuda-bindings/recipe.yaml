# winsmith sets python, digest and each wheel's version, and appends to each `run` list what the
# wheel's metadata and binaries require.
context:
  number: 0
  major: ${{ (cuda_bindings_version | split("."))[0] }}

recipe:
  name: cuda-bindings
  version: ${{ cuda_bindings_version }}

build:
  number: ${{ number }}
  string: py${{ python | replace(".", "") }}_h${{ digest }}_${{ number }}
  script: build.py

outputs:
  - package:
      name: cuda-pathfinder
      version: ${{ cuda_pathfinder_version }}
    about:
      summary: Finds CUDA's libraries, headers and programs

  - package:
      name: cuda-bindings
    requirements:
      run:
        - ${{ pin_subpackage("cuda-pathfinder", upper_bound="x") }}
        - cuda-nvrtc ${{ major }}.*
      # Each is loaded only when its module is used.
      run_constraints:
        - cuda-nvvm ${{ major }}.*
        - libnvfatbin ${{ major }}.*
        - libnvjitlink ${{ major }}.*
    about:
      summary: Python bindings for CUDA's driver, runtime and compilers

  - package:
      name: cuda-core
      version: ${{ cuda_core_version }}
    requirements:
      run:
        # The wheel asks for it only through an extra, and can't be imported without it.
        - ${{ pin_subpackage("cuda-bindings", upper_bound="x") }}
    about:
      summary: A Pythonic interface to CUDA

about:
  homepage: https://nvidia.github.io/cuda-python/
  repository: https://github.com/NVIDIA/cuda-python
  license: Apache-2.0
  license_file: licenses/

extra:
  winsmith:
    variants: [cuda]
    needs:
      - recipe: cuda-nvrtc
      - {recipe: numpy, platform: win-arm64}
    packages:
      cuda-pathfinder: {wheel: cuda-pathfinder}
      cuda-bindings: {wheel: cuda-bindings}
      cuda-core: {wheel: cuda-core}
    verify:
      - name: Python
        install: [cuda-core]
        script: smoke.py
    check:
      cuda-bindings:
        search: [Lib/site-packages/cuda_bindings.libs]
        loads: [nvrtc64_*.dll]
      cuda-core:
        search: [Lib/site-packages/cuda_core.libs]
        optional:
          - {dll: torch_cpu.dll, reason: Only the bridge to torch's tensors imports it.}
