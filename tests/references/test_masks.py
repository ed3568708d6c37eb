from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.support import circle, paint, save
from zoo.core.errors import ZooError
from zoo.references.folder import MaskFolder

DISC, CUP, NONE = circle(60), circle(30, x=108), circle(-1)
GREYS = [(255, 128, 0), (0, 128, 255), (0, 255, 128), (0, 127, 254)]
CLASSES = [(0, 1, 2), (2, 1, 0), (0, 2, 1)]


def read(key="eye", **options):
    return MaskFolder(Path("masks"), **options).read(key)


def assert_close(masks, wrong_pixels=0):
    assert (masks.disc != DISC).sum() <= wrong_pixels
    assert (masks.cup != CUP).sum() <= wrong_pixels


@pytest.mark.parametrize("values", GREYS + CLASSES)
@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P", "I;16"])
def test_every_convention_gives_the_same_masks(values, mode):
    save("masks/eye.png", Image.fromarray(paint(DISC, CUP, *values)).convert(mode))
    assert_close(read())


@pytest.mark.parametrize("order", [*CLASSES, (1, 0, 2)])
@pytest.mark.parametrize("palette", [[0] * 9, [0, 0, 0, 128, 0, 0, 0, 128, 0]])
def test_palette_indices_count_whatever_their_colours(order, palette):
    image = Image.fromarray(paint(DISC, CUP, *order))
    image.putpalette(palette)
    save("masks/eye.png", image)
    assert_close(read())


def test_coloured_masks():
    save("masks/eye.png", paint(DISC, CUP, (0, 0, 0), (255, 0, 0), (0, 0, 255)))
    assert_close(read())


@pytest.mark.parametrize("values", GREYS)
@pytest.mark.parametrize("quality", [50, 75, 95])
def test_jpeg_noise_is_removed(values, quality):
    save("masks/eye.jpg", paint(DISC, CUP, *values), quality=quality)
    assert_close(read(), wrong_pixels=30)


@pytest.mark.parametrize("values", GREYS)
@pytest.mark.parametrize("detour", [70, 333])
@pytest.mark.parametrize("method", [Image.Resampling.BILINEAR, Image.Resampling.LANCZOS])
def test_resized_edges_are_removed(values, detour, method):
    save(
        "masks/eye.png",
        Image.fromarray(paint(DISC, CUP, *values)).resize((detour,) * 2, method).resize((200,) * 2, method),
    )
    assert_close(read(), wrong_pixels=450)  # a ring about one pixel wide


@pytest.mark.parametrize(
    "names", [("eye_disc", "eye_cup"), ("disc/eye", "cup/eye"), ("eye_OD", "eye_OC"), ("Disc/eye_disc", "Cup/eye_cup")]
)
@pytest.mark.parametrize("values", [(0, 255), (255, 0), (0, 1)])
def test_separate_files(names, values):
    for name, mask in zip(names, (DISC, CUP), strict=True):
        save(f"masks/{name}.png", paint(mask, NONE, *values))
    assert_close(read())


@pytest.mark.parametrize(
    ("photograph", "mask"),
    [("p1_od", "p1_OD"), ("p1_od", "p1_OD_mask"), ("p1_disc", "p1_disc"), ("p1", "p1.jpg"), ("sub/p1", "p1")],
)
def test_names_that_only_look_like_separate_files(photograph, mask):
    save(f"masks/{mask}.png", paint(DISC, CUP, 0, 128, 255))
    assert_close(read(MaskFolder(Path("masks")).find(photograph)))


def test_swapped_separate_files_are_refused():
    save("masks/eye_disc.png", CUP)
    save("masks/eye_cup.png", DISC)
    with pytest.raises(ZooError, match=r"eye_cup\.png: the cup lies outside"):
        read()


@pytest.mark.parametrize("values", [(0, 1), (0, 255), (255, 0), (255, 128)])
def test_a_disc_alone_is_not_an_eye_without_a_cup(values):
    save("masks/eye.png", paint(DISC, NONE, *values))
    assert read().cup is None
    assert (read().disc == DISC).all()


