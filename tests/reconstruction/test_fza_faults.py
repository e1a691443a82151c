"""What a real FZA bench adds is corrected, refused or marked."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from scipy import signal
from skimage import data

from tests.fza_reference import BIN, PITCH_UM, PLATE, SIDE_PX, light, psnr, scene, shoot
from tests.pretend_gpu import PretendGpu
from unlensed.drivers.simulated.fza_flaws import Flaws
from unlensed.drivers.simulated.zone_plates import Mask
from unlensed.reconstruction import Shadows, autofocus, reconstruct
from unlensed.reconstruction.following import following
from unlensed.reconstruction.fza import linear, solving
from unlensed.reconstruction.fza.corrections import Corrections
from unlensed.reconstruction.fza.depths import Shared, Stacked
from unlensed.reconstruction.fza.operator import Operator
from unlensed.reconstruction.fza.tones import calm_in_the_dark, values_of

CPU, MIDDLE = torch.device("cpu"), (SIDE_PX - 1) / 2
GREY = scene()[1]
TRUTH = GREY.reshape(1, len(GREY) // BIN, BIN, -1, BIN).mean((2, 4))
CORNERS = [(0, 0), (0, 600)]
BENDS = Corrections(
    scales=(0.98, 1.02),
    tilt_deg=(2, -1),
    distortion=0.2,
    rotation_deg=3,
    keystone=(0.05, 0),
    fall_off=(-2, 1, 0.1, 0),
)


def mask(phase_deg, right_px=0, side=SIDE_PX, distance_um=2e5, **flaws):
    plates = (((side - 1) / 2 + right_px, (side - 1) / 2, phase_deg),)
    return Mask(side, PITCH_UM, plates, 250, 2600, 2000, distance_um, **flaws)


def exposed(lights, electrons=1e5, **facts):
    rng = np.random.default_rng(0)
    frames = [rng.poisson(electrons * each).astype(np.float32) for each in lights]
    return Shadows(frames, PITCH_UM, PLATE, BIN, **facts)


def lights():
    return np.array([light(phase)[..., 1] for phase in (0, 90)])


def solved(shadows, method="admm", **settings):
    result = reconstruct(shadows, method, **settings)
    return psnr(result.pixels, TRUTH), result


def with_plate(shadows, **changes):
    return replace(shadows, plate=shadows.plate.model_copy(update=changes))


@cache
def clean():
    score, result = solved(exposed(lights()))
    assert (result.reliable, result.advice) == (True, ())
    return score


@cache
def lamp():
    room = np.zeros((300, 300))
    room[20:44, 250:274] = 30
    return np.array([mask(phase).light(room, 0.54) for phase in (0, 90)])


@cache
def walled():
    """Both plates share one sensor, and each passes some of the wall's light to the other."""
    room, side = 0.3 * data.camera()[16:-16, 16:-16] / 255, 768
    room[168:-168, 168:-168] = GREY
    plates = [(side / 2 - 0.5 + right, side / 2 - 0.5, x) for right, x in ((-210, 0), (210, 90))]
    whole = Mask(side, PITCH_UM, plates, 250, 2600, 2000, 2e5).light(room, 0.54)
    corners = [(256, 46), (256, 466)]
    parts = [whole[y : y + SIDE_PX, x : x + SIDE_PX] for y, x in corners]
    return exposed(parts, 1e6, corners_px=corners)


@cache
def psfs(distance_um=2e5):
    masks = (mask(phase, side=2 * SIDE_PX, distance_um=distance_um) for phase in (0, 90))
    return [30 + 1000 * each.light(np.ones((1, 1)), 0.54) for each in masks]


@cache
def two_depths():
    """The left half is at 50 mm, and the right at 200 mm. The plates are 4.2 mm apart."""
    left, apart_px = np.arange(len(GREY)) < len(GREY) // 2, 300 / 1.01 * 2 * (1 / 50 - 1 / 200)
    both = [
        mask(phase, side * apart_px, distance_um=5e4).light(GREY * left, 0.54)
        + mask(phase).light(GREY * ~left, 0.54)
        for phase, side in ((0, -1), (90, 1))
    ]
    return exposed(both, corners_px=CORNERS, corrections=Corrections(calibrated_at_um=2e5))


