from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest

from zoo.core.errors import ZooError
from zoo.imaging.metadata import Metadata
from zoo.imaging.metadata_table import read_metadata

IMAGES = [Path("scans/a.1.png"), Path("scans/Müller.JPG")]
EXPECTED = dict(zip(IMAGES, [Metadata("P1", "right", (0.005, 0.005)), Metadata("P2", "left")], strict=True))
CLEAN = "image,patient,eye,pixel_size_mm\na.1.png,P1,right,0.005\nMüller.JPG,P2,left,\n"


def read(content, images=IMAGES):
    Path("table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_metadata(Path("table.csv"), images).facts


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        "Clinic export, May\n\nFile name;Patient ID;Laterality;Pixel size (mm);Notes\r\na.1;P1;OD;0,005;x\r\n;;;;\r\n"
        "scans\\müller.jpg ; P2 ;L;n/a;\r\nanother.png;P3;R;;\r\n",
        "image,patient,eye,pixel_size_µm\na.1.png,P1,R,5\nMüller,P2,OS\n",
    ],
)
def test_tables_as_people_save_them(content):
    assert {image: replace(facts, own={}) for image, facts in read(content).items()} == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("right", "both"), "line 2: 'both' is not a known side"),
        (CLEAN.replace("0.005", "5"), "line 2: '5' mm is no pixel size"),
        (CLEAN.replace("0.005", "0,005"), "line 2: more cells than headings"),
        (CLEAN.replace("_mm", ""), "give the pixel size's unit"),
        (CLEAN + "a.1,P9,right,\n", "line 4: 'a.1' was listed before"),
        ("image,patient\nx.png,P1\n", "lists none of the photographs"),
        (b"PK\x03\x04\x00\xff\xfe", "must be a CSV table"),
    ],
)
def test_ambiguous_tables_are_refused_with_the_cause(content, message):
    with pytest.raises(ZooError, match=message):
        read(content)


def test_the_very_spelling_wins_and_a_number_may_have_lost_its_zeros():
    images = list(map(Path, ["a/n1.jpg", "b/N1.jpg", "0012.jpg", "7.jpg", "007.jpg"]))
    found = read("image,patient\nN1.jpg,A\nn1,B\n12,C\n7,D\n007,E\n", images)
    assert [found[image].patient for image in images] == list("BACDE")


def test_a_name_that_fits_two_photographs_is_refused():
    with pytest.raises(ZooError, match="Add its folder"):
        read("image,eye\nod.png,R\n", [Path("p1/od.png"), Path("p2/od.png")])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("names", [("Noël Côté", "Müller"), ("Zoë Muñoz", "Søren Hélène"), ("Šárka", "O\u2019Neil €")])
def test_names_are_read_as_typed(encoding, names):
    found = read("image,patient\na.1,{}\nMüller,{}\n".format(*names).encode(encoding))
    assert tuple(found[image].patient for image in IMAGES) == names


def test_short_utf8_is_never_taken_for_anything_else():
    assert read("image,patient\na.1,王👁\n")[IMAGES[0]].patient == "王👁"


def test_a_workbook_with_a_title_numbers_and_a_row_too_many():
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (
        ["May"],
        [],
        ["Image", "Patient", "Glaucoma"],
        [12, 7, True],
        ["Müller", "P2", "no"],
        ["lost.png", "P3"],
    ):
        sheet.append(row)
    book.save("table.xlsx")
    table = read_metadata(Path("table.xlsx"), [Path("0012.png"), IMAGES[1]])
    assert list(table.facts.values()) == [
        Metadata("7", diagnosis="glaucoma", own={"glaucoma": "True"}),
        Metadata("P2", diagnosis="normal", own={"glaucoma": "no"}),
    ]
    assert table.unmatched == ["'lost.png' (line 6)"]
    Path("table.xlsx").write_text("image,patient")
    with pytest.raises(ZooError, match="no Excel workbook"):
        read_metadata(Path("table.xlsx"), IMAGES)
