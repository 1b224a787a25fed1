cmake_minimum_required(VERSION 3.21...3.31)
project(consumer LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(posenc URL "${POSENC_ARCHIVE}")
FetchContent_MakeAvailable(posenc)

add_executable(consumer ../found.cpp)
target_link_libraries(consumer PRIVATE posenc::posenc)
