cmake_minimum_required(VERSION 3.25)
project(consumer C)

# FindCUDAToolkit runs nvcc.exe, which a cross build can't.
file(GLOB libraries
  "${CMAKE_PREFIX_PATH}/lib/*/nvrtc.lib" "${CMAKE_PREFIX_PATH}/lib/*/nvJitLink.lib"
)

add_executable(compile compile.c)
target_include_directories(compile PRIVATE "${CMAKE_PREFIX_PATH}/include")
target_link_libraries(compile PRIVATE ${libraries})
