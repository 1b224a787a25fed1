# An engine in C++11 with exceptions off, and with posenc as a submodule.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 11)
add_compile_options(-fno-exceptions)
add_subdirectory("${POSENC_SOURCE}" posenc)

add_executable(consumer ../c_only/consumer.c)
set_source_files_properties(../c_only/consumer.c PROPERTIES LANGUAGE CXX)
target_compile_options(consumer PRIVATE -xc++ -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(consumer PRIVATE posenc::c)
