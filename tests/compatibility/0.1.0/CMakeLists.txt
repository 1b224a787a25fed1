# A project written against posenc 0.1.0. Nothing in this folder is ever edited: see ../run.
# It takes posenc from the folder POSENC_SOURCE if that is set, and else from an install.
cmake_minimum_required(VERSION 3.21)
project(written_for_0_1_0 LANGUAGES CXX)
enable_testing()

if(POSENC_SOURCE)
  set(POSENC_INSTALL ON CACHE BOOL "")
  add_subdirectory("${POSENC_SOURCE}" posenc)
  get_directory_property(posenc_VERSION DIRECTORY "${POSENC_SOURCE}" DEFINITION posenc_VERSION)
  foreach(option POSENC_BUILD_TESTS POSENC_BUILD_EXAMPLES POSENC_BUILD_BENCHMARKS)
    if(NOT DEFINED CACHE{${option}} OR ${option})
      message(FATAL_ERROR "${option} is not an option that is off by default")
    endif()
  endforeach()
  foreach(target posenc posenc_hf_config posenc::posenc posenc::hf_config)
    if(NOT TARGET ${target})
      message(FATAL_ERROR "there is no target ${target}")
    endif()
  endforeach()

  # A library that links posenc and is itself installed, which needs POSENC_INSTALL.
  add_library(engine INTERFACE)
  target_link_libraries(engine INTERFACE posenc::posenc posenc::hf_config)
  install(TARGETS engine EXPORT engine)
  install(EXPORT engine DESTINATION share/cmake/engine)
else()
  find_package(posenc REQUIRED)
  find_package(posenc 0.1 REQUIRED)
  find_package(posenc 0.1.0 CONFIG REQUIRED COMPONENTS hf_config)
  if(NOT posenc_FOUND OR NOT posenc_hf_config_FOUND)
    message(FATAL_ERROR "posenc_FOUND or posenc_hf_config_FOUND is not set")
  endif()
endif()

add_executable(headers headers.cpp)
target_link_libraries(headers PRIVATE posenc::posenc)
add_test(NAME headers COMMAND headers "${posenc_VERSION}")

add_executable(rope rope.cpp)
target_link_libraries(rope PRIVATE posenc::posenc)
add_test(NAME rope COMMAND rope)

find_package(Threads REQUIRED)
find_package(OpenMP COMPONENTS CXX)
add_executable(model model.cpp)
target_link_libraries(model PRIVATE posenc::posenc Threads::Threads
                                    $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
add_test(NAME model COMMAND model)

add_executable(config config.cpp)
target_link_libraries(config PRIVATE posenc::hf_config)
add_test(NAME config COMMAND config)
