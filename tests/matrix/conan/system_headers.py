"""Stands in for ConanCenter's eigen and nlohmann_json, so that the check needs no remote."""

import os

from conan import ConanFile


class SystemHeaders(ConanFile):
    package_type = "header-library"

    def package_info(self) -> None:
        self.cpp_info.bindirs = []
        self.cpp_info.libdirs = []
        # nlohmann/json is on the compiler's own search path.
        self.cpp_info.includedirs = [os.environ["EIGEN_INCLUDE"]] if self.name == "eigen" else []
