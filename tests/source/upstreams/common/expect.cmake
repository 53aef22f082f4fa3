function(expect what actual pattern)
  if(NOT actual MATCHES "^(${pattern})$")
    message(FATAL_ERROR "${what} is '${actual}', and must match '${pattern}'")
  endif()
endfunction()

function(expect_variable name pattern)
  expect(${name} "$ENV{${name}}" "${pattern}")
endfunction()

function(expect_definition name pattern)
  expect(${name} "${${name}}" "${pattern}")
endfunction()

# A DLL with one function, which returns the value of `expression`.
function(add_dll name expression)
  string(REGEX MATCHALL "[a-zA-Z_0-9]+\\(\\)" calls "${expression}")
  list(TRANSFORM calls REPLACE "(.+)\\(\\)" "int \\1(void)")
  file(CONFIGURE OUTPUT ${name}.c CONTENT
    "${calls}; __declspec(dllexport) int ${name}(void) { return ${expression}; }\n")
  add_library(${name} SHARED ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

expect_definition(CMAKE_GENERATOR Ninja)
expect_definition(CMAKE_SYSTEM_NAME Windows)
string(REPLACE AMD64 x64 machine ${CMAKE_SYSTEM_PROCESSOR})
string(TOLOWER ${machine} machine)
