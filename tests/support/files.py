"""What a folder holds."""

import io
import zipfile
from pathlib import Path


def everything_in(folder):
    """The bytes of all files, with those of the archives unpacked."""
    contents = [path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()]
    for content in [content for content in contents if content.startswith(b"PK")]:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            contents += [archive.read(name) for name in archive.namelist()]
    return b"".join(contents)
