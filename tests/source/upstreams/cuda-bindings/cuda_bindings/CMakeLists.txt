cmake_minimum_required(VERSION 3.27)
project(cuda_bindings C)
include(../expect.cmake)

expect_variable(DISTUTILS_USE_SDK 1)
expect_variable(CUDA_HOME "$ENV{CUDA_PATH}")
expect_variable(LIB "$ENV{CUDA_PATH}/lib/${machine}.*")
file(STRINGS $ENV{CUDA_PATH}/include/cuda.h header)
expect(cuda.h "${header}" "#define CUDA_VERSION 13040")

add_dll(bindings 42)
install(TARGETS bindings RUNTIME DESTINATION .)
