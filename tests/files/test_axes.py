"""Time, position, height and channel come from the file, or from what the user says."""

import itertools
from pathlib import Path

import h5py
import hdf5storage
import numpy as np
import ome_types
import pytest
import tifffile
import zarr
from astropy.io import fits
from ome_types import model
from PIL import Image
from scipy.io import savemat

from tests.files.writers import (
    HEIGHT,
    WIDTH,
    frames_of,
    opened,
    pictures,
    write_fits,
    write_micromanager,
    write_tiff,
)
from unlensed.drivers.image_files.planes import UnreadableImage

TZC = pictures(2, 5, 3)
STACK = TZC[0, :, 0]
equal = np.testing.assert_array_equal


@pytest.mark.parametrize("order", ["".join(x) for x in itertools.permutations("TZC")])
@pytest.mark.parametrize("name", ["a.ome.tif", "a.tif"])
def test_axes_in_any_order(order, name):
    stored = TZC.transpose(*map("TZC".index, order), 3, 4)
    write_tiff(name, stored, metadata={"axes": f"{order}YX"})
    equal(frames_of(opened(name, channel=2)), TZC[:, :, 1])
    equal(frames_of(first := opened(name)), TZC[:, :, 0])
    assert "first of 3 channels" in first.notes[0]


def test_an_imagej_hyperstack_with_its_steps():
    stated = {"axes": "TZCYX", "spacing": 0.05, "unit": "mm", "finterval": 2, "tunit": "min"}
    write_tiff("a.tif", TZC, imagej=True, resolution=(500, 500), metadata=stated)
    equal(frames_of(series := opened("a.tif", channel=3)), TZC[:, :, 2])
    assert (series.pitch_um, series.times_s) == (2, [0, 120])
    assert series.heights_um(1) == [0, 50, 100, 150, 200]


def test_each_planes_own_height_and_time():
    heights_nm, times_ms = [9e5, 8e5, 6.5e5, 6e5, 2e5], [0] * 5 + [1500] * 5
    planes = {"PositionZ": heights_nm * 2, "PositionZUnit": ["nm"] * 10}
    planes |= {"DeltaT": times_ms, "DeltaTUnit": ["ms"] * 10}
    write_tiff("a.ome.tif", TZC[:, :, 0], metadata={"axes": "TZYX", "Plane": planes})
    series = opened("a.ome.tif")
    assert (series.heights_um(1), series.times_s) == ([900, 800, 650, 600, 200], [0, 1.5])


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}])
def test_a_movie_is_never_heights_unless_the_user_insists(options):
    write_tiff("a.tif", STACK, metadata={"axes": "TYX"}, **options)
    equal(frames_of(opened("a.tif", stack=True)), STACK[:, None])
    equal(frames_of(opened("a.tif", axes="z")), STACK[None])


@pytest.mark.parametrize(
    "options", [{}, {"imagej": True}, {"ome": True}, {"metadata": None, "compression": "lzw"}]
)
def test_planes_of_no_certain_kind_are_what_the_user_says(options):
    write_tiff("a.tif", STACK, **options)
    assert opened("a.tif").question
    for told in opened("a.tif", stack=True), opened("a.tif", distances=range(5)):
        equal(frames_of(told), STACK[None])
        assert not told.question
    equal(frames_of(opened("a.tif", channel=4)), STACK[None, 3:4])
    equal(frames_of(opened("a.tif", axes="t")), STACK[:, None])


def test_imagejs_slices_may_be_a_movie():
    write_tiff("a.tif", STACK, imagej=True, metadata={"axes": "ZYX"})
    equal(frames_of(opened("a.tif", movie=True)), STACK[:, None])


@pytest.mark.parametrize("count", [3, 4])
def test_a_short_stack_that_tifffile_saved_as_colour(count):
    write_tiff("a.tif", STACK[:count], photometric="rgb", planarconfig="separate")
    equal(frames_of(opened("a.tif", stack=True)), STACK[None, :count])
    equal(frames_of(opened("a.tif"))[0, 0], np.dstack(STACK[:3]))


def test_channels_named_as_colours_are_one_picture():
    names = {"Name": ["Red", "Green", "Blue"]}
    write_tiff("a.ome.tif", STACK[:3], metadata={"axes": "CYX", "Channel": names})
    equal(frames_of(opened("a.ome.tif"))[0, 0], np.dstack(STACK[:3]))
    equal(frames_of(opened("a.ome.tif", channel="blue"))[0, 0], STACK[2])
    with pytest.raises(UnreadableImage, match="no channel 4, only Red, Green, Blue"):
        opened("a.ome.tif", channel=4)


