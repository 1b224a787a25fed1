"""Conan 2 recipe. From the top of the repository: conan create cmake -s compiler.cppstd=20"""

import re
from pathlib import Path
from typing import Any, ClassVar

from conan import ConanFile
from conan.tools.build import check_min_cppstd
from conan.tools.files import copy

# They define the libraries that the consumer's own build compiles, so the package holds no binary.
CMAKE_MODULES = ("cmake/posencLibraries.cmake", "cmake/posencConan.cmake")


class Posenc(ConanFile):
    name = "posenc"
    description = "Position encodings for Transformers"
    license = "MIT"
    topics = ("transformer", "rope", "eigen", "header-only")
    package_type = "header-library"
    settings = ("compiler",)
    options: ClassVar[Any] = {"hf_config": [True, False]}
    default_options: ClassVar = {"hf_config": False}
    no_copy_source = True

    @property
    def _repository(self) -> Path:
        return Path(self.recipe_folder).parent

    def set_version(self) -> None:
        header = (self._repository / "include/posenc/version.hpp").read_text()
        self.version = ".".join(re.findall(r"#define POSENC_VERSION_\w+ (\d+)", header))

    def export_sources(self) -> None:
        for pattern in ("include/*", "LICENSE", *CMAKE_MODULES):
            copy(self, pattern, self._repository, self.export_sources_folder)

    def requirements(self) -> None:
        self.requires("eigen/[>=3.4 <6]")
        if self.options.hf_config:
            self.requires("nlohmann_json/[>=3.11 <4]")

    def validate(self) -> None:
        check_min_cppstd(self, 20)

    def package_id(self) -> None:
        self.info.clear()

    def package(self) -> None:
        for pattern in ("include/*", *CMAKE_MODULES):
            copy(self, pattern, self.source_folder, self.package_folder)
        copy(self, "LICENSE", self.source_folder, Path(self.package_folder, "licenses"))

    def package_info(self) -> None:
        # Conan's own target for "every component" must not take the core's name.
        self.cpp_info.set_property("cmake_target_name", "posenc::all")
        self.cpp_info.set_property("cmake_config_version_compat", "SameMinorVersion")
        self.cpp_info.set_property("cmake_build_modules", list(CMAKE_MODULES))
        self._add_component("posenc", requires=["eigen::eigen"])
        if self.options.hf_config:
            self._add_component("hf_config", requires=["posenc", "nlohmann_json::nlohmann_json"])

    def _add_component(self, name: str, requires: list[str]) -> None:
        component = self.cpp_info.components[name]
        component.set_property("cmake_target_name", f"posenc::{name}")
        component.requires = requires
        component.bindirs = []
        component.libdirs = []