@pytest.mark.parametrize("size", [100, 150, 900])
def test_the_soft_edge_of_a_disc_is_no_rim(size):
    save("masks/eye.png", Image.fromarray(paint(DISC, NONE, 0, 255)).resize((size, size), Image.Resampling.BILINEAR))
    assert read().cup is None
    assert read().disc.mean() == pytest.approx(DISC.mean(), rel=0.02)


def test_a_reference_has_no_cup_only_if_its_folder_says_that_cups_are_labelled():
    save("masks/other.png", paint(DISC, CUP))
    save("masks/eye.png", paint(DISC, NONE))
    assert read().cup is None
    Path("masks/masks.yaml").write_text("structures: [disc, cup]")
    assert not read().cup.any()


@pytest.mark.parametrize("separate", [True, False])
def test_a_model_that_draws_cups_elsewhere_has_missed_this_one(separate):
    save("masks/eye_disc.png" if separate else "masks/eye.png", paint(DISC, NONE, 0, 1, 2))
    assert read(MaskFolder(Path("masks")).find("eye"), predicted=True).cup is None
    save("masks/other_cup.png" if separate else "masks/other.png", CUP if separate else paint(DISC, CUP, 0, 1, 2))
    assert not read(predicted=True).cup.any()


def test_a_crop_that_the_disc_overfills_is_not_inverted():
    disc = circle(108)
    save("masks/eye.png", paint(disc, CUP))
    assert (read().disc == disc).all()


def test_what_is_no_mask_is_refused_by_name(eyes):
    photograph = Image.open(eyes / "images" / "eye_100.png")
    bad = {"colour.png": photograph, "grey.png": photograph.convert("L"), "classes.jpg": paint(DISC, CUP, 0, 1, 2)}
    bad["ignore.png"] = np.where(circle(5, 10, 10), np.uint8(255), paint(DISC, CUP, 0, 1, 2))
    for name, pixels in bad.items():
        save(f"masks/{name}", pixels, quality=98)
    for name in bad:
        with pytest.raises(ZooError, match=name):
            read(Path(name).stem)


@pytest.mark.parametrize(
    "text",
    [
        "agreement: 0",
        "{agreement: 5, graders: 4}",
        "values: {background: 0, rim: 0, cup: 1}",
        "agreemnt: 4",
        "structures: [rim]",
        "4",
        "a: [",
    ],
)
def test_a_bad_declaration_is_refused(text):
    save("masks/eye.png", paint(DISC, CUP))
    Path("masks/masks.yaml").write_text(text)
    with pytest.raises(ZooError, match=r"masks\.yaml may hold only"):
        read()


def levels(*values, dtype=np.uint8):
    return np.array(values, dtype)[DISC.astype(int) + CUP]


NOTHING = np.zeros(DISC.shape, np.uint8)
WAYS = {
    "transparent background.png": levels((0, 0, 0, 0), (128, 128, 128, 255), (0, 0, 0, 255)),
    "alpha only.png": levels((255, 255, 255, 0), (255, 255, 255, 128), (255, 255, 255, 255)),
    "grey and alpha.png": levels((7, 0), (0, 100), (0, 200)),
    "see-through colours.png": levels((9, 9, 9, 0), (0, 255, 0, 90), (0, 0, 255, 90)),
    "classes in red.png": np.dstack([levels(0, 1, 2), NOTHING, NOTHING]),
    "a channel each, 0 and 1.png": np.dstack([DISC, CUP, NOTHING]).astype(np.uint8),
    "a channel each, rim and cup.png": np.dstack([DISC & ~CUP, NOTHING, CUP]).astype(np.uint8) * 255,
    "floats.tif": levels(0, 0.5, 1, dtype=np.float32),
    "floats with NaN.tif": levels(np.nan, 1, 2, dtype=np.float32),
    "16 bits.png": levels(65535, 32768, 0, dtype=np.uint16),
    "32 bits.tif": levels(0, 1000, 70000, dtype=np.int32),
    "grey background.png": levels(128, 255, 0),
    "from one.png": levels(1, 2, 3),
    "far apart.png": levels(0, 1, 255),
    "colours.gif": levels((0, 0, 0), (200, 0, 0), (0, 0, 200)),
}


