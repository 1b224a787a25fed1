# Configures only if CMake can find ${PACKAGE}. .ci/shell/dependencies.sh asks this before it installs a library.
cmake_minimum_required(VERSION 3.21)
project(posenc_probe LANGUAGES CXX)
find_package(${PACKAGE} REQUIRED)
