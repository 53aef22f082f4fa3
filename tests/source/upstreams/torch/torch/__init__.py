import ctypes
import os
import sys

os.add_dll_directory(os.path.join(sys.prefix, "Library", "bin"))
# The value passes through libuv's DLL, and BLAS's where that is one.
assert ctypes.CDLL("torch_cpu.dll").torch_cpu() == 42
