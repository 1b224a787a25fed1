# Install rules. Every recorded path is relative, so an installed tree can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(posenc_cmake_dir "${CMAKE_INSTALL_DATADIR}/cmake/posenc")

install(DIRECTORY include/posenc TYPE INCLUDE FILES_MATCHING REGEX "\\.(h|hpp|inl|cpp)$")
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATADIR}/licenses/posenc")

install(TARGETS posenc posenc_hf_config EXPORT posencTargets
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT posencTargets NAMESPACE posenc:: DESTINATION "${posenc_cmake_dir}")
# A new minor version may need an upgrade step, so a project gets one only by asking for it.
write_basic_package_version_file(posencConfigVersion.cmake VERSION ${posenc_VERSION}
                                 COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES cmake/posencConfig.cmake cmake/posencDependencies.cmake cmake/posencLibraries.cmake
              "${PROJECT_BINARY_DIR}/posencConfigVersion.cmake"
        DESTINATION "${posenc_cmake_dir}")

file(RELATIVE_PATH posenc_pkgconfig_to_headers
     "${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/posenc.pc.in posenc.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/posenc.pc" DESTINATION "${CMAKE_INSTALL_DATADIR}/pkgconfig")
