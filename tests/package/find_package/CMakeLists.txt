cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)

find_package(posenc 0.3 REQUIRED)
# As another dependency of the same project would.
find_package(posenc REQUIRED)

add_executable(consumer ../found.cpp)
target_link_libraries(consumer PRIVATE posenc::posenc)
