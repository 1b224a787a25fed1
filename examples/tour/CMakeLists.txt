# A newcomer waits for this build. It is shortest with only the kernels that the tour uses, and just
# enough optimisation for its sums over millions of samples.
add_executable(posenc_tour tour.cpp)
target_link_libraries(posenc_tour PRIVATE posenc::posenc posenc_warnings)
if(NOT MSVC)
  target_compile_options(posenc_tour PRIVATE $<$<CONFIG:>:-O1>)
endif()
