"""GenICam pixel formats. Decoded here, as harvesters gets three wrong and leaves row padding in."""

import math
import re
from dataclasses import dataclass

import numpy as np

from unlensed.drivers.camera.protocol import IncompleteFrame
from unlensed.drivers.device import DeviceError

_NAME = re.compile(r"(Mono|Bayer(RG|GR|GB|BG)|RGBa?|BGRa?)(8|10|12|14|16)(p|Packed)?")
_LIBCAMERA_NAME = re.compile(r"(?:S(RGGB|GRBG|GBRG|BGGR)|R)(8|10|12|14|16)(?:_(CSI2P))?")
_MOSAICS = {"RG": "RGGB", "GR": "GRBG", "GB": "GBRG", "BG": "BGGR"}


@dataclass(frozen=True)
class PixelFormat:
    channels: str
    """M for one channel; otherwise their order, such as BGRa."""
    bits: int
    packing: str | None
    bayer: str | None

    @classmethod
    def named(cls, name: str) -> "PixelFormat | None":
        """By GenICam's name or libcamera's. None for what holds no plain intensities, like YUV."""
        if match := _LIBCAMERA_NAME.fullmatch(name):
            bayer, bits, packing = match.groups()
            return cls("M", int(bits), packing if int(bits) % 8 else None, bayer)
        if not (match := _NAME.fullmatch(name)):
            return None
        layout, mosaic, bits, packing = match.groups()
        if layout == "Mono" or mosaic:
            return cls("M", int(bits), packing, _MOSAICS.get(mosaic))
        # GigE Vision's RGB12Packed and its kin are interleaved, but not bit-packed.
        return None if packing == "p" else cls(layout, int(bits), None, None)

    @property
    def stored_bits(self) -> int:
        """Of one value."""
        if self.packing:
            return 12 if self.packing == "Packed" else self.bits
        return 8 if self.bits == 8 else 16

    def bytes_for(self, pixels: int) -> int:
        return -(-pixels * len(self.channels) * self.stored_bits // 8)

    def decode(self, data: np.ndarray, width: int, height: int, row_padding: int) -> np.ndarray:
        """A new array from the bytes of a buffer."""
        # Without padding, a packed row may end in the middle of a byte.
        rows, row_px = (height, width) if row_padding else (1, width * height)
        row_bytes = self.bytes_for(row_px)
        if len(data) < rows * (row_bytes + row_padding) - row_padding:
            raise IncompleteFrame("the camera sent fewer bytes than its pixel format needs")
        lines = np.lib.stride_tricks.as_strided(
            data, (rows, row_bytes), (row_bytes + row_padding, 1)
        )
        if self.packing:
            unpacked = self._unpack(lines)[:, :row_px]
            return np.ascontiguousarray(unpacked).reshape(height, width)
        pixels = lines.view(np.uint8 if self.bits == 8 else "<u2")
        if self.channels == "M":
            return pixels.copy().reshape(height, width)
        colours = pixels.reshape(height, width, -1)[..., :3]
        return colours[..., :: -1 if self.channels[0] == "B" else 1].copy()

    def _unpack(self, lines: np.ndarray) -> np.ndarray:
        stored_bits = self.stored_bits
        group_bytes = math.lcm(stored_bits, 8) // 8
        if spare := -lines.shape[1] % group_bytes:
            lines = np.pad(lines, ((0, 0), (0, spare)))
        groups = lines.reshape(len(lines), -1, group_bytes)
        pixels = np.zeros((*groups.shape[:2], group_bytes * 8 // stored_bits), np.uint16)
        for index in range(pixels.shape[2]):
            if self.packing == "Packed":  # high bytes outside, the low bits between them
                low = self.bits - 8
                value = groups[..., 2 * index].astype(np.uint16) << low
                value |= (groups[..., 1] >> 4 * index) & (2**low - 1)
            elif self.packing == "CSI2P":  # each pixel's high byte, then a stream of the low bits
                low = self.bits - 8
                first, shift = divmod(8 * pixels.shape[2] + index * low, 8)
                rest = groups[..., first].astype(np.uint16) >> shift
                if shift + low > 8:
                    rest |= groups[..., first + 1].astype(np.uint16) << 8 - shift
                value = groups[..., index].astype(np.uint16) << low | rest & (2**low - 1)
            else:  # one stream of bits, least significant first
                first, shift = divmod(index * self.bits, 8)
                value = groups[..., first].astype(np.uint16) >> shift
                for byte in range(1, -(-(shift + self.bits) // 8)):
                    value |= groups[..., first + byte].astype(np.uint16) << 8 * byte - shift
            pixels[..., index] = value & (2**self.bits - 1)
        return pixels.reshape(len(lines), -1)


def format_named(name: str) -> PixelFormat:
    if not (found := PixelFormat.named(name)):
        raise DeviceError(f"the camera sends {name}; choose a Mono, Bayer or RGB pixel format")
    return found


@dataclass(frozen=True)
class RawImage:
    """The bytes of a buffer, and how to read them."""

    data: np.ndarray
    form: PixelFormat
    width: int
    height: int
    row_padding: int

    def decode(self) -> np.ndarray:
        return self.form.decode(self.data, self.width, self.height, self.row_padding)
