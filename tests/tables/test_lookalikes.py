"""Files that could pass for something else, and those that unpack to too much."""

import io
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from rankview import DataError, UsageError
from tests.support.lists import column

RUN = "1 Q0 a 1 2.0 mine\n1 Q0 b 2 1.0 mine\n"
STRAY_QUOTES = '1\t"Big Sky tent\t1\n1\tkettle\t0\n1\tpole of 12"\t0\n'


@pytest.mark.parametrize("rows_above", [0, 300])
@pytest.mark.parametrize(
    "rows",
    [
        [['"Big Sky tent', "x"], ["kettle", "y"], ['pole of 12"', "z"]],
        [['"Heroes" is a song', "x"], ["kettle", "y"]],
        [['"Big', 'pole of 12"'], ["kettle", "y"]],
    ],
)
def test_stray_quotes_in_a_tsv_are_text(convert, rows_above, rows):
    above = "0\tmug\tw\n" * rows_above
    text = "qid\ttitle\tnote\n" + above + "".join(f"1\t{title}\t{note}\n" for title, note in rows)
    last_list = convert(text, "a.tsv")[-1]
    assert [[*row["title"], *row["note"]] for row in last_list["examples"]] == rows


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
def test_stray_quotes_in_a_file_that_quotes_its_cells_are_refused_with_their_lines(
    convert, separator
):
    head = "qid\ttitle\tlabel\n" + '1\t"mug"\t0\n' * 300 + '1\t3" nail\t0\n'
    with pytest.raises(DataError, match="line 303: a cell opens with a quote.* up to line 305"):
        convert((head + STRAY_QUOTES).replace("\t", separator))
    with pytest.raises(DataError, match="line 303: a quoted cell is not closed where it should be"):
        convert(head + '1\t"Heroes" is a song\t0\n')


def test_quotes_in_a_title_above_the_header_say_nothing_of_the_cells(convert):
    lists = convert('"Spring" export\nqid\ttitle\n1\t"red tent"\n1\t"mug"\n', "a.tsv")
    assert column(lists, "title") == [["red tent"], ["mug"]]


def test_a_quoted_cell_may_still_hold_line_breaks_and_separators(convert):
    lists = convert('qid\ttitle\tlabel\n1\t"two\nlines"\t1\n', "a.tsv")
    assert column(lists, "title") == [["two\nlines"]]
    lists = convert('qid,title,label\n1,"red, tall\nblue, short",1\n')
    assert column(lists, "title") == [["red, tall\nblue, short"]]


def test_docno_is_the_id_where_docid_stands_beside_it(convert, tmp_path):
    (tmp_path / "qrels").write_text("q 0 2 1\n")
    table = "qid,docid,docno,score\nq,1,2,0.9\nq,2,1,0.1\n"
    judgments = tmp_path / "qrels"
    assert column(convert(table, judgments=judgments), "label") == [[1], [0]]
    assert column(convert(table, judgments=judgments, doc_id="docid"), "label") == [[0], [1]]


def test_triples_of_ids_are_not_judgments(convert, tmp_path):
    (tmp_path / "queries.tsv").write_text("1\tred tent\n")
    options = {"name": "train.tsv", "queries": tmp_path / "queries.tsv"}
    with pytest.raises(DataError, match="third field looks like the id of a document"):
        convert("1\t11\t12\n1\t13\t140\n", **options)
    assert column(convert("1\t11\t12\n1\t13\t0\n", **options), "label") == [[12], [0]]


@pytest.mark.parametrize("first", [0, 1])
def test_columns_name_the_features_of_libsvm(convert, first):
    text = f"1 qid:7 {first}:0.5 {first + 1}:2\n0 qid:7 {first + 1}:2\n"
    lists = convert(text, "a.txt", columns=["label", "qid", "bm25", "recency"])
    assert lists[0]["examples"] == [
        {"bm25": [0.5], "recency": [2], "label": [1]},
        {"bm25": [0], "recency": [2], "label": [0]},
    ]
    with pytest.raises(DataError, match=f"line 1: .* no name for the feature {first + 1}"):
        convert(text, "a.txt", columns=["label", "qid", "bm25"])


def test_named_features_keep_their_numbers_in_a_file_without_a_feature_0(convert):
    names = ["grade", "search", "promoted", "bm25"]
    without_feature_0 = "0 qid:8 1:0.5\n0 qid:8 1:0.25\n"
    with pytest.raises(DataError, match="could count from 0 or from 1"):
        convert(without_feature_0, columns=names, query="search")

    convert("1 qid:7 0:1 1:0.5\n0 qid:7 1:2\n", columns=names, query="search")
    expected = {"promoted": [0], "bm25": [0.5], "grade": [0]}
    for columns in (names, ()):
        (only,) = convert(without_feature_0, columns=columns, features=convert.config)
        assert only["examples"][0] == expected
    with pytest.raises(DataError, match="otherwise than the config does"):
        convert(
            without_feature_0, columns=[*names[:2], "bm25", "promoted"], features=convert.config
        )


