"""Our artifact types.

Kubeflow v2 imports an artifact's class by its type name, which must be `package.Class`, and allows
it no declared properties.
"""

from tfx import types


class DataView(types.Artifact):
    """A saved decoder."""

    TYPE_NAME = "rankview.DataView"


class Findings(types.Artifact):
    """`findings.json`, in the form that `rankview verify --json` prints."""

    TYPE_NAME = "rankview.Findings"


class Report(types.Artifact):
    """`metrics.json` and `report.html`."""

    TYPE_NAME = "rankview.Report"
