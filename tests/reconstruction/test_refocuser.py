import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.optics_reference import propagate
from unlensed.reconstruction import Refocuser
from unlensed.reconstruction.core import fft
from unlensed.reconstruction.core.passes import Pass

pytestmark = pytest.mark.usefixtures("backend")
BENCH = {"wavelength_um": 0.532, "pitch_um": 1.34, "device": "cpu"}
CASES = {
    "odd": ((255, 301), 1.34, 1.0, 300),
    "non-square": ((120, 1000), 1.34, 1.0, 1000),
    "2048": ((2048, 2048), 1.34, 1.0, 800),
    "prime": ((1009, 521), 1.34, 1.0, 5000),
    "sub-wavelength": ((256, 384), 0.2, 1.0, 20),
    "medium": ((300, 256), 0.35, 1.33, 40),
}


def error(result, expected):
    return np.abs(result - expected).max() / np.abs(expected).max()


@pytest.mark.parametrize("case", CASES)
def test_agrees_with_double_precision(case):
    shape, pitch_um, index, z_um = CASES[case]
    frame = np.random.default_rng(0).integers(0, 4096, shape, np.uint16)
    refocuser = Refocuser(
        shape, **BENCH | {"pitch_um": pitch_um}, medium_index=index, distance_um=z_um, pad=False
    )
    expected = propagate(frame, -z_um, 0.532 / index, pitch_um)
    assert error(refocuser.field(frame), expected) < 1e-5
    assert error(refocuser.amplitude(frame), abs(expected)) < 1e-5
    assert error(abs(expected) * np.exp(1j * refocuser.phase(frame)), expected) < 1e-5


@pytest.mark.parametrize("case", CASES)
def test_a_grating_gives_its_analytic_talbot_pattern(case):
    (height, width), pitch_um, index, z_um = CASES[case]
    y, x = np.ogrid[:height, :width]
    grating = np.cos(2 * np.pi * (y * (height // 7) / height + x * (width // 5) / width))
    frequency = np.hypot(height // 7 / height, width // 5 / width) / pitch_um
    delay = 2 * np.pi * z_um * (np.sqrt((index / 0.532) ** 2 - frequency**2) - index / 0.532)
    refocuser = Refocuser(
        (height, width),
        **BENCH | {"pitch_um": pitch_um},
        medium_index=index,
        distance_um=z_um,
        pad=False,
    )
    assert error(refocuser.field(1 + 0.5 * grating), 1 + 0.5 * grating * np.exp(-1j * delay)) < 1e-5


@pytest.mark.parametrize(("pitch_um", "z_um"), [(1.34, 200), (1.34, 900), (0.2, 10)])
def test_the_padded_default_matches_unbounded_space(pitch_um, z_um):
    y, x = np.ogrid[:201, :260]
    frame = 1 - 0.8 * np.exp(-((y - 90) ** 2 + (x - 150) ** 2) / 50)
    expected = propagate(np.pad(frame, 700, constant_values=1), -z_um, pitch_um=pitch_um)[
        700:-700, 700:-700
    ]
    refocuser = Refocuser(frame.shape, **BENCH | {"pitch_um": pitch_um}, distance_um=z_um)
    assert error(refocuser.field(frame), expected) < 1e-5


@pytest.mark.parametrize("z_um", [300, 1000, 20_000])
def test_fringes_do_not_wrap_around(z_um):
    """Some of a sharp speck's light does cross the whole frame, so compare with a far wider pad."""
    frame = np.ones((256, 400))
    frame[126:130, 20:23] = 0
    expected = (
        propagate(np.pad(frame, 1800, constant_values=1)[1200:-1200] - 1, -z_um)[
            600:-600, 1800:-1800
        ]
        + 1
    )
    far_side = np.s_[:, 340:]
    padded, periodic = (
        np.abs(Refocuser(frame.shape, **BENCH, distance_um=z_um, pad=pad).field(frame) - expected)[
            far_side
        ].mean()
        for pad in (True, False)
    )
    assert padded < (0.1 if z_um < 5000 else 0.5) * periodic


def test_uneven_light_does_not_ring_at_the_edges():
    frame = np.linspace(0.5, 1.5, 600)[None] * np.linspace(1.2, 0.8, 500)[:, None]
    amplitude = Refocuser(frame.shape, **BENCH, distance_um=800).amplitude(frame)
    with_a_step = abs(propagate(np.pad(frame, 200, constant_values=1), -800))[200:-200, 200:-200]
    assert np.abs(amplitude - frame).max() < np.abs(with_a_step - frame).max() / 5


def test_a_longer_optical_path_has_a_larger_phase():
    y, x = np.ogrid[-128:128, -128:128]
    hologram = abs(propagate(np.exp(0.3j * (y**2 + x**2 < 9)), 400)) ** 2
    phase = Refocuser(hologram.shape, **BENCH, distance_um=400).phase(hologram)
    assert phase[128, 128] == pytest.approx(0.3, abs=0.05)
    assert abs(np.median(phase)) < 1e-3


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(height=st.integers(1, 70), width=st.integers(1, 70), z_um=st.floats(-500, 500))
def test_any_small_shape(height, width, z_um):
    frame = np.random.default_rng(0).random((height, width)) + 0.5
    refocuser = Refocuser(frame.shape, **BENCH, distance_um=z_um, pad=False)
    expected = propagate(frame, -z_um)
    assert error(refocuser.field(frame), expected) < 1e-5
    assert error(refocuser.amplitude(frame), abs(expected)) < 1e-5
    flat = Refocuser(frame.shape, **BENCH, distance_um=z_um).amplitude(np.full_like(frame, 3))
    assert flat == pytest.approx(np.full_like(frame, 3), rel=1e-5)


def test_a_new_distance_is_as_good_as_a_new_refocuser():
    frame = np.random.default_rng(0).random((200, 300), np.float32)
    refocuser = Refocuser(frame.shape, **BENCH, distance_um=100)
    for z_um in (100, 101, 900, 100):
        refocuser.distance_um = z_um
        expected = Refocuser(frame.shape, **BENCH, distance_um=z_um).amplitude(frame)
        assert error(refocuser.amplitude(frame), expected) < 1e-6


def test_results_outlive_later_calls_from_any_thread():
    frames = np.random.default_rng(0).random((8, 400, 400), np.float32)
    refocuser = Refocuser((400, 400), **BENCH, distance_um=300)
    expected = [refocuser.amplitude(frame).copy()[5:9] for frame in frames]
    views = list(ThreadPoolExecutor(3).map(lambda frame: refocuser.amplitude(frame)[5:9], frames))
    assert error(np.array(views), np.array(expected)) < 1e-6


@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "i4", "u4", "f2", "f8"])
def test_any_type_and_memory_order(dtype):
    frame = np.random.default_rng(0).integers(0, 200, (40, 50))
    refocuser = Refocuser(frame.shape, **BENCH, distance_um=50)
    expected = refocuser.amplitude(frame.astype("f4"))
    for same in (
        frame.astype(dtype),
        np.asfortranarray(frame, dtype),
        frame[::-1].astype(dtype)[::-1],
    ):
        assert error(refocuser.amplitude(same), expected) < 1e-6


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pitch_um": 0}, "pitch"),
        ({"wavelength_um": 532}, "check both units"),
        ({"distance_um": float("nan")}, "not a distance"),
        ({"medium_index": 0.5}, "medium_index"),
        ({"device": "cuda:99"}, "not available"),
        ({"shape": (100_000, 100_000)}, "limit"),
        ({"shape": (8, 8, 3)}, "height and a width"),
    ],
)
def test_impossible_values_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        Refocuser(**BENCH | {"shape": (8, 8), "distance_um": 10} | changes)


