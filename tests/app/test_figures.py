"""What a figure's options do to its pixels, and OME-Zarr's names and pyramid."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile
from ome_zarr.io import parse_url
from ome_zarr.reader import Reader

from tests import readers
from tests.helpers import ROOT, run_command
from unlensed.app.common.channels import Channel, Grid
from unlensed.app.common.series import Series
from unlensed.app.export.figure import preview_figure
from unlensed.app.export.ome_zarr import write_zarr
from unlensed.app.export.settings import ExportSettings
from unlensed.app.export.views import views_of
from unlensed.reconstruction.result import unwatched

RESULT = ROOT / "tests/released/0.2.0/result"
PHASE = Channel(name="phase", unit="rad", wrapped=True, wavelength_um=0.5)


def series_of(channels, planes):
    planes = np.array(planes, np.float32)
    return Series(lambda: iter([planes]), channels, planes.shape[1:], Grid(pitch_um=2))


def test_size_resolution_crop_and_levels_are_as_asked():
    quarters = np.kron([[10, 20], [30, 40]], np.ones((50, 50))).astype(np.uint16)
    tifffile.imwrite("quarters.tif", quarters)
    options = "--width 89mm --dpi 200 --crop 50x50+50+0 --levels 0:80 --pitch 1um --scale-bar 5um"
    assert run_command("export", "quarters.tif", *options.split(), "-o", "a.png") == 0
    figure = readers.picture("a.png")
    assert figure.width == pytest.approx(89 / 25.4 * 200, abs=1)
    assert figure.info["dpi"] == pytest.approx((200, 200), abs=0.1)
    grey = np.array(figure.convert("L"))[30:-30, 30 : figure.width // 2]
    assert (grey == round(255 * 20 / 80)).mean() > 0.95


def test_the_preview_is_the_figure_at_another_resolution():
    ramp = np.linspace(0, 1, 60) * np.ones((40, 1))
    series = series_of([Channel(name="amplitude"), PHASE], [ramp, ramp.T.reshape(40, 60)])
    settings = ExportSettings(
        channel="phase, amplitude", levels="auto, 0:2", width_um=12e4, columns=1, letters=True
    )
    preview = preview_figure(series, settings, (500, 400), unwatched)
    assert preview.levels == [pytest.approx((0, 1), abs=0.02), (0, 2)]
    assert (preview.size_mm[0], preview.size_px[0]) == (pytest.approx(120), 1417)
    assert preview.rgb.shape[0] == pytest.approx(400, abs=1)
    assert np.divide(*preview.rgb.shape[1::-1]) == pytest.approx(np.divide(*preview.size_mm), 0.01)


def test_phase_is_shown_all_round_only_if_it_wraps_and_gives_an_optical_path():
    y, x = np.mgrid[-1:1:80j, -1:1:80j]
    bump = np.exp(-(x**2 + y**2) / 0.08)
    for height, look in ((0.5, ("grey", (0, 0.5))), (8, ("cyclic", (-np.pi, np.pi)))):
        series = series_of([PHASE], [np.angle(np.exp(1j * height * bump))])
        frame, settings = next(series.read()), ExportSettings(channel="phase,Optical path")
        phase, path = views_of(series, settings)
        assert phase.look(phase.of(frame)) == (look[0], pytest.approx(look[1], abs=0.02))
        assert path.of(frame) == pytest.approx(height * bump * 500 / (2 * np.pi), abs=1)


def test_linear_light_goes_through_the_srgb_curve_at_its_fixed_levels():
    colour = Channel(name="x", planes=("red", "green", "blue"), levels=(0, 1), linear_light=True)
    phases = [PHASE.model_copy(update={"name": f"phase {x}"}) for x in colour.planes]
    light = np.ones((6, 8, 8)) * np.reshape([0, 0, 0, 0.18, 0.5, 1], (6, 1, 1))
    series = series_of([*phases, *colour.separated()], light)
    (panel,) = views_of(series, ExportSettings())
    image = panel.of(next(series.read()))
    assert panel.painted(image, *panel.look(image))[0, 0].tolist() == [118, 188, 255]
    assert [x.channel for x in views_of(series, ExportSettings(channel="phase"))] == phases


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("-0,5:1,5", [(-0.5, 1.5)]),
        ("0:1, Auto", [(0, 1), None]),
        ("0,5:1; −1:2", [(0.5, 1), (-1, 2)]),
    ],
)
def test_levels_as_people_type_them(text, spans):
    assert ExportSettings(levels=text).spans == spans


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--levels 2:1", "must be below"),
        ("--levels 0,5:1,0:2", "is not a range"),
        ("--levels 0:1,0:2,0:3 --channel amplitude,phase", "one for each of the 2"),
        ("--colours jet", "choose from grey"),
        ("--crop 9000x10", "leaves the"),
        ("--width 89um", "from 20 mm"),
        ("--width 30mm", "no room for the pictures"),
        ("--width 1m --dpi 2400", "megapixels"),
        ("--scale-bar 5mm", "is only"),
    ],
)
def test_mistakes_are_named(options, message, capsys, tmp_path):
    assert run_command("export", RESULT, *options.split(), "-o", tmp_path / "a.png") == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("*.png"))


def test_ome_zarr_has_channel_names_and_a_pyramid_that_lies_on_the_image(tmp_path):
    x_um = 2.0 * np.arange(2101) * np.ones((10, 1))
    wrapped = np.where(np.arange(2101) % 2, 3.1, -3.1) * np.ones((10, 1))
    series = series_of([Channel(name="x"), PHASE], [x_um, wrapped])
    write_zarr(tmp_path / "a.ome.zarr", replace(series, z_um=[800]), unwatched)
    node = next(iter(Reader(parse_url(tmp_path / "a.ome.zarr"))()))
    assert node.metadata["channel_names"] == ["x", "phase"]
    assert [level.shape[-2:] for level in node.data] == [(10, 2101), (5, 1050), (2, 525)]
    for level, (scale, shift) in zip(
        node.data, node.metadata["coordinateTransformations"], strict=True
    ):
        places_um = shift["translation"][-1] + scale["scale"][-1] * np.arange(level.shape[-1])
        assert np.asarray(level[0, 0, 0, 0]) == pytest.approx(places_um)
        assert np.abs(np.asarray(level[0, 1])).min() > 3
