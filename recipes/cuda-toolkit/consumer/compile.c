/* Compiles a kernel with NVRTC and links it with nvJitLink, through their import libraries. */
#include <nvJitLink.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) \
    if (!(condition)) return fprintf(stderr, "failed: %s\n", #condition), 1

int main(void) {
    const char *source = "extern \"C\" __global__ void twice(float *x) { *x *= 2; }";
    const char *options[] = {"-arch=sm_90"};
    nvrtcProgram program;
    nvJitLinkHandle linker;
    size_t size;

    REQUIRE(!nvrtcCreateProgram(&program, source, "twice.cu", 0, NULL, NULL));
    REQUIRE(!nvrtcCompileProgram(program, 1, options));
    REQUIRE(!nvrtcGetPTXSize(program, &size));
    char *ptx = malloc(size);
    REQUIRE(!nvrtcGetPTX(program, ptx));

    REQUIRE(!nvJitLinkCreate(&linker, 1, options));
    REQUIRE(!nvJitLinkAddData(linker, NVJITLINK_INPUT_PTX, ptx, size, "twice.ptx"));
    REQUIRE(!nvJitLinkComplete(linker));
    REQUIRE(!nvJitLinkGetLinkedCubinSize(linker, &size));
    char *cubin = malloc(size);
    REQUIRE(!nvJitLinkGetLinkedCubin(linker, cubin));
    REQUIRE(!memcmp(cubin, "\177ELF", 4));
    return 0;
}
