cmake_minimum_required(VERSION 3.26)
project(tvm_tirx_llvm_targets C)
include(../../../expect.cmake)

add_dll(tvm_tirx_llvm_backend 1)
install(TARGETS tvm_tirx_llvm_backend RUNTIME DESTINATION lib)
