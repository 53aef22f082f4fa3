cmake_minimum_required(VERSION 3.20)
project(triton C)
include(expect.cmake)

expect(machine ${machine} x64)
expect_variable(CL ".*/D_CRT_SECURE_NO_WARNINGS")
find_file(header ze_api.h PATHS $ENV{LEVEL_ZERO_V1_SDK_PATH}/include/level_zero
  NO_DEFAULT_PATH REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/python/triton)
add_dll(libtriton 42)
