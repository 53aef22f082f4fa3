import ctypes
from pathlib import Path

assert ctypes.CDLL(str(Path(__file__).with_name("libtriton.dll"))).libtriton() == 42
