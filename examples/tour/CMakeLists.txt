add_executable(posenc_tour tour.cpp)
target_link_libraries(posenc_tour PRIVATE posenc::posenc posenc_warnings)
