"""Runs on Windows: the worst relative error of the C runtime's complex functions against cmath."""

import cmath
import ctypes
import json
import platform


class Complex(ctypes.Structure):
    _fields_ = (("real", ctypes.c_double), ("imag", ctypes.c_double))


runtime = ctypes.CDLL("api-ms-win-crt-math-l1-1-0.dll")
parts = (-3.25, -0.5, 0.125, 0.75, 2.5)
points = [complex(x, y) for x in parts for y in parts]
extremes = {"sqrt": [1e308 + 1e308j, -4 + 1e-300j], "tanh": [800 + 1j], "exp": [710 + 0.8j]}
errors = {}
names = "exp log log10 sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"
for name in names.split():
    function = runtime[f"c{name}"]
    function.argtypes, function.restype = [Complex], Complex
    for z in points + extremes.get(name, []):
        result, expected = function(Complex(z.real, z.imag)), getattr(cmath, name)(z)
        # Halved, so that the size of a result near the largest float doesn't overflow.
        error = abs(complex(result.real, result.imag) - expected) / 2 / abs(expected / 2)
        errors[name] = max(errors.get(name, 0), cmath.inf if cmath.isnan(error) else error)
print(json.dumps([platform.machine(), errors]))