@pytest.mark.parametrize("name", WAYS)
def test_any_depth_and_any_channel(name):
    save(f"masks/eye{Path(name).suffix}", WAYS[name])
    assert_close(read())


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_classes_in_colour_of_16_bits(suffix):
    Path("masks").mkdir()
    cv2.imwrite(f"masks/eye{suffix}", np.dstack([levels(0, 1, 2, dtype=np.uint16)] * 3))
    assert_close(read())


def test_colours_with_soft_edges():
    colours = Image.fromarray(levels((0, 0, 0), (255, 0, 0), (0, 0, 255)))
    save(
        "masks/eye.png",
        colours.resize((333, 333), Image.Resampling.BILINEAR).resize((200, 200), Image.Resampling.BILINEAR),
    )
    assert_close(read(), wrong_pixels=200)


@pytest.mark.parametrize(
    ("place", "value"), [((5, 5), 128), ((5, 5), 0), ((50, 100), 0), ((100, 60), 255), ((5, 5), 77)]
)
def test_a_speck_counts_in_no_measure(place, value):
    grey = paint(DISC, CUP)
    grey[place] = value
    save("masks/eye.png", grey)
    assert_close(read())


def outline(mask):
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (levels(0, 255, 0), "a ring or an outline"),
        (outline(DISC) | outline(CUP), "ring or an outline|only lines"),
        (paint(DISC & ~CUP, circle(-1)) // 2 + circle(8, 15, 15) * np.uint8(100), "ring or an outline"),
        (paint(circle(30, x=50) | circle(30, x=150), NONE), "in 2 separate parts"),
        (paint(np.pad(np.ones((20, 180), bool), ((90, 90), (10, 10))), NONE), "far from round"),
    ],
)
def test_what_is_no_disc_with_its_cup_is_refused_with_the_cause(pixels, cause):
    save("masks/eye.png", pixels)
    with pytest.raises(ZooError, match=rf"eye\.png.*({cause})"):
        read()


def test_the_folders_convention_settles_what_one_file_cannot():
    save("masks/a.png", paint(DISC, CUP))
    save("masks/eye.png", paint(DISC, DISC))  # Alone, this would be a black disc with no cup.
    with pytest.raises(ZooError, match="leaves no rim"):
        read()
    save("masks/eye.png", paint(DISC, CUP, 0, 1, 2))
    assert_close(read())


def test_a_declared_convention_is_held_to():
    save("masks/eye.png", paint(DISC, CUP, (0, 0, 0), (255, 0, 0), (0, 0, 255)))
    save("masks/other.png", paint(DISC, CUP))
    Path("masks/masks.yaml").write_text("values: {background: [0, 0, 0], rim: [255, 0, 0], cup: [0, 0, 255]}")
    assert_close(read())
    with pytest.raises(ZooError, match=r"other\.png has 255 along its border"):
        read("other")
    Path("masks/masks.yaml").write_text("values: {background: 255, rim: 0, cup: 128}")
    with pytest.raises(ZooError, match="the cup is a ring"):
        read("other")


def test_a_file_of_the_rim_is_made_whole_by_its_cup():
    save("masks/eye_disc.png", DISC & ~CUP)
    save("masks/eye_cup.png", CUP)
    assert_close(read())


@pytest.mark.parametrize("graders", [2, 3, 4, 6])
@pytest.mark.parametrize("counted", [False, True])
def test_a_map_of_any_number_of_graders_votes(graders, counted):
    for name, radius in (("disc", 80), ("cup", 40)):
        votes = sum(circle(radius - 5 * grader).astype(int) for grader in range(graders))
        save(f"masks/eye_{name}.png", np.uint8(votes if counted else np.rint(votes * 255 / graders)))
    folder = MaskFolder(Path("masks"))
    assert (folder.graders, folder.agreement) == (graders, graders // 2 + 1)
    for level in range(1, graders + 1):
        assert (folder.read("eye", level).cup == circle(45 - 5 * level)).all()


def test_masks_in_a_format_that_is_not_read_are_told_so():
    save("masks/other.png", paint(DISC, CUP))
    Path("masks/eye.nii.gz").write_bytes(b"\x1f\x8b")
    with pytest.raises(ZooError, match="does not read the NIfTI format"):
        read()
