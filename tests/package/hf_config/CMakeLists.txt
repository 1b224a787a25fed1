cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)

find_package(posenc 0.3 REQUIRED COMPONENTS hf_config)

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE posenc::hf_config)
