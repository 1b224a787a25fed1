# Settings for posenc's own tests, examples and benchmarks. None of them reaches a consumer.
if(NOT CMAKE_CXX_STANDARD)
  set(CMAKE_CXX_STANDARD 20)
endif()
enable_language(C)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

add_library(posenc_warnings INTERFACE)
target_link_libraries(posenc_c PRIVATE posenc_warnings)
set_target_properties(posenc_c PROPERTIES EXPORT_COMPILE_COMMANDS ON CXX_EXTENSIONS OFF
                                          CXX_STANDARD ${CMAKE_CXX_STANDARD})

if(NOT MSVC)
  target_compile_options(posenc_warnings INTERFACE
                         -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror)
  # The library promises its speed at a plain -O2, so that is what a build with no type gets.
  add_compile_options($<$<CONFIG:>:-O2>)
endif()
