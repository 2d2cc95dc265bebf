"""Features that a pretrained text model computes."""

import functools
import importlib.util
import itertools
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rankview import _progress, storage
from rankview.column_options import ColumnOptions
from rankview.errors import DataError, UsageError
from rankview.features import Feature, FeatureConfig, unused_name
from rankview.records import Column
from rankview.tables.text_models._cache import cached

_ROWS = 2**15  # At a time, which bounds the memory of their vectors.


def require_text_extra() -> None:
    if importlib.util.find_spec("sentence_transformers") is None:
        raise UsageError(
            'A text model needs sentence-transformers. Install Rankview with its extra "text".'
        )


def text_model_features(
    options: ColumnOptions, context: list[Feature], examples: list[Feature]
) -> list[Feature]:
    """A feature is named after its model, so that a served model is never fed by another."""
    texts = [
        [f.name for f in place if (f.role, f.dtype) == ("text", "string")]
        for place in (context, examples)
    ]
    features = []
    for kind in ("encoder", "cross_encoder"):
        if model := getattr(options, kind):
            if not all(texts):
                raise DataError(
                    "A text model needs a text of the query and one of the document. Name "
                    "those columns with --text, or join them with --queries and --documents."
                )
            model = os.path.abspath(model) if os.path.isdir(model) else model
            name = unused_name(
                f"{kind}:{os.path.basename(model)}", (f.name for f in (*context, *examples))
            )
            features.append(
                Feature(
                    name, "float32", length=1, made_from=[*texts[0], *texts[1]], **{kind: model}
                )
            )
    return features


class TextModels:
    """Computes the features of a config that have a recipe. A model is loaded when it is needed."""

    def __init__(self, config: FeatureConfig, is_cached: bool = True) -> None:
        self._recipes = {f: config.texts_of(f) for f in config.examples if f.text_model}
        self._is_cached = is_cached

    def __call__(
        self, columns: Mapping[str, Column], document_splits: np.ndarray
    ) -> dict[str, Column]:
        results, owners = (
            {},
            np.repeat(np.arange(len(document_splits) - 1), np.diff(document_splits)),
        )
        for feature, places in self._recipes.items():
            queries, documents = (_texts([columns[f.name] for f in place]) for place in places)
            pairs = list(zip(map(queries.__getitem__, owners), documents))
            parts = [
                self._scores(feature, pairs[at : at + _ROWS]) for at in range(0, len(pairs), _ROWS)
            ]
            results[feature.name] = Column(np.concatenate([np.zeros(0, np.float32), *parts]))
        return results

    def _scores(self, feature: Feature, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        if feature.cross_encoder:
            return self._outputs(feature.cross_encoder, "predict", pairs)[:, 0]
        queries, documents = (
            self._outputs(str(feature.encoder), method, texts)
            for method, texts in zip(("encode_query", "encode_document"), zip(*pairs))
        )
        return np.einsum("ij,ij->i", queries, documents)

    def _outputs(self, name: str, method: str, inputs: Sequence[Any]) -> np.ndarray:
        numbers = {one: at for at, one in enumerate(dict.fromkeys(inputs))}
        compute = functools.partial(_compute, name, method)
        if self._is_cached:
            files = storage.files_under(name) if os.path.isdir(name) else []
            versions = [storage.version(os.path.join(name, file)) for file in files]
            outputs = cached(
                repr((name, method, versions)), list(numbers), compute, os.path.basename(name)
            )
        else:
            outputs = compute(list(numbers)).astype(np.float32)
        return outputs[list(map(numbers.__getitem__, inputs))]


def _texts(columns: list[Column]) -> list[str]:
    """For each row, its values in these columns as one text."""
    cells = [
        [values[start:end] for start, end in itertools.pairwise(column.splits().tolist())]
        for column, values in ((column, column.flat().tolist()) for column in columns)
    ]
    return [b" ".join(itertools.chain(*row)).decode(errors="replace") for row in zip(*cells)]


def _compute(name: str, method: str, inputs: list[Any]) -> np.ndarray:
    model = _load(name, method == "predict")
    if method != "predict":
        is_cosine = model.similarity_fn_name != "dot"
        return getattr(model, method)(
            inputs, normalize_embeddings=is_cosine, show_progress_bar=False
        )
    # Without the sigmoid, which would round the best documents to one score.
    scores = model.predict(inputs, activation_fn=_logits, show_progress_bar=False)
    return scores.reshape(len(inputs), 1)


def _logits(scores: Any) -> Any:
    return scores


@functools.lru_cache(4)
def _load(name: str, is_cross_encoder: bool) -> Any:
    """The library takes a GPU if there is one."""
    require_text_extra()
    try:
        with _progress.noise_to(os.devnull):
            import sentence_transformers as library

            model = (library.CrossEncoder if is_cross_encoder else library.SentenceTransformer)(
                name
            )
    except Exception as error:
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
        raise DataError(
            f"The text model {name!r} does not load ({cause}). Check its name or folder."
        ) from None
    stored = getattr(getattr(model, "config", None), "architectures", None) or [""]
    if is_cross_encoder and (model.num_labels != 1 or stored[0].endswith("Model")):
        raise UsageError(
            f"{name!r} is not a cross-encoder with one score. If it embeds texts, pass it to "
            "--encoder."
        )
    return model
