"""Names, wildcards and folders."""

import random
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.files.writers import frames_of, opened, pictures, write_tiff
from unlensed.drivers.image_files.names import expanded, in_series_order, in_value_order
from unlensed.drivers.image_files.planes import UnreadableImage

SERIES = pictures(2, 3)
equal = np.testing.assert_array_equal


def paths(names):
    return [Path(f"{name}.tif") for name in names.split()]


def save(names, frames, folder="."):
    Path(folder).mkdir(exist_ok=True)
    for name, frame in zip(names, frames, strict=True):
        cv2.imwrite(str(Path(folder, name)), frame)


@pytest.mark.parametrize(
    "names",
    [
        "z2 z9 z10",
        "z-100 z-50 z0 z50 z100",
        "z-1.5 z-0.25 z+0.25 z+1",
        "h0.6 h0.65 h0.7 h1 h1.05",
        "h0,6 h0,65 h0,7",
        "img-1 img-2 img-10",
        "img--10 img--2 img-0 img-3",
        "-20 -5 0 5",
        "2027-01-04_z-50 2027-01-04_z-5 2027-01-04_z20",
        "a.2027.1.9 a.2027.1.10 a.2027.2.1",
        "h900um h1mm h1.2mm",
        "t1_z9 t1_z10 t2_z1",
        "20270104120000000001 20270104120000000002",
    ],
)
def test_names_sort_by_value(names):
    shuffled = random.Random(0).sample(ordered := paths(names), len(ordered))
    assert in_value_order(shuffled) == in_value_order(ordered[::-1]) == ordered
    assert in_series_order(sorted(ordered, key=str)) == ordered


def test_an_order_that_the_user_chose_is_kept():
    for names, distances in ("z10 z9 z8", ()), ("near far", ()), ("z2 z3 z1", (5, 6, 7)):
        assert in_series_order(paths(names), distances) == paths(names)
    assert in_series_order(paths("z10 z8 z9"), (5, 6, 7)) == paths("z8 z9 z10")


def test_wildcards_as_windows_leaves_them():
    save(names := paths("z10 z9 z8"), SERIES[0], "day [1]")
    assert expanded(["day [1]/z*.tif"]) == ["day [1]" / name for name in names[::-1]]
    with pytest.raises(FileNotFoundError, match="no file matches"):
        expanded(["day [1]/h*.tif"])


def test_a_folder_gives_its_numbered_series():
    save(paths("img8 img9 img10 background"), [*SERIES[0], SERIES[1, 0]], "stack")
    Path("stack/notes.txt").write_text("three heights")
    equal(frames_of(series := opened("stack", stack=True)), SERIES[:1])
    assert "background.tif" in series.notes[0]
    save(paths("dark1 dark2"), SERIES[1, :2], "stack")
    with pytest.raises(UnreadableImage, match=r"2 series \(dark1.tif, img8.tif\).*wildcard"):
        opened("stack")


@pytest.mark.parametrize(
    "name",
    [
        "z{z}_t{t}",
        "img_channel000_position000_time{t:09}_z{z:03}",
        "img_{t:09}_Default_{z:03}",
        "t{t}_z{z}{t}",
    ],
)
def test_names_that_count_times_and_heights(name):
    names = [f"{name.format(t=t, z=z)}.tif" for t, z in np.ndindex(2, 3)]
    save(names, SERIES.reshape(6, *SERIES.shape[2:]), "set")
    equal(frames_of(opened("set", stack=True)), SERIES)


def test_a_stack_in_each_file():
    for time, stack in enumerate(SERIES):
        write_tiff(f"{time}.tif", stack)
    equal(frames_of(opened("*.tif", stack=True)), SERIES)
    equal(frames_of(opened("*.tif", distances=range(6)))[0], np.concatenate(SERIES))


def test_pages_go_on_from_file_to_file():
    write_tiff("a.tif", SERIES[0, 0])
    write_tiff("b.tif", SERIES[0, 1:])
    equal(frames_of(opened("a.tif", "b.tif", stack=True)), SERIES[:1])


def test_a_long_folder_is_opened_file_by_file():
    save([f"f{k}.png" for k in range(250)], movie := pictures(250), "movie")
    Path("movie/f200.png").write_bytes(b"damaged")
    series = opened("movie", movie=True)
    equal(series.image(249, 0).read(), movie[249])
    with pytest.raises(UnreadableImage, match=r"f200\.png"):
        series.image(200, 0).read()
