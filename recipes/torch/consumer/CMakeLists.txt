cmake_minimum_required(VERSION 3.27)
project(consumer C CXX)

find_package(Torch REQUIRED)

add_executable(multiply_c multiply.c)
target_link_libraries(multiply_c PRIVATE ${TORCH_LIBRARIES})

# Only MSVC shares libtorch's C++ ABI.
if(MSVC)
  add_executable(multiply_cpp multiply.cpp)
  target_link_libraries(multiply_cpp PRIVATE ${TORCH_LIBRARIES})
endif()
