cmake_minimum_required(VERSION 3.21)
project(test_package LANGUAGES C CXX)
enable_testing()

function(add_consumer target source)
  add_executable(uses_${target} "../../tests/package/${source}")
  target_link_libraries(uses_${target} PRIVATE posenc::${target})
  add_test(NAME ${target} COMMAND uses_${target})
endfunction()

find_package(posenc 0.1 REQUIRED COMPONENTS c)
add_consumer(posenc consumer.cpp)
add_consumer(c c_only/consumer.c)

if(HF_CONFIG)
  find_package(posenc REQUIRED COMPONENTS hf_config)
  add_consumer(hf_config hf_config/consumer.cpp)
  target_compile_definitions(uses_c PRIVATE WITH_JSON)
endif()
