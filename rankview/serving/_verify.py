"""`verify`, which can also hold the data against a model."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

from typing_extensions import Unpack

from rankview import cluster, storage, tables
from rankview.console import log
from rankview.errors import DataError, first_few
from rankview.features import Expectations, FeatureConfig, with_inputs_of, without_computed
from rankview.options import ColumnKeywords, ColumnOptions, checks_keywords
from rankview.records.checks import Finding

_REMEDY = "That is unlike the model's training data. Mend the data or, if it is right, train again."


@checks_keywords(ColumnKeywords)
def verify(
    paths: storage.Paths,
    config: FeatureConfig | storage.Path | None = None,
    *,
    eval_paths: storage.Paths = (),
    salvage: storage.Path | None = None,
    model: storage.Path | None = None,
    dask: cluster.Dask = None,
    **columns: Unpack[ColumnKeywords],
) -> dict[str, Any]:
    """Checks records or tables, and returns `{"ok", "files", "records", "documents", "findings"}`.

    Args:
      paths: Files, folders or globs.
      config: What the records should hold.
      eval_paths: More files, whose queries should not be among the others.
      salvage: A new folder for copies of the sound records. Adds `"salvage"` to the result.
      model: A run's folder or a version. Warns where the data is unlike what that was trained on.
      dask: A Dask scheduler's address, a client, or a number of local workers to start.
      label, query, doc_id, weight: Feature names, where neither the config nor a usual name tells.
      transposed: SequenceExample feature lists are one Feature with all documents' values.

    Tables also take the other column options of `convert`.
    """
    with cluster.using(dask):
        if model is None:
            return tables.verify(paths, config, eval_paths=eval_paths, salvage=salvage, **columns)
        return _verify_for(model, paths, config, eval_paths, salvage, columns)


def _verify_for(
    model: storage.Path,
    paths: storage.Paths,
    config: FeatureConfig | storage.Path | None,
    eval_paths: storage.Paths,
    salvage: storage.Path | None,
    columns: Mapping[str, Any],
) -> dict[str, Any]:
    # Only now, since checking records alone must start quickly.
    from rankview.serving._versions import config_of, find_model

    version = find_model(model)
    options = ColumnOptions.of(columns)
    lenient = _with_optional_inputs(config_of(version))
    is_read_as_by_model = config is None and not options.given("role")
    if is_read_as_by_model:
        config = without_computed(lenient)
    result = tables.verify(paths, config, eval_paths=eval_paths, salvage=salvage, **columns)

    findings = result["findings"]
    if is_read_as_by_model:  # Requests have no labels, and a feature that is gone is drift.
        findings = [finding for finding in findings if finding["code"] != "absent_feature"]
    if _has_no_error(findings):
        files = storage.as_list(paths) + storage.as_list(eval_paths)
        findings += map(dataclasses.asdict, _drift_findings(files, version, lenient, options))
    return result | {"ok": _has_no_error(findings), "findings": findings}


def _has_no_error(findings: list[dict[str, Any]]) -> bool:
    return not any(finding["severity"] == "error" for finding in findings)


def _with_optional_inputs(trained: FeatureConfig) -> FeatureConfig:
    """Returns the config under which an input that is gone is drift, and not an error."""
    others = dataclasses.replace(
        trained,
        context=[feature for feature in trained.context if not feature.is_input],
        examples=[feature for feature in trained.examples if not feature.is_input],
    )
    return with_inputs_of(trained, others)


def _drift_findings(
    paths: list[str], version: str, config: FeatureConfig, options: ColumnOptions
) -> list[Finding]:
    from rankview.serving._drift import DriftWatch, watched
    from rankview.serving._labelled import labelled_lists
    from rankview.serving._versions import counts_of, open_ranker, profile_of_model

    profile = profile_of_model(version)
    if profile is None:
        log.warning("%s is from before version 0.3, so it has no profile to compare with.", version)
        return []
    place = first_few(paths, 3)
    watch = DriftWatch(profile)
    try:
        columns = options.given("key", "layout", "file", "filter")
        # A feature that is gone is drift, and so is a date in another unit.
        expected = Expectations(frozenset(tables.declared_columns(config)), {})
        with labelled_lists(
            paths, config, expected, counts_of(version, config), **columns
        ) as lists:
            if cluster.current():
                for part in lists.shards.map(functools.partial(watched, None), "Comparing"):
                    watch.absorb(part)
            else:
                watch.absorb(watched(None, lists.read_batches()))
        faults = watch.faults(open_ranker(version) if lists.config.label else None)
    except DataError as error:
        return [Finding("error", "drift", "the model cannot read this data", str(error), place)]
    return [Finding("warning", "drift", fault.clause, _REMEDY, place) for fault in faults]
