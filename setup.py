"""Builds the native parser and declares the two stacks."""

from pathlib import Path

from pybind11.setup_helpers import Pybind11Extension
from setuptools import setup

NATIVE = Path("rankview/records/native")


def requirements(name: str) -> list[str]:
    lines = Path("constraints", name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def marked(names: list[str], marker: str) -> list[str]:
    return [f"{name}; {marker}" for name in names]


LINUX_X86 = 'sys_platform == "linux" and platform_machine == "x86_64"'

setup(
    install_requires=[
        *requirements("data-tools.in"),
        *marked(requirements("full-stack.in"), f'python_version == "3.10" and {LINUX_X86}'),
        *marked(requirements("current-stack.in"), f'python_version >= "3.11" and {LINUX_X86}'),
    ],
    # No marker can test for the glibc 2.39 that TFX 1.21 needs, so the user asks for it.
    extras_require={"tfx": marked(["tfx~=1.21.0"], 'python_version >= "3.11"')},
    ext_modules=[
        Pybind11Extension(
            "rankview.records._native",
            [str(NATIVE / "module.cc")],
            depends=sorted(str(header) for header in NATIVE.glob("*.h")),
            cxx_std=17,
            extra_compile_args=["-O3"],
        )
    ],
)
