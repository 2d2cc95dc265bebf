"""Writes a model in one of the formats, with the files that all of them have."""

import re

from rankview.errors import UsageError
from rankview.exports._formats import require_writer
from rankview.exports._written import Target, Written, as_json
from rankview.exports.trees._lightgbm import lightgbm_export
from rankview.exports.trees._solr import solr_export
from rankview.exports.trees._xgboost import xgboost_export
from rankview.model import FittedModel

INPUTS_FILE = "inputs.json"
_CHECK_FILE = "check.json"


def export_of(model: FittedModel, format: str, target: Target) -> Written:
    """Returns the export with all its files, or refuses a model that the format cannot hold."""
    require_writer(format)
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", target.name):
        raise UsageError(f"{target.name!r} cannot name a model. Use letters, digits, - and _.")
    if format == "onnx":
        from rankview.exports.onnx._model import onnx_export  # ONNX is an extra.

        written = onnx_export(model, target)
    else:
        writers = {"solr": solr_export, "xgboost": xgboost_export, "lightgbm": lightgbm_export}
        written = writers[format](model, target)
    common = {
        INPUTS_FILE: as_json(written.inputs),
        _CHECK_FILE: as_json({"documents": written.documents, "scores": written.scores}),
    }
    return written._replace(files=written.files | common)
