cmake_minimum_required(VERSION 3.20)
project(vswhere C)
add_executable(vswhere vswhere.c)
install(TARGETS vswhere DESTINATION .)
