"""Videos are read a frame at a time, in any order."""

import tracemalloc
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from tests.files.writers import HEIGHT, WIDTH, frames_of, opened, pictures, write_ser, write_video
from unlensed.drivers.image_files.planes import UnreadableImage

MOVIE, DEEP = pictures(40, dtype="u1", most=255), pictures(6)
JUMPS = 0, 39, 17, 18, 3, 3, 30, 12, 11, 38
equal = np.testing.assert_array_equal


@pytest.mark.parametrize(
    ("name", "codec", "layout", "options", "within"),
    [
        ("a.avi", "rawvideo", "gray", None, 0),
        ("rgb.avi", "rawvideo", "bgr24", None, 0),
        ("a.avi", "ffv1", "gray", None, 0),
        ("a.mkv", "ffv1", "gray", None, 0),
        ("a.mp4", "libx264", "yuv420p", {"crf": "0", "g": "12"}, 0.5),
        ("a.mp4", "libx264", "yuv420p", {"x264-params": "qp=4:b-adapt=0:keyint=12:scenecut=0"}, 1),
        ("a.avi", "libx264", "yuv420p", {"x264-params": "qp=4:b-adapt=0:keyint=12:scenecut=0"}, 1),
        ("a.mkv", "libx264", "yuv420p", {"x264-params": "qp=4:b-adapt=0:keyint=12:scenecut=0"}, 1),
    ],
)
def test_any_frame_of_a_video(name, codec, layout, options, within):
    write_video(name, MOVIE, codec, layout, given="gray", options=options)
    series = opened(name)
    assert series.times_s == pytest.approx(np.arange(40) / 25)
    for number in (*JUMPS, *range(40)):
        assert np.abs(series.image(number, 0).read() - 1.0 * MOVIE[number]).mean() <= within
    series.close()
    assert np.abs(series.image(25, 0).read() - 1.0 * MOVIE[25]).mean() <= within


def test_opencvs_motion_jpeg_in_colour():
    writer = cv2.VideoWriter(
        "a.avi", cv2.CAP_OPENCV_MJPEG, cv2.VideoWriter.fourcc(*"MJPG"), 10, (WIDTH, HEIGHT)
    )
    for pixels in MOVIE:
        writer.write(np.dstack([pixels // 4, pixels, pixels // 2]))
    writer.release()
    green = frames_of(opened("a.avi", channel="green"))[:, 0]
    assert np.abs(green - 1.0 * MOVIE).mean() < 4


def test_a_video_of_twelve_bits_keeps_its_counts():
    equal(frames_of(opened(write_video("a.mkv", DEEP, "ffv1", "gray12le")))[:, 0], DEEP)


def test_a_phones_video_states_its_gamma_and_its_turn():
    def tune(stream):
        stream.codec_context.color_trc = 1
        stream.set_display_rotation(90)

    encoded = np.rint(255 * (1.099 * (MOVIE / 255) ** 0.45 - 0.099)).astype("u1")
    write_video(
        "a.mp4", encoded, "libx264", "yuv420p", given="gray", options={"qp": "0"}, tune=tune
    )
    assert np.abs(opened("a.mp4").image(5, 0).read() - np.rot90(MOVIE[5])).mean() < 1


def test_a_video_in_several_files():
    for part in 1, 2:
        write_video(f"part{part}.avi", MOVIE[: 25 if part == 1 else 7], "ffv1", "gray")
    equal(frames_of(opened("part*.avi"))[:, 0], [*MOVIE[:25], *MOVIE[:7]])


def test_a_video_that_is_cut_short_gives_no_wrong_frame():
    path = write_video(Path("a.avi"), MOVIE, "rawvideo", "gray")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    series = opened(path)
    equal(series.image(10, 0).read(), MOVIE[10])
    assert series.time_points < 21
    assert "cut short" in series.notes[0]


def test_a_playlist_is_not_a_video():
    write_video("other.avi", MOVIE, "ffv1", "gray")
    Path("a.avi").write_text("ffconcat version 1.0\nfile other.avi\n")
    with pytest.raises(UnreadableImage, match=r"a\.avi"):
        opened("a.avi")


@pytest.mark.parametrize("flag", [0, 1])
@pytest.mark.parametrize("order", "<>")
def test_ser_whichever_way_its_byte_order_is_flagged(flag, order):
    ticks = 638 * 10**15 + np.array([0, 1, 2, 4, 5, 9]) * 10**5
    series = opened(write_ser(Path("a.ser"), DEEP, 9, flag, order, ticks))
    equal(frames_of(series)[:, 0], DEEP)
    assert series.times_s == pytest.approx([0, 0.01, 0.02, 0.04, 0.05, 0.09])
    assert series.sensor.bayer == "GRBG"


def test_ser_in_colour_as_ffmpeg_reads_it():
    write_ser(Path("a.ser"), np.stack([MOVIE, MOVIE // 2, MOVIE // 3], -1), colour=101)
    with av.open("a.ser") as file:
        theirs = [frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)]
    equal(frames_of(opened("a.ser"))[:, 0], theirs)


@pytest.mark.parametrize("name", ["a.avi", "a.ser"])
def test_a_long_video_is_read_in_flat_memory(name):
    movie = np.tile(MOVIE, (100, 1, 1))
    write_ser(Path(name), movie) if "ser" in name else write_video(name, movie, "rawvideo", "gray")
    tracemalloc.start()
    series = opened(name)
    total = sum(int(series.image(k, 0).read().sum()) for k in range(series.time_points))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == movie.sum()
    assert peak_bytes < movie.nbytes / 8