def test_positions():
    with tifffile.TiffWriter("a.ome.tif") as file:
        for pitch, stack in enumerate(TZC[:, :, 0], 1):
            stated = {"axes": "ZYX", "PhysicalSizeX": pitch}
            file.write(stack, photometric="minisblack", metadata=stated)
    equal(frames_of(second := opened("a.ome.tif", position=2)), TZC[1:, :, 0])
    assert second.pitch_um == 2
    assert "first of 2 positions" in opened("a.ome.tif").notes[0]
    with pytest.raises(UnreadableImage, match="2 positions, so none numbered 3"):
        opened("a.ome.tif", position=3)


def test_micromanager():
    planes = pictures(2, 3, 4, 2)
    summary = {"PixelSize_um": 1.5, "z-step_um": 20, "Interval_ms": 500, "ChNames": ["A", "B"]}
    write_micromanager(path := Path("a_MMStack.ome.tif"), planes, summary)
    equal(frames_of(series := opened(path, position=3, channel="b")), planes[:, 2, :, 1])
    assert (series.pitch_um, series.times_s) == (1.5, [0, 0.5])
    assert series.heights_um(0) == [0, 20, 40, 60]


@pytest.fixture
def companion():
    """The files' names run against the order of the heights."""
    Path("set").mkdir()
    blocks, main = [], "urn:uuid:00000000-0000-0000-0000-000000000099"
    for number, (t, z) in enumerate(np.ndindex(2, 5)):
        name, uuid = f"f{9 - number}.ome.tif", f"{main[:-2]}{number:02}"
        pointer = model.OME.BinaryOnly(metadata_file="a.companion.ome", uuid=main)
        xml = ome_types.to_xml(model.OME(uuid=uuid, binary_only=pointer))
        write_tiff(f"set/{name}", TZC[t, z, 0], description=xml, metadata=None)
        file = model.TiffData.UUID(value=uuid, file_name=name)
        blocks.append(model.TiffData(first_t=t, first_z=z, ifd=0, plane_count=1, uuid=file))
    sizes = {"size_x": WIDTH, "size_y": HEIGHT, "size_z": 5, "size_t": 2, "size_c": 1}
    pixels = model.Pixels(
        dimension_order="XYZCT", type="uint16", tiff_data_blocks=blocks, **sizes,
        physical_size_x=0.002, physical_size_x_unit="mm",
    )  # fmt: skip
    whole = model.OME(uuid=main, images=[model.Image(pixels=pixels)])
    Path("set/a.companion.ome").write_text(ome_types.to_xml(whole), "utf-8")


@pytest.mark.parametrize("given", ["set/a.companion.ome", "set/f3.ome.tif", "set/*.tif", "set"])
def test_a_set_with_a_companion_file(companion, given):
    equal(frames_of(series := opened(given)), TZC[:, :, 0])
    assert series.pitch_um == 2


def test_a_missing_file_of_a_set_is_not_read_as_black(companion):
    Path("set/f2.ome.tif").unlink()
    with pytest.raises(UnreadableImage, match="missing"):
        frames_of(opened("set"))


def test_some_files_of_a_set_are_read_alone(companion):
    equal(frames_of(opened("set/f0.ome.tif", "set/f1.ome.tif"))[0], TZC[1, :2:-1, 0])


@pytest.mark.parametrize("number", ["0.4", "0.5"])
@pytest.mark.filterwarnings("ignore")  # the writer's own
def test_ome_zarr(number):
    from ome_zarr.format import format_from_version
    from ome_zarr.writer import write_image

    version = format_from_version(number)
    units = {"t": "minute", "z": "millimeter", "y": "nanometer", "x": "nanometer"}
    scale = {"t": 1, "c": 1, "z": 0.1, "y": 1500, "x": 1500}
    root = zarr.create_group("a.zarr", zarr_format=version.zarr_format)
    for name, gain in ("0", 1), ("1", 2):
        write_image(
            gain * TZC.swapaxes(1, 2), root.create_group(name), [2], fmt=version, axes="tczyx",
            scale=scale, axes_units=units,
        )  # fmt: skip
    equal(frames_of(series := opened("a.zarr", position=2, channel=2)), 2 * TZC[:, :, 1])
    assert (series.pitch_um, series.times_s, series.heights_um(0)[1]) == (1.5, [0, 60], 100)


def by_h5py(name, array):
    with h5py.File(name, "w") as file:
        file["camera/frames"], file["z"] = array, np.arange(5.0)


ARRAY_WRITERS = {
    "a.npy": np.save,
    "a.npz": lambda name, array: np.savez_compressed(name, frames=array, z=np.arange(5.0)),
    "a.mat": lambda name, array: savemat(name, {"frames": array, "z": np.arange(5.0), "s": "x"}),
    "struct.mat": lambda name, array: savemat(name, {"scan": {"frames": array, "z": 1.0}}),
    "7.3.mat": lambda name, array: hdf5storage.savemat(name, {"frames": array, "s": "text"}),
    "a.h5": by_h5py,
    "a.zarr": lambda name, array: zarr.create_array(name, data=np.ascontiguousarray(array)),
    "a.tif": write_tiff,
}


