# Settings for posenc's own tests, examples and benchmarks. None of them reaches a consumer.
if(NOT CMAKE_CXX_STANDARD)
  set(CMAKE_CXX_STANDARD 20)
endif()
enable_language(C)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(Threads REQUIRED)

add_library(posenc_warnings INTERFACE)
if(NOT MSVC)
  target_compile_options(posenc_warnings INTERFACE
                         -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror)
  # The library promises its speed at a plain -O2, so that is what a build with no type gets.
  add_compile_options($<$<CONFIG:>:-O2>)
  set(posenc_unoptimized $<$<CONFIG:>:-O0>)
endif()
# g++ would spend a sixth of its time collecting garbage. clang-tidy, which gets no precompiled
# headers, does not know the option.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  target_compile_options(posenc_warnings INTERFACE --param=ggc-min-heapsize=524288)
endif()

foreach(library posenc_compiled posenc_c)
  target_link_libraries(${library} PRIVATE posenc_warnings)
  set_target_properties(${library} PROPERTIES EXPORT_COMPILE_COMMANDS ON CXX_EXTENSIONS OFF
                                              CXX_STANDARD ${CMAKE_CXX_STANDARD})
endforeach()
# The kernels and the readers are then compiled once, and the C interface only passes calls on.
target_link_libraries(posenc_c PRIVATE posenc::compiled)
set_source_files_properties(include/posenc/c/posenc.cpp PROPERTIES COMPILE_OPTIONS "${posenc_unoptimized}")

# posenc_add_program(NAME [GTEST] [OPTIMIZED] [EXCLUDE_FROM_ALL] SOURCE...)
# A program on posenc::compiled. Its own code is optimised only if it asks, since for most,
# compiling is nearly all that takes time.
function(posenc_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "GTEST;OPTIMIZED;EXCLUDE_FROM_ALL" "" "")
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ${arg_EXCLUDE_FROM_ALL})
  target_link_libraries(${name} PRIVATE posenc::compiled posenc_warnings Threads::Threads)
  # The linker keeps the first copy of an inline function, so the library's optimised ones go first.
  target_link_options(${name} PRIVATE $<TARGET_OBJECTS:posenc_compiled>)
  if(arg_GTEST)
    target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main)
  endif()
  if(NOT arg_OPTIMIZED)
    posenc_compile_quickly(${name})
  endif()
endfunction()

# Unoptimised, and with the tests' precompiled header if there is one.
function(posenc_compile_quickly target)
  target_compile_options(${target} PRIVATE ${posenc_unoptimized})
  if(TARGET posenc_precompiled)
    target_link_libraries(${target} PRIVATE posenc_precompiled_flags)
    target_precompile_headers(${target} REUSE_FROM posenc_precompiled)
  endif()
endfunction()