def tilted():
    """Each plate's gap is 3 % off, and changes across it."""
    flaws, views = Flaws(tilt_deg=(1.5, 0)), []
    for phase, scale in ((0, 0.97), (90, 1.03)):
        own = replace(mask(phase), gap_um=2000 * scale)
        zoom = round(len(GREY) * scale / 2) * 2
        picture = torch.nn.functional.interpolate(
            torch.tensor(GREY)[None, None], zoom, mode="bicubic"
        )
        views.append(flaws.light(own, picture[0, 0].numpy().clip(0), 0.54))
    return exposed(views)


def test_a_flat_field_takes_out_dust_and_uneven_pixels():
    y, x = np.ogrid[:SIDE_PX, :SIDE_PX]
    gains = 1 + 0.02 * np.random.default_rng(1).standard_normal((2, SIDE_PX, SIDE_PX))
    gains *= 1 - 0.1 * np.exp(-((y - 90) ** 2 + (x - 150) ** 2) / 100)
    shadows = exposed(lights() * gains + 0.01, black_level=1000)
    assert solved(replace(shadows, flats=list(3000 * gains + 1000)))[0] > clean() - 0.4
    assert solved(shadows)[0] < clean() - 2
    with pytest.raises(ValueError, match="much of the flat field is dark"):
        solved(replace(shadows, flats=list(3000 * gains * (x > 100) + 1000)))


def test_hot_and_dead_pixels_and_column_gains_need_no_reference():
    rng = np.random.default_rng(2)
    shadows = exposed(lights() * (1 + 0.01 * rng.standard_normal((2, 1, SIDE_PX))))
    for frame in shadows.frames:
        frame[*rng.integers(SIDE_PX, size=(2, 8))] = [0, 0, 0, *[4 * frame.max()] * 5]
    assert solved(shadows)[0] > clean() - 0.7


def test_a_lamp_is_subtracted_or_solved_for():
    shadows = exposed(lights() + lamp())
    assert solved(replace(shadows, backgrounds=list(1e5 * lamp())))[0] > clean() - 1
    score, result = solved(shadows)
    assert (score > clean() - 2, result.reliable) == (True, True)
    assert "outside the object's square" in result.advice[0]
    assert not any(
        solved(shadows, *x, **y)[1].reliable for x, y in [(["bp"], {}), ([], {"refit": False})]
    )


def test_a_wall_all_round_is_solved_for_but_marked():
    score, result = solved(walled())
    unmended = solved(walled(), refit=False)[0]
    assert score > max(clean() - 6, unmended + 6)
    assert (result.reliable, "all around the object" in result.advice[0]) == (False, True)


def test_tilt_and_each_plates_scale_are_fitted():
    score, result = solved(tilted())
    assert score > clean() - 1
    assert result.report["mask_tilt_deg"] == pytest.approx([1.5, 0], abs=0.3)
    assert np.diff(result.report["scales"]) == pytest.approx(2 / 36, abs=0.006)


def test_etch_and_leak_are_fitted():
    etched = [mask(phase, etch_um=3, leak=0.05).light(GREY, 0.54) for phase in (0, 90)]
    report = solved(exposed(etched, 1e7))[1].report
    assert report["etch_um"] == pytest.approx(3, abs=1)
    assert report["leak"] == pytest.approx(0.05, abs=0.03)
    leaky = [mask(phase, etch_um=3, leak=0.01).light(GREY, 0.54) for phase in (0, 90)]
    assert 0.005 < solved(exposed(leaky, 1e6))[1].report["leak"] < 0.03


def test_each_plate_may_have_its_own_r1():
    shadows = exposed([light(0)[..., 1], light(90, r1_um=290)[..., 1]])
    assert solved(with_plate(shadows, other_r1_um=(290,)))[0] > clean() - 1
    assert not solved(shadows, refit=False)[1].reliable


@pytest.mark.parametrize(
    "mistake", [{"r1_um": 275}, {"r1_um": 200}, {"r1_um": 256.5}, {"phases_deg": (90, 0)}]
)
def test_a_wrong_r1_or_order_is_corrected(mistake):
    score, result = solved(with_plate(exposed(lights()), **mistake))
    assert (score > clean() - 0.5, result.reliable) == (True, True)
    assert "used in place of what was given" in result.advice[0]


