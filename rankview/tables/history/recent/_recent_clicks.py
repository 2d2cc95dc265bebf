"""What `--recent` knows at the end of a log."""

import dataclasses
import functools
from collections.abc import Mapping

import numpy as np

from rankview.features import Recent
from rankview.tables.history._lists import ShownLists
from rankview.tables.history.recent._attributes import Attribute
from rankview.tables.history.recent._clicks import Clicks
from rankview.tables.history.recent._co_clicks import CoClicks, PairedClicks, Sums, short_ids
from rankview.tables.history.recent._measures import (
    Measures,
    hours_ago,
    measures_in_windows,
    similarities,
    users_of,
    with_brought,
    with_past_ids,
)


@dataclasses.dataclass(frozen=True, eq=False)
class RecentClicks:
    """The users' last clicks, the co-clicks, and the documents' categories.

    Attributes:
      co_clicks: Of the clicks before the time `paired_before`.
      unpaired: Those of the last step and after. A later log may have lists from before them.
      refreshed: The end of the last step, in seconds.
    """

    clicks: Clicks = Clicks()
    co_clicks: CoClicks = CoClicks()
    unpaired: PairedClicks = PairedClicks()
    attributes: Mapping[str, Attribute] = dataclasses.field(default_factory=dict)
    paired_before: float = -np.inf
    refreshed: float = -np.inf

    @functools.cached_property
    def served_co_clicks(self) -> CoClicks:
        return self.co_clicks.plus(self.unpaired.take(self.unpaired.seconds < self.refreshed))

    def for_lookup(self) -> "RecentClicks":
        return dataclasses.replace(self, co_clicks=self.served_co_clicks, unpaired=PairedClicks())

    def look_up(self, recent: Recent, lists: ShownLists) -> Measures:
        users = users_of(lists, recent)
        saved = self.clicks.windows(users, self.clicks.ends(users))
        windows = with_brought(with_past_ids(saved[0], lists, recent), lists, recent)
        refreshed = np.full(lists.count, self.refreshed)
        short = short_ids(windows)
        ids = short_ids(lists.single_hashes(recent.document))
        cosines = self.served_co_clicks.cosines(short, lists.list_of_document, ids)
        return (
            measures_in_windows(lists, recent, windows, self.attributes, refreshed)
            | hours_ago(lists, recent, saved, refreshed)
            | similarities(cosines, short, lists.list_of_document)
        )

    def to_arrays(self, recent: Recent) -> dict[str, np.ndarray]:
        parts = {
            "clicks": {name: getattr(self.clicks, name) for name in Clicks.__dataclass_fields__},
            "pairs": self.co_clicks.pairs._asdict(),
            "totals": self.co_clicks.totals._asdict(),
            "unpaired": self.unpaired._asdict(),
        }
        for number, name in enumerate(recent.attributes):
            parts[f"attribute{number}"] = self.attributes[name]._asdict()
        arrays = {f"{part}/{name}": array for part in parts for name, array in parts[part].items()}
        numbers = [self.co_clicks.click_count, self.paired_before, self.refreshed]
        return arrays | {"numbers": np.array(numbers, float)}

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, np.ndarray], prefix: str, recent: Recent
    ) -> "RecentClicks":
        def read(part: str, names: tuple[str, ...]) -> list[np.ndarray]:
            return [arrays[f"{prefix}{part}/{name}"] for name in names]

        click_count, paired_before, refreshed = arrays[f"{prefix}numbers"].tolist()
        pairs, totals = (Sums(*read(part, Sums._fields)) for part in ("pairs", "totals"))
        attributes = {
            name: Attribute(*read(f"attribute{number}", Attribute._fields))
            for number, name in enumerate(recent.attributes)
        }
        return cls(
            Clicks(*read("clicks", tuple(Clicks.__dataclass_fields__))),
            CoClicks(pairs, totals, int(click_count)),
            PairedClicks(*read("unpaired", PairedClicks._fields)),
            attributes,
            paired_before,
            refreshed,
        )
