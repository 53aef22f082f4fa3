# winsmith sets python, variant, digest and torch_version, and build.py blas and cuda_version.
# It also appends to each `run` list what the wheel's metadata and binaries require.
context:
  revision: 0
  # Solvers take the highest build number that they can install: CUDA, then CPU, and XPU last.
  number: ${{ revision + (200 if variant == "cuda" else 100 if variant == "cpu" else 0) }}
  device: ${{ "cuda" ~ (cuda_version | replace(".", "")) if variant == "cuda" else variant }}
  flavour: ${{ device }}_${{ blas }}
  py: py${{ python | replace(".", "") }}

recipe:
  name: torch
  version: ${{ torch_version }}

build:
  number: ${{ number }}

outputs:
  - package:
      name: libtorch
    build:
      string: ${{ flavour }}_h${{ digest }}_${{ number }}
      script: build.py
    requirements:
      run:
        - if: variant == "cuda"
          then:
            - __cuda >=${{ (cuda_version | split("."))[0] }}
      run_exports:
        - ${{ pin_subpackage("libtorch", upper_bound="x.x") }}
    about:
      summary: PyTorch's C++ libraries, headers and CMake files

  - package:
      name: pytorch
    build:
      string: ${{ flavour }}_${{ py }}_h${{ digest }}_${{ number }}
      script: build.py
    requirements:
      run:
        - ${{ pin_subpackage("libtorch", exact=True) }}
        - if: variant == "cuda"
          then:
            # `import torch` finds the shared CUDA DLLs through it.
            - cuda-pathfinder
      run_exports:
        - ${{ pin_subpackage("pytorch", upper_bound="x.x") }}
        - ${{ pin_subpackage("libtorch", upper_bound="x.x") }}

  - package:
      name: torch
    build:
      string: ${{ flavour }}_${{ py }}_h${{ digest }}_${{ number }}
      script: build.py
    requirements:
      run:
        - ${{ pin_subpackage("pytorch", exact=True) }}
    about:
      summary: pytorch, under its PyPI name

about:
  homepage: https://pytorch.org/
  repository: https://github.com/pytorch/pytorch
  license: Apache-2.0 AND Apache-2.0 WITH LLVM-exception AND BSD-2-Clause AND BSD-3-Clause AND BSL-1.0 AND ISC AND MIT AND Zlib
  license_file: licenses/
  summary: Tensors and dynamic neural networks in Python

extra:
  winsmith:
    variants: [cpu, cuda, xpu]
    packages:
      libtorch: {wheel: torch, python: false}
      pytorch: {wheel: torch}
      torch: {}
    export: {package: libtorch, file: libtorch-win.zip}
    check:
      libtorch:
        # What the GPU's driver supplies.
        optional:
          - {dll: "nvcuda*.dll", variant: cuda}
          - {dll: nvml.dll, variant: cuda}
          - {dll: ze_loader.dll, variant: xpu}
          - {dll: OpenCL.dll, variant: xpu}
      pytorch:
        search: [Lib/site-packages/torch/lib]
    verify:
      - name: Python
        install: [torch, pip]
        optional: [numpy]
        script: smoke.py
      - name: CMake
        install: [libtorch]
        cmake: consumer
        # With a GPU variant, find_package(Torch) also needs the vendor's compiler.
        variant: cpu
