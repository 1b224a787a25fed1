# A parent with its own Eigen, `uninstall` target and tests, none of which posenc may disturb.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)
include(CTest)

add_library(eigen INTERFACE)
add_library(Eigen3::Eigen ALIAS eigen)
target_include_directories(eigen INTERFACE "${EIGEN_INCLUDE}")
add_custom_target(uninstall)

get_directory_property(settings_before CACHE_VARIABLES)
add_subdirectory("${POSENC_SOURCE}" posenc)

add_executable(consumer ../found.cpp)
target_link_libraries(consumer PRIVATE posenc::posenc)

# A second search for Eigen would show here too, as Eigen3_DIR.
get_directory_property(settings CACHE_VARIABLES)
list(REMOVE_ITEM settings ${settings_before})
get_directory_property(targets DIRECTORY "${POSENC_SOURCE}" BUILDSYSTEM_TARGETS)
set(unprefixed ${settings} ${targets})
list(FILTER unprefixed EXCLUDE REGEX "^(posenc|POSENC)")
if(unprefixed)
  message(FATAL_ERROR "posenc adds names without its prefix: ${unprefixed}")
endif()

get_directory_property(folders DIRECTORY "${POSENC_SOURCE}" SUBDIRECTORIES)
if(folders)
  message(FATAL_ERROR "posenc builds its own programs in a parent: ${folders}")
endif()