@pytest.mark.parametrize("name", ARRAY_WRITERS)
@pytest.mark.parametrize("count", [2, 3, 4, 5])
@pytest.mark.parametrize("frames_axis", [0, 2])
def test_a_bare_array_with_its_heights_first_or_last(name, count, frames_axis):
    ARRAY_WRITERS[name](name, np.moveaxis(STACK[:count], 0, frames_axis))
    equal(frames_of(opened(name, stack=True)), STACK[None, :count])


@pytest.mark.parametrize("name", ARRAY_WRITERS)
def test_a_bare_array_of_four_axes(name):
    series = TZC[:, :, 0]
    ARRAY_WRITERS[name](name, series.transpose(2, 3, 1, 0) if "mat" in name else series)
    equal(frames_of(opened(name, stack=True)), series)
    equal(frames_of(opened(name, distances=[1, 2])), series.swapaxes(0, 1))


def test_the_user_names_an_arrays_axes():
    np.save("a.npy", TZC[:, :, 0].transpose(3, 1, 2, 0))
    equal(frames_of(opened("a.npy", axes="xzyt")), TZC[:, :, 0])
    savemat("a.mat", {"a": TZC[:, :, 0].transpose(2, 3, 0, 1)})
    equal(frames_of(opened("a.mat", axes="yxtz")), TZC[:, :, 0])
    with pytest.raises(UnreadableImage, match="--axes z does not fit"):
        opened("a.mat", axes="z")


def test_a_movie_with_more_frames_than_rows():
    np.save("a.npy", movie := pictures(200))
    savemat("a.mat", {"movie": np.moveaxis(movie, 0, 2)})
    for name in "a.npy", "a.mat":
        equal(frames_of(opened(name, movie=True))[:, 0], movie)


def test_one_of_several_variables():
    with h5py.File("a.h5", "w") as file:
        file["dark"] = 0 * STACK[0]
        for k, frame in enumerate(STACK):
            file[f"scan/z{k + 8}"] = frame
    with pytest.raises(UnreadableImage, match=r"6 images \(dark, scan/z10.*--variable"):
        opened("a.h5")
    equal(frames_of(opened("a.h5", variable="/scan/z9"))[0], STACK[1:2])
    equal(frames_of(opened("a.h5", variable="scan", stack=True))[0], STACK)
    with pytest.raises(UnreadableImage, match="no variable light"):
        opened("a.h5", variable="light")


@pytest.mark.parametrize("save", [savemat, hdf5storage.savemat])
def test_a_matlab_cell_array(save):
    cells = np.empty((1, 5), object)
    cells[0, :] = list(STACK)
    save("a.mat", {"scan": cells})
    equal(frames_of(opened("a.mat", variable="scan", stack=True))[0], STACK)


def test_hdf5_labels_and_voxel_size():
    with h5py.File("a.h5", "w") as file:
        data = file.create_dataset("data", data=TZC[:, :, 0].swapaxes(0, 1))
        data.attrs["element_size_um"] = 30, 2, 2
        for axis, label in zip(data.dims, "ztyx", strict=True):
            axis.label = label
    equal(frames_of(series := opened("a.h5")), TZC[:, :, 0])
    assert (series.pitch_um, series.heights_um(0)[1]) == (2, 30)


def test_a_fits_cube_keeps_its_rows_in_stored_order():
    write_fits(Path("a.fits"), STACK * 15, XPIXSZ=2.4, BAYERPAT="RGGB", XBAYROFF=1)
    equal(frames_of(series := opened("a.fits", stack=True))[0], STACK * 15)
    assert (series.pitch_um, series.sensor.bayer) == (2.4, "GRBG")


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4"])
@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_a_fits_extension_of_any_type(dtype, kind):
    pixels = (STACK[0] // 16).astype(dtype)
    options = (
        {"compression_type": "GZIP_1", "quantize_level": 0} if kind is fits.CompImageHDU else {}
    )
    fits.HDUList([fits.PrimaryHDU(), kind(pixels.copy(), **options)]).writeto("a.fits")
    equal(frames_of(opened("a.fits"))[0, 0], pixels)


@pytest.mark.parametrize("marked", [0, 1])
@pytest.mark.parametrize("place", [0, 5])
def test_a_thumbnail_page_is_skipped(marked, place):
    pages = [Image.fromarray(frame) for frame in STACK]
    pages.insert(place, Image.fromarray(STACK[0, ::4, ::4].copy()))
    pages[place].encoderinfo = {"tiffinfo": {254: marked}}
    pages[0].save("a.tif", save_all=True, append_images=pages[1:])
    equal(frames_of(opened("a.tif", stack=True))[0], STACK)
