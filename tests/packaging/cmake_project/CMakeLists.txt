# Firmware for qemu-m4 that uses two exports. It borrows edgernn's start-up code and UART driver.
cmake_minimum_required(VERSION 3.13)
project(firmware C CXX)

add_compile_options(-Wall -Wextra -Werror)
add_subdirectory("${EXPORTS}/streaming" streaming)
add_subdirectory("${EXPORTS}/whole" whole)

add_library(board OBJECT
  "${DEVICES}/common/startup.c" "${DEVICES}/common/uart_cmsdk.c" "${DEVICES}/common/timer_systick.c")
target_include_directories(board PUBLIC "${DEVICES}/runner")
target_compile_definitions(board PRIVATE UART_BASE=0x40004000 UART_HZ=25000000)
target_link_options(board PUBLIC -nostartfiles --specs=nano.specs -T "${DEVICES}/common/firmware.ld"
  "LINKER:--gc-sections,--defsym=FLASH_ORIGIN=0,--defsym=RAM_ORIGIN=0x20000000,--defsym=RAM_SIZE=0x10000")

add_executable(two_models two_models.cpp)
target_link_libraries(two_models PRIVATE board streaming whole)

add_executable(with_runner)
target_link_libraries(with_runner PRIVATE board streaming_runner)

# Linking as C needs no C++ library, which Debian packs apart from the compiler.
set_target_properties(two_models with_runner PROPERTIES LINKER_LANGUAGE C)
