# Conan writes its own posencConfig.cmake, which reads posencC.cmake and then this to add posenc::c.
if(NOT TARGET posenc::c)
  # A C project needs a C++ compiler for that one library.
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    enable_language(CXX)
  endif()
  get_filename_component(posenc_include_dir "${CMAKE_CURRENT_LIST_DIR}/../include" ABSOLUTE)
  posenc_add_c_library("${posenc_include_dir}")
  # Conan's posenc::posenc does not ask for a language standard.
  target_compile_features(posenc_c PRIVATE cxx_std_20)
endif()
