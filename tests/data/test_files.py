"""One small table, saved in the ways that people save it."""

import contextlib
import random

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import bayescox as bc
from bayescox.data import delimited

CLEAN = """time,dead,âge,drug,seen
1250,1,61.5,None,2020-01-31
30,0,,aspirine à 1%,2020-02-01
7,1,-0.25,,2020-02-02
45,1,70,None,2020-02-03
"""
EXPECTED = pd.DataFrame(
    {
        "time": [1250, 30, 7, 45],
        "dead": [1, 0, 1, 1],
        "âge": [61.5, np.nan, -0.25, 70],
        "drug": ["None", "aspirine à 1%", None, "None"],
        "seen": ["2020-01-31", "2020-02-01", "2020-02-02", "2020-02-03"],
    }
)
HEADER, *LINES = CLEAN.splitlines(keepends=True)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return bc.read_table(path, **options)

    return read


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": EXPECTED.to_csv(sep=" ", index=False, na_rep="NA"),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": CLEAN.replace("61.5", '"61,5"').replace("-0.25", '"-0,25"'),
    "thousands": CLEAN.replace("1250", '"1,250"'),
    "European thousands": EUROPEAN.replace("1250", "1.250"),
    "spaced thousands": EUROPEAN.replace("1250", "1\u202f250"),
    "minus sign": CLEAN.replace("-0.25", "\u22120.25"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 unmarked": CLEAN.encode("utf-16-be"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,,\n"),
    "title": "Trial 7\nExported 2024-01-01, by Ann\n\n" + CLEAN,
    "padded title": "Trial 7, final;;;;\nYear;2020;;;\n;;;;\n" + EUROPEAN,
    "long preamble": "# a note\n" * 30 + CLEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "NA": CLEAN.replace(",,", ",NA,"),
    "dots": CLEAN.replace(",,", ",.,"),
    "repeated header": "".join([HEADER, *LINES[:2], "\ufeff", HEADER, *LINES[2:]]),
    "repeated page": "".join(["Trial 7\n", HEADER, *LINES[:2], "Trial 7\n", HEADER, *LINES[2:]]),
    "padded cells": CLEAN.replace(",", " , "),
    "all quoted": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after each row": HEADER + "".join(LINES).replace("\n", ",\n"),
}


@pytest.mark.parametrize("variant", SAME)
def test_variants_give_the_clean_table(read, variant):
    assert_frame_equal(read(SAME[variant]), EXPECTED)


@pytest.mark.parametrize("name", bc.datasets.names())
def test_bundled_sets_survive_a_european_spreadsheet(read, name):
    data = bc.datasets.load(name)
    data = data.astype(dict.fromkeys(data.select_dtypes("category"), "str"))
    assert_frame_equal(read(data.to_csv(sep=";", decimal=",", index=False)), data)


def test_row_names_become_a_column(read):
    from_r = HEADER + "".join(f'"{row}",{line}' for row, line in enumerate(LINES))
    for text in (from_r, "," + from_r):
        assert_frame_equal(read(text), EXPECTED.reset_index(names="column 1"))


@pytest.mark.parametrize("footer", ["Total,3,,,\n", "\nSource: the registry\n4 rows,,,,\n"])
def test_totals_and_notes_are_left_out_with_a_warning(read, footer):
    with pytest.warns(bc.BayesCoxWarning, match="as totals or notes"):
        assert_frame_equal(read(CLEAN + footer), EXPECTED)


def test_a_row_of_units_is_left_out_with_a_warning(read):
    with pytest.warns(bc.BayesCoxWarning, match="row 2 of the file, as units"):
        assert_frame_equal(read("".join([HEADER, "days,,years,,\n", *LINES])), EXPECTED)


def test_total_may_be_a_label(read):
    assert len(read("surgery,time\ntotal,1\npartial,2\ntotal,3\n")) == 3


def test_a_short_row_is_padded_with_a_warning(read):
    with pytest.warns(bc.BayesCoxWarning, match="fewer cells in row 3"):
        assert read("a,b,c\n1,2,3\n4,5\n")["c"].isna().tolist() == [False, True]


def test_a_repeated_name_is_refused_only_when_used(read):
    data = read("t,d,x,x,z\n1,1,5,6,1\n2,1,7,8,0\n3,1,7,8,1\n")
    assert bc.coxph("Surv(t, d) ~ z", data).n == 3
    with pytest.raises(bc.DataError, match="more than one column named 'x'"):
        bc.coxph("Surv(t, d) ~ x", data)


def test_cells_of_other_kinds(read):
    data = read(
        'flag,gaps,id,note,2020\nTRUE,true,12345678901234567891,"a, ""b""\nc",1\n'
        "FALSE,,12345678901234567892,N/A,2\n"
    )
    assert data.to_dict("list") == {
        "flag": [True, False],
        "gaps": [True, None],
        "id": ["12345678901234567891", "12345678901234567892"],
        "note": ['a, "b"\nc', "N/A"],
        "2020": [1, 2],
    }


@pytest.mark.parametrize(
    ("text", "typo"),
    [
        (CLEAN.replace("70", '"12,5"'), "12,5"),
        (CLEAN.replace("70", "n/a"), "n/a"),
        (EUROPEAN.replace("70", ">90") + "5;1;2,5;x;y\n", ">90"),
    ],
)
@pytest.mark.filterwarnings("ignore:Of . rows, dropped")
def test_a_typo_is_left_for_the_formula_to_name(read, text, typo):
    with pytest.raises(bc.DataError, match=f"has '{typo}' in row 3"):
        bc.coxph("Surv(time, dead) ~ âge", read(text))


