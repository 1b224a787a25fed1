find_package(GTest REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenMP COMPONENTS CXX)
include(GoogleTest)

add_compile_definitions(POSENC_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

foreach(folder unit config transformers models headers misuse snippets package)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt")
    add_subdirectory(${folder})
  endif()
endforeach()
