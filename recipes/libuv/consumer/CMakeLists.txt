cmake_minimum_required(VERSION 3.20)
project(consumer C)

find_package(libuv CONFIG REQUIRED)
add_executable(timer_and_echo timer_and_echo.c)
target_link_libraries(timer_and_echo PRIVATE libuv::uv)
