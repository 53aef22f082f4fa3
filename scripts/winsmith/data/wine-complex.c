/* Complex functions of Microsoft's <complex.h> that C99, and so musl, doesn't have.
   On ARM64 a struct of two floats and a C99 complex are passed in the same registers. */
#include "complex_impl.h"

#define MICROSOFT_FUNCTIONS(real, letter, suffix)                                          \
    real complex _##letter##Cbuild(real x, real y) { return __CMPLX(x, y, real); }         \
    real complex _##letter##Cmulcc(real complex z, real complex w) { return z * w; }       \
    real complex _##letter##Cmulcr(real complex z, real x) { return z * x; }               \
    real complex clog10##suffix(real complex z) { return clog##suffix(z) / (real)M_LN10; } \
    real norm##suffix(real complex z) { return creal(z) * creal(z) + cimag(z) * cimag(z); }

MICROSOFT_FUNCTIONS(double, , )
MICROSOFT_FUNCTIONS(float, F, f)
MICROSOFT_FUNCTIONS(long double, L, l)

int DllMainCRTStartup(void *module, unsigned reason, void *reserved) { return 1; }