@pytest.mark.parametrize("shifts_px", [[(0, 0), (8, -24)], [(-22, 0), (0, 0)]])
def test_a_frame_that_was_cut_far_off_its_plates_centre_is_recentred(shifts_px):
    frames = [light(phase, at)[..., 1] for phase, at in zip((0, 90), shifts_px, strict=True)]
    score, result = solved(exposed(frames))
    assert (score > clean() - 1, result.reliable) == (True, True)
    assert np.allclose(result.report["centres_down_right_px"], shifts_px, atol=2)
    assert not solved(exposed(frames), "bp")[1].reliable


@pytest.mark.parametrize("mistake", [{"r1_um": 275}, {"phases_deg": (90, 0)}])
def test_what_is_not_corrected_is_marked(mistake):
    shadows = with_plate(exposed(lights()), **mistake)
    assert not solved(shadows, "bp")[1].reliable
    assert not solved(shadows, refit=False)[1].reliable


def test_live_frames_share_one_search_for_a_mistake(monkeypatch):
    searches, search = [], solving._remedy_for
    monkeypatch.setattr(
        solving, "_remedy_for", lambda *x, **y: searches.append(1) or search(*x, **y)
    )
    right = with_plate(exposed(lights()).only(0), object_size_um=None)
    wrong = with_plate(right, r1_um=280)
    with following({}):
        verdicts = [reconstruct(each, "bp").reliable for each in (wrong, wrong, right, right)]
    assert (verdicts, len(searches)) == ([False, False, True, True], 2)


def test_one_phase_with_no_object_size_fits_anything_but_shows_its_r1():
    shadows = with_plate(exposed(lights()).only(0), object_size_um=None)
    assert solved(shadows, "bp")[1].reliable
    assert "an r1 near 25" in solved(with_plate(shadows, r1_um=280), "bp")[1].advice[0]


def test_noise_alone_is_marked_but_a_dim_mosaic_is_not():
    assert "mostly noise" in solved(exposed(lights(), 10), iterations=12)[1].advice[0]
    sites = np.add.outer(np.arange(SIDE_PX) % 2, np.arange(SIDE_PX) % 2)
    mosaics = [np.choose(sites, x.transpose(2, 0, 1)) for x in shoot(electrons=3000).frames]
    assert reconstruct(replace(shoot(), frames=mosaics, bayers=["RGGB"] * 2), "admm").reliable


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        (lambda: [(x - 30) / x.sum() for x in psfs()], {}),
        (lambda: [x.reshape(256, 2, 256, 2).mean((1, 3)) for x in psfs()], {"psf_zoom": 2}),
        (lambda: psfs()[::-1], {"psf_order": [2, 1]}),
        (lambda: psfs(4e4) + psfs() + psfs(1e7), {"psf_depth": 2}),
    ],
    ids=["normalised", "binned", "swapped", "depth stack"],
)
def test_psfs_are_read_rightly(change, finding):
    score, result = solved(exposed(lights() + 0.01, psfs=change(), black_level=1000))
    assert (score > clean() - 1.5, result.reliable) == (True, True)
    assert finding.items() <= result.report.items()


def test_a_psf_that_is_cut_off_or_another_masks_is_marked():
    frame = exposed(lights()).frames[:1]
    assert reconstruct(Shadows(frame, bin=BIN, psfs=psfs()[:1]), "bp").reliable
    cut = reconstruct(Shadows(frame, bin=BIN, psfs=[psfs()[0][128:-128, 128:-128]]), "bp")
    assert (cut.reliable, "cut off" in cut.advice[0]) == (False, True)
    own, other = np.pad(
        np.random.default_rng(0).random((2, 160, 160)) < 0.01, [(0, 0), *[(48, 48)] * 2]
    )
    behind_a_diffuser = [signal.fftconvolve(own, GREY, "same").clip(0)]
    verdicts = [reconstruct(Shadows(behind_a_diffuser, psfs=[1.0 * x]), "bp") for x in (own, other)]
    assert [each.reliable for each in verdicts] == [True, False]
    assert "do not bear" in verdicts[1].advice[0]


