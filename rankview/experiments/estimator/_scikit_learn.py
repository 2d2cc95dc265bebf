"""What scikit-learn asks of an estimator, without loading it before it does."""

import functools
import importlib.util
import inspect
import sys
import traceback
from typing import Any

from typing_extensions import Self

from rankview.errors import UsageError

# Every method takes these unless it is told not to, since a ranker can do nothing without lists.
_METADATA = {
    "fit": {"qid": True, "sample_weight": True},
    "predict": {"qid": True},
    "score": {"qid": True, "sample_weight": True},
}


class Routing:
    """The methods by which a search or a pipeline learns which arrays to pass on."""

    _aliases: dict[str, dict[str, Any]] = _METADATA  # Plain data, for the sake of pickles.

    def get_metadata_routing(self) -> Any:
        """Tells scikit-learn to pass `qid` and `sample_weight` on."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for method, aliases in self._aliases.items():
            for name, alias in aliases.items():
                getattr(request, method).add_request(param=name, alias=alias)
        return request

    @property
    def _metadata_request(self) -> Any:
        """`clone` copies this, and a search's default scorer reads it."""
        return self.get_metadata_routing()

    @_metadata_request.setter
    def _metadata_request(self, request: Any) -> None:
        self._aliases = {method: dict(getattr(request, method).requests) for method in _METADATA}

    def set_fit_request(self, **aliases: bool | str | None) -> Self:
        """Refuses or renames `qid` or `sample_weight`, as in scikit-learn's metadata routing."""
        return self._request("fit", aliases)

    def set_predict_request(self, **aliases: bool | str | None) -> Self:
        """Does the same for `predict`, which takes `qid`."""
        return self._request("predict", aliases)

    def set_score_request(self, **aliases: bool | str | None) -> Self:
        """Does the same for `score`."""
        return self._request("score", aliases)

    def _request(self, method: str, aliases: dict[str, Any]) -> Self:
        if others := sorted(aliases.keys() - _METADATA[method].keys()):
            known = " and ".join(_METADATA[method])
            raise UsageError(f"Only {known} can be passed on to {method}, and not {others[0]!r}.")
        self._aliases = self._aliases | {method: self._aliases[method] | aliases}
        return self


def require_lists_for_scoring() -> None:
    """Stops a search that gives `qid` to `fit` alone.

    An error in `score` would not: the search gives that candidate NaN, and in the end picks one.
    """
    if "sklearn" not in sys.modules:
        return
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code.co_name == "_fit_and_score":
            scorer = frame.f_locals.get("scorer")
            is_stock = type(scorer).__module__.startswith("sklearn.")
            if is_stock and not sys.modules["sklearn"].get_config().get("enable_metadata_routing"):
                raise UsageError(
                    "scikit-learn would not pass qid on to score. Call "
                    "sklearn.set_config(enable_metadata_routing=True) first, or put qid in X."
                )


@functools.cache
def not_fitted_error() -> type[Exception]:
    """As scikit-learn's own, it is a ValueError and an AttributeError."""
    base: type = AttributeError
    if importlib.util.find_spec("sklearn"):
        from sklearn.exceptions import NotFittedError as base  # type: ignore[no-redef]
    return type("NotFittedError", (UsageError, base), {"__reduce__": _as_usage_error})


def _as_usage_error(error: Exception) -> tuple[Any, ...]:
    return UsageError, error.args
