# winsmith sets python, digest and triton_xpu_version.
# It also appends to `run` what the wheel's metadata and binaries require.
context:
  number: 0

package:
  name: triton-xpu
  version: ${{ triton_xpu_version }}

build:
  number: ${{ number }}
  string: xpu_py${{ python | replace(".", "") }}_h${{ digest }}_${{ number }}
  script: build.py

requirements:
  run:
    # Triton compiles its launchers against these at run time.
    - level-zero-devel
    - intel-sycl-rt
  run_constraints:
    # The XPU pytorch in turn requires its own triton-xpu, by exact version.
    - pytorch * xpu_*
    # Both are imported as `triton`.
    - triton <0.0a0

about:
  homepage: https://github.com/intel/intel-xpu-backend-for-triton
  license: MIT
  license_file: licenses/
  summary: Triton for Intel GPUs, which torch.compile uses on XPU

extra:
  winsmith:
    variants: [xpu]
    refuse:
      win-arm64: Intel's oneAPI, Level Zero and GPU drivers exist only for x64.
    packages:
      triton-xpu: {wheel: triton-xpu}
    verify:
      - name: Python
        install: [triton-xpu]
        optional: [pytorch]
        script: smoke.py
