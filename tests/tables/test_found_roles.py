"""The columns that become no input unasked, and the tables that must be asked about."""

import numpy as np
import pandas as pd
import pytest

import rankview
from rankview import DataError, FeatureConfig, UsageError
from rankview.features import looks_like_person
from tests.support.lists import lists_in

RNG = np.random.default_rng(0)
QID = np.arange(40).repeat(5)
PLACES = np.concatenate([RNG.permutation(5) + 1 for _ in range(40)])
CLICKS = (RNG.random(200) < 0.3).astype(int)
LOG = pd.DataFrame({"qid": QID, "x": RNG.normal(size=200), "clicked": CLICKS})
JUDGED = LOG.rename(columns={"clicked": "label"})
SHUFFLED = RNG.permutation(40)[QID]
SECONDS = 1_772_323_200 + 20_000 * SHUFFLED
DATES = pd.to_datetime(SECONDS, unit="s")


@pytest.fixture(params=["table", "records"])
def role_of(request, tmp_path):
    """Returns the role that a column gets, in a table or in records without a config."""

    def role(table, name, **options):
        if request.param == "table":
            config = rankview.convert(table, tmp_path / "lists", **options).config
        else:
            rankview.convert(table, tmp_path / "lists", trust=name)
            (shard,) = (tmp_path / "lists").glob("*.tfrecord")
            path = shard.rename(tmp_path / "data.tfrecord")
            rankview.inspect(path, write_features=tmp_path / "features.yaml", **options)
            config = FeatureConfig.load(tmp_path / "features.yaml")
        return next(feature.role for feature, _ in config.placed() if feature.name == name)

    return role


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("time", DATES.astype(str), "time"),
        ("Event Time", DATES, "time"),
        ("ts", SECONDS * 1000, "time"),
        ("timestamp", SECONDS + PLACES, "time"),
        ("date", DATES.strftime("%Y%m%d").astype(int), "time"),
        ("ds", DATES.strftime("%Y%m%d").astype(int), "time"),
        ("timestamp", pd.Series(DATES).where(QID % 5 > 0), "time"),
        ("date", 46_082 + SHUFFLED // 4, "time"),
        ("day", QID // 8, "time"),
        ("day", SHUFFLED % 7, "numeric"),
        ("checkin_date", DATES, "numeric"),
        ("date", DATES + pd.to_timedelta(PLACES, "D"), "numeric"),
        ("position", PLACES, "position"),
        ("rank", PLACES * 2 + 10, "position"),
        ("rank", PLACES * 977, "numeric"),
        ("result_index", PLACES + 5 * (QID % 3), "position"),
        ("n", PLACES - 1, "position"),
        ("price_rank", PLACES, "numeric"),
        ("user_id", SHUFFLED, "key"),
        ("contact", [f"person{number}@example.com" for number in SHUFFLED], "key"),
        ("origin", [f"192.0.2.{number}" for number in SHUFFLED], "key"),
        ("origin", [f"192.0.2.{number}:443, 10.0.0.1" for number in SHUFFLED], "key"),
        ("contact", [f"+1-415-555-01{number:02}" for number in SHUFFLED], "key"),
        ("customer", [f"c{number}" for number in SHUFFLED], "key"),
        ("customer", np.where(SHUFFLED % 2, "new", "returning"), "categorical"),
        ("app_version", [f"4.2.0.{number}" for number in SHUFFLED], "categorical"),
    ],
)
def test_role_in_a_click_log(role_of, name, values, role):
    assert role_of(LOG.assign(**{name: values}), name) == role


@pytest.mark.parametrize(("name", "role"), [("rank", "numeric"), ("position", "position")])
def test_rank_beside_labels_that_may_be_judgments_stays_an_input(role_of, name, role):
    assert role_of(JUDGED.assign(**{name: PLACES}), name) == role


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("time", DATES, "numeric"),
        ("position", PLACES, "numeric"),
        ("user_id", SHUFFLED, "categorical"),
    ],
)
def test_trusted_column_is_an_input(role_of, name, values, role):
    assert role_of(LOG.assign(**{name: values}), name, trust=name) == role


