"""`fft.filter_even` for the CPU, in cache-sized blocks on every core.

A response that is even in both frequencies scales sines and cosines alike, so real transforms
suffice. The image crosses main memory three times: along rows; down columns, where it is
transformed, scaled and transformed back; and along rows again.
"""

import weakref
from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np
import torch

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.core.passes import LINES_A_STEP, Pass, run_in_turn

_BLOCK_PIXELS = (100_000, 264_000)  # enough to hide the cost of a call; few enough for the cache


class CpuFilter:
    """Applies a pair of responses to images of one size, one call at a time."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.shape = height, width = shape
        # A spare column on the left pairs each cosine with its sine: 0, c0, c1, s1, c2, s2, ...
        self._paired = fft.staggered_zeros((2, height, 2 * (width // 2 + 1)), np.float32)
        self._responses = np.empty((2, width // 2 + 1, height // 2 + 1), np.complex64)
        self._dropped: deque[np.ndarray] = deque(maxlen=1)
        cores, pixels = torch.get_num_threads(), height * width
        block = min(max(pixels // (4 * cores), _BLOCK_PIXELS[0]), _BLOCK_PIXELS[1])
        threads = range(min(cores, -(-pixels // block)))
        # Narrow blocks of columns would waste most of each read from memory.
        lengths = width, min(height, 2048)
        rows, columns = (max(block // n // LINES_A_STEP, 1) * LINES_A_STEP for n in lengths)
        self._rows = [fft.staggered_zeros((2, rows, width), np.float32) for _ in threads]
        self._columns = [fft.staggered_zeros((3, columns, height), np.float32) for _ in threads]

    def set_responses(self, columns: slice, responses: Sequence[torch.Tensor]) -> None:
        """Both responses at some of the fx >= 0, each as (fx, fy >= 0). They are overwritten."""
        for response, stored in zip(responses, self._responses, strict=True):
            response /= self.shape[0] * self.shape[1]
            # Writing each value twice gives the same order of cosines and sines down the columns.
            torch.complex(response, response, out=torch.from_numpy(stored[columns]))

    def apply(
        self, image: np.ndarray, right: np.ndarray, below: np.ndarray, *, magnitude: bool
    ) -> np.ndarray:
        """Filter `image`, extended by two strips, and crop the strips off again.

        Returns the two planes or, with `magnitude`, their hypotenuse.
        """
        height, width = image.shape
        planes = self._paired[..., 1 : self.shape[1] + 1]
        responses = self._responses.view(np.float32)[..., 1 : self.shape[0] + 1]
        result = self._new_result(image.shape if magnitude else (2, *image.shape))

        def along_rows(rows: slice, scratch: np.ndarray) -> None:
            block, inside = scratch[0], len(image[rows])
            block[:inside, :width], block[:inside, width:] = image[rows], right[rows]
            block[inside:] = below[max(rows.start - height, 0) : max(rows.stop - height, 0)]
            fft.real_lines(block, planes[0, rows], forward=True)

        def down_columns(columns: slice, scratch: np.ndarray) -> None:
            lines, spectrum, product = scratch
            cv2.transpose(self._paired[0, :, columns], lines)
            fft.real_lines(lines, spectrum, forward=True)
            for plane, response in zip(self._paired, responses, strict=True):
                response = response[columns.start // 2 : columns.stop // 2]
                for kind in (0, 1):  # cosines, then sines
                    cv2.multiply(spectrum[kind::2], response, product[kind::2])
                fft.real_lines(product, lines, forward=False)
                cv2.transpose(lines, plane[:, columns])

        def back_along_rows(rows: slice, scratch: np.ndarray) -> None:
            for plane, block in zip(planes, scratch, strict=True):
                fft.real_lines(plane[rows], block, forward=False)
            if magnitude:
                cv2.magnitude(scratch[0, :, :width], scratch[1, :, :width], result[rows])
            else:
                result[:, rows] = scratch[..., :width]

        run_in_turn(
            Pass(along_rows, self.shape[0], self._rows),
            Pass(down_columns, self._paired.shape[2], self._columns),
            Pass(back_along_rows, height, self._rows),
        )
        return result

    def _new_result(self, shape: tuple[int, ...]) -> np.ndarray:
        """Reuses the memory of a result that the caller has dropped: fresh pages are slow."""
        memory = self._dropped.pop() if self._dropped else None
        if memory is None or memory.shape != shape:
            memory = np.empty(shape, np.float32)
        # Through a memoryview, so that every view the caller takes keeps `lease` alive.
        lease = np.asarray(memory.data)
        weakref.finalize(lease, self._dropped.append, memory)
        return lease
