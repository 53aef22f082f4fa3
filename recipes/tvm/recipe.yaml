# winsmith sets python, digest and each wheel's version, and appends to each `run` list what the
# wheel's metadata and binaries require.
context:
  number: 0

recipe:
  name: tvm
  version: ${{ apache_tvm_tirx_version }}

build:
  number: ${{ number }}
  string: py${{ python | replace(".", "") }}_h${{ digest }}_${{ number }}
  script: build.py

outputs:
  - package:
      name: apache-tvm-ffi
      version: ${{ apache_tvm_ffi_version }}
    about:
      summary: An open ABI and FFI for machine learning systems

  - package:
      name: apache-tvm-ffi-orcjit
      version: ${{ apache_tvm_ffi_orcjit_version }}
    requirements:
      run:
        - ${{ pin_subpackage("apache-tvm-ffi", upper_bound="x.x") }}
    about:
      summary: Loads object files into tvm-ffi, which is how TIRx runs CPU kernels

  - package:
      name: tvm-tirx
    requirements:
      run:
        - ${{ pin_subpackage("apache-tvm-ffi-orcjit", upper_bound="x.x") }}
    about:
      summary: TVM's TIRx kernel compiler and runtime

  - package:
      name: tvm-tirx-cuda
    requirements:
      run:
        # The sidecar uses the core's C++ interface, which only one revision shares.
        - ${{ pin_subpackage("tvm-tirx", exact=True) }}
        - ${{ pin_subpackage("apache-tvm-ffi", upper_bound="x.x") }}
    about:
      summary: The CUDA sidecar of TIRx's runtime

  - package:
      name: tvm-tirx-llvm-targets
      version: ${{ apache_tvm_tirx_llvm_targets_version }}
    requirements:
      run:
        - ${{ pin_subpackage("tvm-tirx", exact=True) }}
        - ${{ pin_subpackage("apache-tvm-ffi", upper_bound="x.x") }}
    about:
      summary: LLVM's code generators for machines other than this one

about:
  homepage: https://tvm.apache.org/
  repository: https://github.com/apache/tvm-tirx
  license: Apache-2.0
  license_file: licenses/

extra:
  winsmith:
    needs:
      - recipe: ml_dtypes
      - {recipe: numpy, platform: win-arm64}
    packages:
      apache-tvm-ffi: {wheel: apache-tvm-ffi}
      apache-tvm-ffi-orcjit: {wheel: apache-tvm-ffi-orcjit}
      tvm-tirx: {wheel: apache-tvm-tirx}
      tvm-tirx-cuda: {wheel: apache-tvm-tirx, python: false}
      tvm-tirx-llvm-targets: {wheel: apache-tvm-tirx-llvm-targets}
    verify:
      - name: Core alone
        install: [tvm-tirx]
        script: smoke.py
      - name: Sidecar
        install: [tvm-tirx-cuda]
        script: smoke_sidecar.py
      - name: LLVM targets
        install: [tvm-tirx-llvm-targets]
        script: smoke_targets.py
    check:
      apache-tvm-ffi:
        search: [Lib/site-packages/tvm_ffi/lib]
      tvm-tirx:
        search: [Lib/site-packages/tvm_tirx/lib]
        loads: [tvm_runtime.dll, tvm_tirx_compiler.dll]
      tvm-tirx-llvm-targets:
        search: [Lib/site-packages/apache_tvm_tirx_llvm_targets.libs]
