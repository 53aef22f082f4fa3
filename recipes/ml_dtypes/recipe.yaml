# winsmith sets python, digest and ml_dtypes_version.
# It also appends to `run` what the wheel's metadata and binaries require.
context:
  number: 0

package:
  name: ml_dtypes
  version: ${{ ml_dtypes_version }}

build:
  number: ${{ number }}
  string: py${{ python | replace(".", "") }}_h${{ digest }}_${{ number }}
  script: build.py

requirements:
  run: []

about:
  homepage: https://github.com/jax-ml/ml_dtypes
  summary: ml_dtypes is a stand-alone implementation of several NumPy dtype extensions used in machine learning.
  license: Apache-2.0
  license_file: licenses/

extra:
  winsmith:
    needs:
      # conda-forge's own serves win-64, and ours would hide it.
      - {recipe: numpy, platform: win-arm64}
    packages:
      ml_dtypes: {wheel: ml-dtypes}
    verify:
      - name: Python
        install: [ml_dtypes]
        script: smoke.py
