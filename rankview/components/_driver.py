"""Tells TFX's cache when the input has changed.

TFX's own driver knows no `**`, does not look into subfolders, and goes by whole seconds.
"""

import glob
import os
import re
import sys
from collections.abc import Iterable
from typing import Any

from google.protobuf import wrappers_pb2
from tfx.components.example_gen import driver, input_processor
from tfx.proto import example_gen_pb2
from tfx.utils import proto_utils

from rankview import storage
from rankview.column_options import ColumnOptions
from rankview.steps import decode_settings, fingerprint, side_table_files
from rankview.storage import matching_files


def files_of(pattern: str) -> list[str]:
    """For a pattern as TFX writes it, in which a backslash escapes a wildcard."""
    plain = re.sub(r"\\(.)", lambda escaped: glob.escape(escaped[1]), pattern)
    if "*" in re.sub(r"\\.", "", pattern):
        return matching_files(plain)
    return [file for named in storage.globbed(plain) for file in matching_files(named)]


class _Processor(input_processor.FileBasedInputProcessor):
    def __init__(self, base: str, splits: Iterable[Any], range_config: Any = None) -> None:
        self._patterns = {part.name: os.path.join(base, part.pattern) for part in splits}
        shallow = [
            example_gen_pb2.Input.Split(
                name=part.name, pattern=re.sub(r"\*\*.*", "*", part.pattern)
            )
            for part in splits
        ]
        super().__init__(base, shallow, range_config)

    def get_input_fingerprint(self, span: int, version: int | None) -> str:
        return fingerprint(
            {
                name: files_of(self.get_pattern_for_span_version(pattern, span, version))
                for name, pattern in self._patterns.items()
            }
        )


def settings_of(properties: dict[str, Any]) -> dict[str, Any]:
    custom, text = example_gen_pb2.CustomConfig(), wrappers_pb2.StringValue()
    proto_utils.json_to_proto(properties["custom_config"], custom).custom_config.Unpack(text)
    return decode_settings(text.value)


class Driver(driver.FileBasedDriver):
    def resolve_exec_properties(self, *arguments: Any, **options: Any) -> dict[str, Any]:
        properties = super().resolve_exec_properties(*arguments, **options)
        if sides := side_table_files(ColumnOptions(**settings_of(properties)["columns"])):
            properties["input_fingerprint"] += fingerprint(sides)
        return properties

    def get_input_processor(
        self, splits: Any, range_config: Any = None, input_base_uri: str = ""
    ) -> Any:
        return _Processor(input_base_uri, splits, range_config)


if __name__ == "__main__":  # On Vertex AI the driver is a program, which takes no other class.
    from tfx.orchestration.kubeflow.v2.file_based_example_gen import driver as program

    input_processor.FileBasedInputProcessor = _Processor
    program.main(program._parse_flags(sys.argv[1:]))
