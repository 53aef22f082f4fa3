cmake_minimum_required(VERSION 3.27)
project(cuda_core C)
include(../expect.cmake)

# The real one cimports the bindings.
execute_process(COMMAND ${Python_EXECUTABLE} -m pip show cuda-bindings COMMAND_ERROR_IS_FATAL ANY)

add_dll(core 42)
install(TARGETS core RUNTIME DESTINATION .)
