"""A synthetic news site, whose articles live for hours, and features for it by hand.

An article's appeal depends on a hidden quality, fades within hours, and rises with the reader's
taste for its section. The page is a random draw from the articles of the last day, in no order.
"""

import numpy as np
import pandas as pd

PAGE = 12
DAYS = 7
STEP = 900  # The seconds from one refresh to the next.
FIRST_SECOND = 1_772_323_200
_DAY = 86_400
_ARTICLES_A_DAY = 120
_SECTIONS = 10
_HALF_LIVES = (3600, 6 * 3600, 3 * _DAY)


def news_log(pages: int, seed: int) -> pd.DataFrame:
    """Returns a row for each article shown, in the order of time. Each page has one click."""
    random = np.random.default_rng(seed)
    published = np.sort(random.integers(-_DAY, DAYS * _DAY, _ARTICLES_A_DAY * (DAYS + 1)))
    sections = random.integers(_SECTIONS, size=len(published))
    quality = random.normal(0, 0.8, len(published))
    lives = 3600 * np.exp(random.normal(1.2, 0.6, len(published)))
    tastes = random.normal(0, 0.7, (pages // 15, _SECTIONS))

    seconds = np.sort(random.integers(DAYS * _DAY, size=pages))
    readers = (len(tastes) * random.random(pages) ** 1.5).astype(int)
    newest = published.searchsorted(seconds) - 1
    back = np.argsort(random.random((pages, _ARTICLES_A_DAY // 2)), axis=1)[:, :PAGE]
    articles = newest[:, None] - back
    ages = seconds[:, None] - published[articles]
    appeal = quality[articles] - np.log1p(ages / lives[articles])
    appeal += tastes[readers[:, None], sections[articles]]
    chosen = (appeal + random.gumbel(size=appeal.shape)).argmax(axis=1)
    of_page = {"qid": np.arange(pages), "time": FIRST_SECOND + seconds, "user_id": readers}
    return pd.DataFrame({name: cells.repeat(PAGE) for name, cells in of_page.items()}).assign(
        item_id=articles.ravel(),
        section=[f"section{number}" for number in sections[articles].ravel()],
        label=(np.arange(PAGE) == chosen[:, None]).ravel().astype(int),
    )


def splits_of(table: pd.DataFrame) -> dict[str, pd.Series]:
    days = (table.time - FIRST_SECOND) // _DAY
    return {"train": days < DAYS - 2, "eval": days == DAYS - 2, "test": days == DAYS - 1}


def features_by_hand(table: pd.DataFrame) -> pd.DataFrame:
    """An article's decayed counts and age as of the last refresh, and the reader's sections."""
    table = table.assign(step=(table.time - FIRST_SECOND) // STEP, views=1)
    features = pd.DataFrame(index=table.index)
    for half_life in _HALF_LIVES:
        growth = 2.0 ** (table.step * STEP / half_life)
        grown = table[["views", "label"]].mul(growth, axis=0)
        totals = grown.groupby([table.item_id, table.step]).sum().groupby("item_id").cumsum()
        before = totals.groupby("item_id").shift(fill_value=0)
        past = table[["item_id", "step"]].join(before, on=["item_id", "step"])
        views, clicks = past.views / growth, past.label / growth
        features[f"views_{half_life}"] = views
        features[f"clicks_{half_life}"] = clicks
        features[f"rate_{half_life}"] = (clicks + 1) / (views + PAGE)
    features["age"] = table.time - table.groupby("item_id").time.transform("min")

    pages = table.query("label > 0").set_index("qid")
    clicked = pd.get_dummies(pages.section, dtype=int)
    earlier = (clicked.groupby(pages.user_id).cumsum() - clicked).loc[table.qid]
    in_section = earlier.to_numpy()[
        np.arange(len(table)), clicked.columns.get_indexer(table.section)
    ]
    features["clicks_of_reader"] = earlier.sum(axis=1).to_numpy()
    features["share_of_section"] = in_section / features.clicks_of_reader.clip(lower=1)
    return features
