"""Builds the C++ modules and declares the two stacks."""

import os
from pathlib import Path

from pybind11.setup_helpers import Pybind11Extension
from setuptools import setup


def extension(package: str, *flags: str) -> Pybind11Extension:
    """Describes a package's `_native` module, whose source is in its `native` folder."""
    folder = Path("rankview", package, "native")
    return Pybind11Extension(
        f"rankview.{package}._native",
        [str(folder / "module.cc")],
        depends=sorted(str(header) for header in folder.glob("*.h")),
        cxx_std=17,
        extra_compile_args=["-O3", *flags],
    )


def requirements(name: str) -> list[str]:
    lines = Path("constraints", name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def marked(name: str, marker: str) -> list[str]:
    """The marker takes the place of any that a line has for the sake of the pinned file."""
    return [f"{line.partition(';')[0]}; {marker}" for line in requirements(name)]


# A marker has no "not", so each condition is spelled out.
LINUX_X86 = 'sys_platform == "linux" and platform_machine == "x86_64"'
FULL = f'python_version == "3.10" and {LINUX_X86}'
CURRENT_WITH_TFX = (
    f'(python_version >= "3.11" and {LINUX_X86})'
    ' or (sys_platform == "darwin" and platform_machine == "arm64")'
)
CURRENT = f'{CURRENT_WITH_TFX} or (sys_platform == "linux" and platform_machine == "aarch64")'

TRAINING = [
    *requirements("counting.in"),
    *marked("full-stack.in", FULL),
    *marked("gcs.in", FULL),  # Its TensorFlow reads gs:// too, and pipelines rely on that.
    *marked("current-stack.in", CURRENT),
    *marked("current-decoders.in", CURRENT_WITH_TFX),
]
# An extra can only add packages, so it takes a variable to leave some out.
IS_SCORING_ONLY = os.environ.get("RANKVIEW_SCORING_ONLY") == "1"

setup(
    install_requires=[
        *requirements("data-tools.in"),
        *(requirements("serve.in") if IS_SCORING_ONLY else TRAINING),
    ],
    # No marker can test for the glibc 2.39 that TFX 1.21 needs, so the user asks for it.
    extras_require={
        "tfx": [*marked("current-tfx.in", CURRENT_WITH_TFX), *requirements("gcs.in")],
        "kfp": marked("current-kfp.in", CURRENT),
        "serve": requirements("serve.in"),
        "tune": requirements("tune.in"),
        "onnx": requirements("onnx.in"),
        "dask": requirements("dask.in"),
        "text": requirements("text.in"),
        "s3": requirements("s3.in"),
        "gcs": requirements("gcs.in"),
    },
    ext_modules=[
        extension("records"),
        # Signals must round as TensorFlow's do, on any processor. The network need not.
        extension("signals", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"),
        # Its loops are vectorized by hand, and the compiler's attempts at the rest are slower.
        extension("model", "-ffp-contract=fast", "-fno-tree-vectorize"),
        extension("serving"),
    ],
)
