import numpy as np
import pytest

from tests.helpers import fza_profile, profile
from tests.optics_reference import propagate
from unlensed.app.api import reconstruct, record
from unlensed.app.bench.bench import Bench
from unlensed.app.bench.exposure import auto_expose
from unlensed.app.bench.profile_files import load_profile
from unlensed.app.modalities.given import Geometry
from unlensed.app.processing.request import Request
from unlensed.app.runs.plan import Plan
from unlensed.drivers.device import DeviceError
from unlensed.drivers.simulated.samples import phase_cells
from unlensed.reconstruction.core.saturation import saturated_share


def test_it_is_the_reference_bench_with_uneven_light():
    with Bench(load_profile()) as bench:
        frame = bench.camera.snap()
    assert bench.profile.simulated
    assert (frame.pixels.shape, frame.pixels.dtype, frame.full_scale) == (
        (3456, 4608),
        np.uint16,
        4095,
    )
    assert np.median(frame.pixels[:300, -300:]) < 0.8 * np.median(
        frame.pixels[1600:1900, 1800:2100]
    )


def test_the_hologram_follows_the_true_height_and_drift():
    made = profile(
        "simulated-cells",
        camera={"drift": 0.05},
        stage={"height_error": "3um"},
        capture={"region": "256x256"},
    )
    with Bench(made) as bench:
        bench.stage.move_to(50)
        frame = bench.camera.snap(average=8).pixels

    def match(z_um, drift_um):
        shift = np.array([0.6, 0.8]) * drift_um / 0.67
        wave = propagate(phase_cells(2304, 0.67), 800 + z_um, pitch_um=0.67, shift_px=shift)
        expected = (abs(wave) ** 2).reshape(1152, 2, 1152, 2).mean((1, 3))[448:704, 448:704]
        return np.corrcoef(frame.ravel(), expected.ravel())[0, 1]

    true_um = 50 + 3 * np.sin(50 / 4.3)
    best = match(true_um, 0.05 * true_um)
    assert best > 0.99
    assert best > max(match(50, 0.05 * true_um), match(true_um, 0))


def test_binning_keeps_the_part_of_the_sensor():
    with Bench(profile(capture={"region": "128x96+400+200"})) as bench:
        assert str(bench.camera.adjust(binning=2).region) == "64x48+200+100"
        assert bench.camera.snap().pixels.shape == (48, 64)
        bench.camera.adjust(region=None)
        assert str(bench.camera.adjust(binning=1).region) == "4608x3456+0+0"


def test_exposure_gain_noise_and_saturation():
    with Bench(profile(camera={"sample": "blank"})) as bench:

        def snap(**changes):
            bench.camera.adjust(**changes)
            return bench.camera.snap().pixels.astype(float)

        short = snap(exposure_s=0.002)
        again = snap()
        long = snap(exposure_s=0.008)
        amplified = snap(gain_db=6.0206)
        assert (long.mean() - 16) / (short.mean() - 16) == pytest.approx(4, rel=0.02)
        assert (amplified.mean() - 16) / (long.mean() - 16) == pytest.approx(2, rel=0.02)
        assert (short - again).std() / 2**0.5 == pytest.approx(800**0.5 / 2.5, rel=0.1)
        assert saturated_share(snap(exposure_s=0.1), 4095) == 1


@pytest.mark.parametrize("start", ["20us", "1s"])
def test_auto_exposure_fills_the_range_without_saturating(start):
    with Bench(profile(capture={"exposure": start})) as bench:
        auto_expose(bench.camera)
        assert 0.7 * 4095 < bench.camera.snap().pixels.max() < 4095


def test_auto_exposure_in_the_dark_says_so_and_changes_nothing():
    with Bench(profile()) as bench:
        bench.switch_light(False)
        with pytest.raises(DeviceError, match="too dark"):
            auto_expose(bench.camera)
        assert bench.camera.capture.exposure_s == 0.01


def test_the_black_level_is_the_sensors_own_and_is_told():
    with Bench(profile(capture={"region": "256x256+4352+0"})) as bench:  # where the beam is weakest
        dark = bench.take_reference("dark")
    assert dark.black_level == 16
    assert dark.pixels.mean() == pytest.approx(16, abs=0.1)
    with Bench(fza_profile()) as bench:
        bench.switch_light(False)
        frame = bench.camera.snap()
    assert frame.pixels.mean() == pytest.approx(frame.black_level, abs=0.1)


def test_a_background_is_without_the_sample_and_keeps_the_picture(tmp_path):
    with Bench(profile("simulated-cells", capture={"region": "256x256"})) as bench:
        plain = record(bench, Plan(heights=1), tmp_path / "plain")
        background = bench.take_reference("background").pixels
        flattened = record(bench, Plan(heights=1), tmp_path / "flattened")
    assert flattened.holograms().background is not None
    assert background.std() < 0.015 * background.mean()
    request = Request(method="asm", geometry=Geometry(distance_um=(800,)))
    before, after = (reconstruct(run, request).phase for run in (plain, flattened))
    assert np.corrcoef(before.ravel(), after.ravel())[0, 1] > 0.9
    assert after[124:132, 124:132].mean() - np.median(after) > 0.5  # a cell of 1 rad