@pytest.mark.parametrize(
    ("text", "as_point", "as_comma"),
    [
        ("a;b\n1;7\n2;1,250\n", 1250, 1.25),
        ("a;b\n1;7\n2;1.250\n", 1.25, 1250),
        ('a,b\n1,7\n2,"1,250"\n', 1250, 1.25),
        ('a,b\n"1,5",7\n2,1.250\n', 1.25, 1250),
    ],
)
def test_an_ambiguous_mark_must_be_stated(read, text, as_point, as_comma):
    with pytest.raises(bc.DataError, match=r"'b' has 1.250 in row 3, .* decimals or thousands"):
        read(text)
    assert read(text, decimal=".")["b"][1] == as_point
    assert read(text, decimal=",")["b"][1] == as_comma


def test_three_decimals_in_an_ordinary_file_are_decimals(read):
    assert read("a,b\n1,1.250\n2,3.125\n")["b"].tolist() == [1.25, 3.125]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "file is empty"),
        (",,\n,,\n", "every cell is empty"),
        (HEADER, "header but no rows"),
        ("".join(LINES), "no header"),
        ("Trial 7\n" + "".join(LINES), "no header"),
        ("time\n1\n2\n", "no commas, semicolons or tabs"),
        (CLEAN.replace("61.5", "61,5"), "has 5 cells, and there are more in row 2"),
        (CLEAN.replace("aspirine", '"aspirine'), "never closes"),
        (CLEAN.replace("None", '"None'), "in row 2 joins it to the rows below"),
        (b"PK\x03\x04" + bytes(range(256)), "not a text file"),
    ],
)
def test_refusals_name_the_file_and_the_cause(read, content, message):
    with pytest.raises(bc.DataError, match=rf"table\.csv.* {message}"):
        read(content)


@pytest.mark.parametrize(("name", "kind"), [("a.RDS", "an R"), ("a.csv.gz", "a compressed")])
def test_other_formats_are_refused_by_name(read, name, kind):
    with pytest.raises(bc.DataError, match=f"{kind} file, .* Save the table as CSV"):
        read(CLEAN, name)


def test_the_fast_split_is_the_careful_one_wherever_it_applies():
    rng = random.Random(3)
    applied = 0
    for _ in range(150):
        text = EXPECTED.to_csv(index=False, quoting=rng.choice([0, 2]))
        for _ in range(rng.randint(0, 2)):
            place = rng.randrange(len(text) + 1)
            text = text[:place] + rng.choice([*'," \r\nx', '""', "\r\n"]) + text[place:]
        if fast := delimited._split_regular(text.encode(), ","):
            grid, lengths = delimited._split(text, ",")
            assert fast[0].to_dict() == grid[lengths > 0].to_dict(), text
            assert fast[1].to_dict() == lengths[lengths > 0].to_dict(), text
            applied += 1
    assert applied > 50


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le"])
def test_an_accent_and_padding_far_down_a_long_file(read, encoding):
    text = "time,drug\n" + "12.5,aspirin\n" * 50_000 + "7.5 ,théophylline\u00a0\n\n"
    table = read(text.encode(encoding))
    assert (len(table), *table.iloc[-1]) == (50_001, 7.5, "théophylline")


def test_numbers_are_read_to_the_last_digit(read):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(300, 2)) * [1, 1e-30], columns=["a", "b"])
    assert_frame_equal(read(data.to_csv(index=False)), data, check_exact=True)


def test_every_way_of_writing_a_number(read):
    cells = ["+1", "2.", ".5", "1E+3", "-Inf", "+inf", "007", "1e999"]
    found = read("a,b\n" + "".join(f"{cell},1\n" for cell in cells))["a"]
    assert found.tolist() == [float(cell) for cell in cells]


def test_a_typo_far_down_a_column_is_seen(read):
    text = "a,b\n" + "".join(f"{row}.5,1\n" for row in range(300)) + ">90,1\n"
    assert read(text)["a"].tolist()[-2:] == ["299.5", ">90"]


def test_bad_arguments(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(bc.DataError, match="Cannot open"):
            bc.read_table(path)
    with pytest.raises(bc.OptionError, match="name of a file"):
        bc.read_table(EXPECTED)
    with pytest.raises(bc.OptionError, match="decimal=';'"):
        bc.read_table(tmp_path, decimal=";")


@pytest.mark.filterwarnings("ignore::bayescox.errors.BayesCoxWarning")
def test_a_damaged_file_gives_a_table_or_a_refusal(read):
    rng = random.Random(7)
    for _ in range(40):
        text = rng.choice([CLEAN, EUROPEAN, SAME["spaces"], SAME["title"]])
        for _ in range(rng.randint(1, 6)):
            place = rng.randrange(len(text) + 1)
            piece = rng.choice([*',;\t "\r\n.\0', "", "\r\n", '""'])
            text = text[:place] + piece + text[place + rng.choice([0, 1, 30]) :]
        with contextlib.suppress(bc.BayesCoxError):
            assert len(read(text)) > 0
