# Stands in for the Zephyr functions that a module's CMakeLists.txt calls.
cmake_minimum_required(VERSION 3.20)
project(application C)

add_library(zephyr_interface INTERFACE)
macro(zephyr_library_named name)
  set(ZEPHYR_CURRENT_LIBRARY ${name})
  add_library(${name} STATIC "")
  target_link_libraries(zephyr_interface INTERFACE ${name})
endmacro()
function(zephyr_library_sources)
  target_sources(${ZEPHYR_CURRENT_LIBRARY} PRIVATE ${ARGN})
endfunction()
function(zephyr_include_directories)
  target_include_directories(zephyr_interface INTERFACE ${ARGN})
endfunction()

add_subdirectory("${MODULE_CMAKE_DIR}" module)

file(WRITE "${CMAKE_BINARY_DIR}/main.c"
  "#include <net.h>\nint main(void) { net_state state; net_reset(&state); return 0; }\n")
add_executable(app "${CMAKE_BINARY_DIR}/main.c")
target_link_libraries(app PRIVATE zephyr_interface)
