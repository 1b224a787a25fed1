/// \file
/// The release of posenc, as macros that the preprocessor can test. CMake, the Conan recipe and the
/// reference read it from here.
#pragma once

/// The first number of the version, which is major.minor.patch.
#define POSENC_VERSION_MAJOR 0
/// The second number of the version. A release that breaks a program raises this or the first.
#define POSENC_VERSION_MINOR 3
/// The third number of the version.
#define POSENC_VERSION_PATCH 0
