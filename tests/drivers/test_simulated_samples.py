"""The simulated holographic bench's further samples and lights, against independent optics."""

import numpy as np
import pytest
from scipy import signal

from tests.fast_clock import FastClock
from tests.helpers import profile
from tests.optics_reference import propagate
from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.bench.bench import Bench
from unlensed.app.bench.profile_files import BUILT_IN, load_profile
from unlensed.app.runs.plan import Plan
from unlensed.drivers.simulated.cone import Cone
from unlensed.drivers.simulated.culture import UM3_PER_PG, Culture
from unlensed.drivers.simulated.optics import Grid
from unlensed.drivers.simulated.samples import FINE_ELEMENTS
from unlensed.drivers.simulated.slide import stained_slide
from unlensed.drivers.simulated.swimmers import Swimmers


def binned(fine, factor=2):
    return fine.reshape(len(fine) // factor, factor, -1, factor).mean((1, 3))


def likeness(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_bench_loads(name):
    made = load_profile(name)
    assert made.simulated and made.camera.settings("camera")


def test_the_fine_chart_goes_well_below_a_pixel():
    assert FINE_ELEMENTS[-1].bar_um < 0.45 * 1.34
    with Bench(profile("simulated-fine")) as bench:
        pixels = bench.camera.snap().pixels
    assert pixels.std() > 0.1 * pixels.mean()


@pytest.mark.parametrize("share", [0.5, 0.9])
def test_a_pixel_collects_the_light_on_its_active_area(share):
    def fringes(x_px):
        return 1 + np.cos(2 * np.pi * 0.75 * x_px)  # finer than the pixels can hold

    light = np.tile(fringes((np.arange(64) + 0.5) / 4), (8, 1)).astype(np.float32)
    within = 0.5 + share * np.linspace(-0.499, 0.499, 500)
    expected = fringes(np.arange(16)[:, None] + within).mean(1)
    assert Grid(1.34, 16, 4, share).collected(light)[0] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(("size_um", "bandwidth"), [(0, 0), (30, 0.03)])
def test_a_cone_is_a_spherical_wave_through_the_sample(size_um, bandwidth):
    """Off the axis and in several tiles, against one transform of the whole field."""
    far_um, distance_um, grid = 900, 150, Grid(1.34, 384)
    sample = stained_slide(768, 0.67, 0.532)
    cone = Cone(grid, 0.532, far_um, size_um, bandwidth)
    found = cone.intensity(sample, distance_um, (0.67, -1.34), (-20, -60), (100, 160))

    x_um = (np.arange(768) - 383.5) * 0.67
    path_um = np.sqrt((far_um - distance_um) ** 2 + x_um[:, None] ** 2 + x_um**2)
    fade = signal.windows.tukey(768, 0.2)
    lit = np.roll(sample, (1, -2), (0, 1)) * far_um / path_um * fade[:, None] * fade
    deviations = np.linspace(-2.5, 2.5, 7) if bandwidth else np.zeros(1)
    lights = [
        abs(propagate(lit * np.exp(2j * np.pi * path_um / each), distance_um, each, 0.67)) ** 2
        for each in 0.532 * (1 + bandwidth / 2.355 * deviations)
    ]
    light = np.average(lights, 0, np.exp(-(deviations**2) / 2))
    radius = size_um / 2 * distance_um / (far_um - distance_um) / 0.67
    disc = (radius + 0.5 - np.hypot(*np.ogrid[-8:9, -8:9])).clip(0, 1)
    expected = binned(signal.fftconvolve(light, disc / disc.sum(), "same"))[172:272, 132:292]
    assert (found - expected).std() < 0.06 * expected.std()
    assert found.mean() == pytest.approx(expected.mean(), rel=0.005)


def test_each_colour_has_its_own_hologram_and_a_colour_sensor_mixes_them():
    capture = {"region": "96x96", "exposure": "7ms"}
    with Bench(profile("simulated-colour", capture=capture)) as bench:
        frames = []
        for colour in "red", "green", "blue":
            with bench.showing(colour):
                frames.append(bench.camera.snap(average=4).pixels - 16)
    wave = propagate(stained_slide(1152, 0.67, 0.45), 800, 0.45, 0.67, (-0.8 / 0.67, 2 / 0.67))
    blue = binned(abs(wave) ** 2)[240:336, 240:336]
    assert likeness(frames[2], blue) > 0.99 > likeness(frames[1], blue)
    with Bench(profile("simulated-bayer", capture=capture)) as bench:
        mosaic = bench.camera.snap(average=4)
    assert mosaic.bayer == "RGGB"
    red = (frames[0] + 0.12 * frames[1] + 0.03 * frames[2])[::2, ::2]
    green = (0.18 * frames[0] + frames[1] + 0.25 * frames[2])[::2, 1::2]
    assert abs(mosaic.pixels[::2, ::2] - 16 - red).mean() < 0.02 * red.mean()
    assert abs(mosaic.pixels[::2, 1::2] - 16 - green).mean() < 0.02 * green.mean()


def test_a_culture_doubles_in_count_and_mass_and_is_the_same_each_time():
    culture = Culture(686, 3600)
    (_, first), (places_um, later) = culture.cells(0), culture.cells(3 * 3600 + 1)
    assert (len(later), later.sum()) == pytest.approx((8 * len(first), 8 * first.sum()), rel=0.01)
    path_um = np.angle(culture.transmittance(1024, 1.0, 0)) / (2 * np.pi)
    assert path_um.sum() * (686 / 1024) ** 2 / UM3_PER_PG == pytest.approx(first.sum(), rel=1e-3)
    assert culture.cells(3 * 3600 + 1)[0] == pytest.approx(places_um)
    assert len(culture.cells(5 * 3600)[1]) == len(first)  # seeded again


def test_a_fast_clock_grows_the_culture_and_stamps_its_frames(monkeypatch, tmp_path):
    clock, camera = FastClock(monkeypatch), {"doubling_time": "20h", "repeat_px": 128}
    with Bench(profile("simulated-culture", camera=camera)) as bench:
        plan, before = Plan(heights=1, time_points=3), bench.camera.snap().pixels
        run = Acquisition(bench, plan, tmp_path / "run", clock.after_each(1, 72_000)).run()
        assert bench.camera.snap().pixels.std() > 2 * before.std()
    assert (run.frames[2].time - run.frames[0].time).total_seconds() == pytest.approx(144_000)


def test_swimmers_are_where_they_say_and_at_their_speed(monkeypatch):
    clock, swimmers = FastClock(monkeypatch), Swimmers(256 * 1.34, 512, 40)
    made = profile("simulated-swimmers", camera={"repeat_px": 256}, capture={"region": "256x256"})
    with Bench(made) as bench:
        before = bench.camera.snap(average=8).pixels
        clock.skip(2)
        change = bench.camera.snap(average=8).pixels - before

    def light(age_s):
        x_um, wave = (np.arange(512) + 0.5) * 0.67, 1
        for number, (y, x, depth_um) in enumerate(swimmers.places_um(age_s)):
            away = [(x_um - at + 171.52) % 343.04 - 171.52 for at in (y, x)]
            disc = ((2 + number % 3 - np.hypot(away[0][:, None], away[1])) / 0.67 + 0.5).clip(0, 1)
            wave = wave + propagate(-0.8 * disc, 800 + depth_um, pitch_um=0.67)
        return binned(abs(wave) ** 2)

    assert likeness(change, light(2) - light(0)) > 0.95
    steps_um = [swimmers.places_um(t + 1e-3) - swimmers.places_um(t) for t in range(20)]
    assert np.linalg.norm(steps_um, axis=2).mean() == pytest.approx(0.04, rel=0.25)