def test_trust_changes_a_config_and_is_kept_in_it(tmp_path):
    table = LOG.assign(user_id=SHUFFLED, position=PLACES)
    inferred = rankview.convert(table, tmp_path / "a").config
    rankview.convert(table, tmp_path / "b", features=inferred, trust=["user_id", "position"])
    config = FeatureConfig.load(tmp_path / "b/features.yaml")
    assert [feature.name for feature, _ in config.inputs().placed() if feature.trusted] == [
        "user_id",
        "position",
    ]
    assert rankview.verify(tmp_path / "b")["ok"]
    with pytest.raises(UsageError, match="two roles"):
        rankview.convert(table, tmp_path / "c", trust="x", ignore="x")


def test_position_that_a_config_has_as_an_input_is_an_error(tmp_path):
    LOG.assign(position=PLACES).to_csv(tmp_path / "log.csv", index=False)
    inputs = [rankview.Feature(name, "float32", length=1) for name in ("x", "position")]
    config = FeatureConfig([], inputs, rankview.Feature("clicked", "int64"))
    error, *_ = rankview.verify(tmp_path / "log.csv", config)["findings"]
    assert (error["severity"], error["code"]) == ("error", "logged_rank")


@pytest.mark.parametrize(
    ("name", "is_personal"),
    [
        *((name, True) for name in ("userId", "uid", "client_id", "user_pseudo_id", "Session ID")),
        *((name, True) for name in ("fullVisitorId", "context.user.id", "ip_address", "username")),
        *((name, True) for name in ("viewer_id", "id_user", "email_sha256", "x_forwarded_for")),
        *((name, False) for name in ("user_country_id", "is_new_user", "device", "seller_id")),
        *((name, False) for name in ("zip", "user_age", "email_domain", "session_length")),
    ],
)
def test_names_of_peoples_ids(name, is_personal):
    assert looks_like_person(name) == is_personal


@pytest.mark.parametrize(
    "names", [("rating", "click"), ("label", "clicked"), ("relevance", "grade")]
)
def test_two_columns_that_could_be_the_label_are_asked_about(tmp_path, names):
    table = LOG.drop(columns="clicked").assign(**dict.fromkeys(names, CLICKS))
    with pytest.raises(DataError, match=f"each of '{names[0]}', '{names[1]}' could be the label"):
        rankview.convert(table, tmp_path / "lists")
    assert rankview.convert(table, tmp_path / "lists", label=names[1]).config.label.name == names[1]


def test_stars_beside_a_label_are_a_feature(tmp_path):
    assert (
        rankview.convert(LOG.assign(rating=PLACES % 3), tmp_path / "lists").config.label.name
        == "clicked"
    )


@pytest.fixture
def list_count(tmp_path):
    def count(first, second, names=("a.csv", "b.csv"), **options):
        for name, table in zip(names, (first, second)):
            table.to_csv(tmp_path / name, index=False)
        rankview.convert(
            [tmp_path / name for name in names], tmp_path / "lists", overwrite=True, **options
        )
        return len(lists_in(tmp_path / "lists"))

    return count


def test_ids_that_may_start_again_in_each_file_are_asked_about(list_count):
    with pytest.raises(DataError, match="share 40 query ids"):
        list_count(LOG, LOG)
    assert list_count(LOG, LOG, shared_ids="join") == 40
    assert list_count(LOG, LOG, shared_ids="separate") == 80


def test_files_that_plainly_share_their_queries_are_joined(list_count):
    assert list_count(LOG[:102], LOG[102:]) == 40
    assert list_count(LOG[::2], LOG[1::2], names=("part-00000.csv", "part-00001.csv")) == 40
    with_words = LOG.assign(query=[f"words {number}" for number in QID])
    assert list_count(with_words[::2], with_words[1::2]) == 40
    with pytest.raises(DataError, match="share 40 query ids"):
        list_count(with_words, with_words.assign(query=with_words["query"] + " more"))


def test_rank_beside_dated_judgments_stays_an_input(role_of):
    table = LOG.drop(columns="clicked").assign(relevance=PLACES % 3, date=DATES, rank=PLACES)
    assert role_of(table, "rank") == "numeric"
