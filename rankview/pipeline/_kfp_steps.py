"""Packages that earlier versions compiled name this module, so it must stay."""

from rankview.pipeline.kubeflow._kfp_steps import (
    analyze,
    check,
    evaluate,
    find_data,
    ingest,
    push,
    report,
    train,
)

__all__ = ["analyze", "check", "evaluate", "find_data", "ingest", "push", "report", "train"]