def test_autofocus_is_sure_of_a_far_distance_only_once_r1_is_measured():
    shadows = exposed(lights())
    assert "is unsure" in autofocus(shadows).advice[0]
    assert not solved(replace(shadows, distance_is_guessed=True), "bp")[1].reliable
    assert not autofocus(replace(shadows, corrections=Corrections(calibrated_at_um=2e5))).advice


def test_two_depths_refocus_at_each_and_come_all_into_focus():
    def halves(shadows):
        pixels = reconstruct(shadows, "bp").pixels[:, *shadows.lit]
        return [psnr(pixels[..., part], TRUTH[..., part]) for part in (np.s_[:30], np.s_[42:])]

    far, near = two_depths(), with_plate(two_depths().focused_at(5e4), object_size_um=25_200)
    assert np.array_equal(np.greater(halves(near), halves(far)), [True, False])
    score, result = solved(with_plate(far, other_distances_um=(5e4,)))
    assert (score > clean() - 2, result.reliable) == (True, True)
    assert result.report["depth_shares"] == pytest.approx([0.5, 0.5], abs=0.05)


def test_a_scenes_two_distances_are_found():
    score, result = solved(two_depths())
    assert (score > clean() - 2, result.reliable) == (True, True)
    assert 1 / np.array(result.report["distances_um"]) == pytest.approx([2e-5, 5e-6], abs=1e-6)
    assert "brought into focus" in result.advice[0]


@pytest.mark.parametrize("kind", ["bent", "stacked", "shared"])
def test_the_adjoints_are_the_adjoints(kind):
    shadows = replace(two_depths(), corrections=BENDS)
    generator = torch.Generator().manual_seed(0)
    operator = {
        "bent": lambda: Operator(shadows, CPU),
        "stacked": lambda: Stacked(shadows, CPU, (2e5, 5e4)),
        "shared": lambda: Shared(
            shadows, CPU, (2e5, 5e4), torch.rand(2, 72, 72, generator=generator)
        ),
    }[kind]()
    x, y = (torch.randn(n, generator=generator) for n in ((1, *operator.support), (2, 1, 128, 128)))
    there = (operator.weighted_(operator.forward(x), 2) * y).sum()
    assert float(there) == pytest.approx(float((x * operator.adjoint(y)).sum()), rel=2e-3)


def test_dark_colours_are_calmed_and_a_clean_picture_is_kept():
    truth = np.float32(scene() ** 2.2)
    noisy = truth + 0.01 * np.random.default_rng(0).standard_normal(truth.shape, np.float32)
    before, after, clean_after = (
        psnr(values_of(x), values_of(truth))
        for x in (noisy, calm_in_the_dark(noisy), calm_in_the_dark(truth))
    )
    assert (after > before + 2, clean_after > 35) == (True, True)


FOR_A_GPU = {
    "references": lambda: exposed(
        lights(),
        backgrounds=list(lamp()),
        flats=list(1 + lamp()),
        corrections=BENDS.changed(flip="both"),
    ),
    "lamp": lambda: replace(exposed(lights() + lamp()), bin=4),
    "wall": lambda: replace(walled(), bin=4),
    "found depths": lambda: replace(two_depths(), bin=4),
    "depths": lambda: with_plate(two_depths(), other_distances_um=(5e4,)),
    "psfs": lambda: exposed(lights(), psfs=psfs(4e4)[::-1] + psfs()[::-1]),
}


@pytest.mark.parametrize("case", FOR_A_GPU)
def test_a_gpu_gives_what_the_cpu_gives(case, monkeypatch):
    """On a pretend one, if there is none. Refitting is left out where it would only take time."""
    shadows, settings = FOR_A_GPU[case](), {"iterations": 8, "refit": case != "references"}
    expected = reconstruct(shadows, "admm", device="cpu", **settings)
    if torch.cuda.is_available():
        result = reconstruct(shadows, "admm", device="cuda", **settings)
        device, pixels = result.planes.device.type, result.pixels
    else:
        with PretendGpu(monkeypatch, counting=False):
            result = reconstruct(shadows, "admm", device="cuda", **settings)
            device, pixels = result.planes.device.type, result.pixels
    linear._latest.clear()
    assert (device, result.reliable) == ("cuda", expected.reliable)
    assert np.linalg.norm(pixels - expected.pixels) < 0.05 * np.linalg.norm(expected.pixels)
