import ctypes

from .libinfo import LIBRARIES

_LOADED_LIBS = {dll.stem: ctypes.CDLL(str(dll)) for dll in LIBRARIES.glob("*.dll")}