@pytest.mark.parametrize("run", ["1\t7\t1\n1\t8\t2\n", "1\t7\t1\t0.9\n1\t8\t2\t0.1\n"])
def test_the_ranks_of_a_short_run_are_not_labels(convert, tmp_path, run):
    (tmp_path / "queries.tsv").write_text("1\tred tent\n")
    lists = convert(run, queries=tmp_path / "queries.tsv")
    assert convert.config.label is None
    assert column(lists, "doc_id") == [["7"], ["8"]]
    assert column(lists, "run_rank") == [[1], [2]]


def test_an_option_for_another_format_says_so(convert, caplog):
    convert('{"qid": 1, "a": 2}', "a.jsonl", columns=["x"], delimiter=";", sheet="One")
    for option in ("`columns=`", "`delimiter=`", "`sheet=`"):
        assert f"{option} has no effect" in caplog.text
    with pytest.raises(UsageError, match="`document_columns=` is about `documents=`"):
        convert(RUN, document_columns=["doc_id"])


def test_topics_and_a_side_table_without_a_header_are_joined(convert, tmp_path):
    (tmp_path / "topics").write_text(
        "<top>\n<num> Number: 001\n<title> Topic: red\n tent\n\n<desc> Description:\nAny.\n</top>"
        "<top><num>2</num><title>kettle</title></top>"
    )
    (tmp_path / "docs.tsv").write_text("a\tRed tent\tFor two\nb\tBig mug\tFor one\n")
    sides = {"queries": tmp_path / "topics", "documents": tmp_path / "docs.tsv"}
    with pytest.raises(DataError, match="document_columns="):
        convert(RUN, **sides)
    (only,) = convert(RUN, document_columns=["id", "title", "body"], **sides)
    assert only["context"]["query"] == ["red tent"]
    assert column([only], "body") == [["For two"], ["For one"]]


def test_spaces_may_line_columns_up_or_stand_around_an_empty_cell(convert):
    aligned = convert('  qid  title   price \r\n    1  "a  b"      2\r\n', delimiter=" ")
    assert aligned[0]["examples"] == [{"title": ["a  b"], "price": [2]}]
    assert column(convert("qid a b\n1  2\n1 3 4\n", delimiter=" "), "b") == [[2], [4]]


def workbook_with_one_shared_string(length, rows):
    """openpyxl writes a string into each cell, so the shared one is put in by hand."""
    book = openpyxl.Workbook()
    book.active.append(["qid", "title"])
    plain = io.BytesIO()
    book.save(plain)
    row = '<row><c><v>1</v></c><c t="s"><v>0</v></c></row>'
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    additions = {
        "</sheetData>": row * rows,
        "</Types>": f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/>',
    }
    namespace = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    strings = f'<sst xmlns="{namespace}"><si><t>{"x" * length}</t></si></sst>'

    file = io.BytesIO()
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as copy:
        copy.writestr("xl/sharedStrings.xml", strings)
        for name in source.namelist():
            text = source.read(name).decode()
            for end, addition in additions.items():
                text = text.replace(end, addition + end)
            copy.writestr(name, text)
    return file.getvalue()


def parquet_with_one_string(length, rows):
    titles = pa.DictionaryArray.from_arrays(pa.array([0] * rows, pa.int32()), ["x" * length])
    file = io.BytesIO()
    table = pa.table({"qid": [1] * rows, "title": titles})
    pyarrow.parquet.write_table(table, file, write_statistics=False)
    return file.getvalue().replace(b"ARROW:schema", b"OTHER:schema")  # As other writers have none.


def zipped_blank_lines(count):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", b"qid,a\n1,2\n" + b"\n" * count)
    return file.getvalue()


@pytest.mark.parametrize(
    "name, make",
    [
        ("a.xlsx", lambda: workbook_with_one_shared_string(32_000, 2500)),
        ("a.parquet", lambda: parquet_with_one_string(100_000, 20_000)),
        ("a.csv.zip", lambda: zipped_blank_lines(2**27)),
        ("a.csv.zst", lambda: pa.compress(b"\n" * 2**27 + b"qid,a\n1,2\n", "zstd", asbytes=True)),
    ],
)
def test_a_small_file_that_unpacks_to_too_much_is_refused(convert, name, make):
    with pytest.raises(DataError, match=r"unpacks to over [\d,]+ times its size"):
        convert(make(), name)


def test_rows_under_many_blank_lines_are_not_passed_over(convert):
    with pytest.raises(DataError, match="first 200 lines are blank"):
        convert("\n" * 300 + "qid,a\n1,2\n")


@pytest.mark.parametrize("make", [parquet_with_one_string, workbook_with_one_shared_string])
def test_ordinary_repetition_passes(convert, make):
    (only,) = convert(make(50, 300), "table")
    assert only["context"]["title"] == ["x" * 50]
    assert len(only["examples"]) == 300


@pytest.mark.parametrize("command", ["cat", "inspect", "verify"])
@pytest.mark.parametrize("key", ["qid", "other"])
def test_control_characters_do_not_reach_the_terminal(cli, tmp_path, command, key):
    (tmp_path / "a.csv").write_text(f"{key},a\x1b[2J,b\x9b,\x07c\n1,2,3,\n1,2,4,\n")
    result = cli(command, tmp_path / "a.csv")
    shown = result.stdout + result.stderr
    assert "\\u00" in shown or "\\x1b" in shown
    assert not set(shown) & {"\x1b", "\x9b", "\x07"}