def test_bad_frames_are_refused_and_leave_no_trace():
    refocuser, good = Refocuser((8, 8), **BENCH, distance_um=10), np.ones((8, 8))
    for frame, message in (
        (np.ones((8, 9)), "shape"),
        (good * 1j, "real"),
        (np.where(np.eye(8), np.nan, 1), "NaN"),
    ):
        with pytest.raises(ValueError, match=message):
            refocuser.amplitude(frame)
    assert refocuser.amplitude(good) == pytest.approx(good, rel=1e-5)


@pytest.mark.parametrize("threads", [2, 3])
@pytest.mark.parametrize("pad", [False, True])
def test_several_threads_share_the_work_and_agree_with_one(threads, pad, monkeypatch):
    """The suite's processes have one thread each, so this asks for more."""
    frames = np.random.default_rng(0).integers(0, 4096, (2, 701, 900), np.uint16)
    worked, finish, before = set(), Pass.finish, torch.get_num_threads()

    def results(count):
        torch.set_num_threads(count)
        refocuser = Refocuser(frames[0].shape, **BENCH, distance_um=500, pad=pad)
        return [(refocuser.field(frame), refocuser.amplitude(frame)) for frame in frames]

    try:
        alone = results(1)
        monkeypatch.setattr(
            Pass, "finish", lambda *given: worked.add(threading.get_ident()) or finish(*given)
        )
        together = results(threads)
    finally:
        torch.set_num_threads(before)
    assert len(worked) == (threads if fft.ducc else 0)  # torch has threads of its own
    assert error(np.array(together), np.array(alone)) < 1e-5
    if not pad:
        assert error(together[1][0], propagate(frames[1], -500, 0.532, 1.34)) < 1e-5
