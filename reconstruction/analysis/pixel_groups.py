"""Sums and extremes over labelled pixels, taken run by run along the rows."""

from functools import cached_property

import numpy as np


class PixelGroups:
    """The pixels of a label image, in reading order. Results are by label, from 1."""

    def __init__(self, labels: np.ndarray, count: int) -> None:
        self.count, self.shape = count, labels.shape
        flat, width = labels.ravel(), labels.shape[1]
        changes = np.empty(flat.size + 1, bool)
        np.not_equal(flat[1:], flat[:-1], out=changes[1:-1])
        changes[::width] = True
        bounds = np.flatnonzero(changes)
        kept = np.flatnonzero(flat[bounds[:-1]])
        self.starts, self.lengths = bounds[kept], bounds[kept + 1] - bounds[kept]
        self.owners = flat[self.starts].astype(np.intp) - 1
        self.rows, self.columns = np.divmod(self.starts, width)
        self._offsets = self.lengths.cumsum() - self.lengths

    @cached_property
    def places(self) -> np.ndarray:
        """In the flattened image."""
        places = np.repeat(self.starts - self._offsets, self.lengths)
        places += np.arange(len(places))
        return places

    @cached_property
    def areas(self) -> np.ndarray:
        return self.over_runs(self.lengths)

    def of(self, image: np.ndarray) -> np.ndarray:
        """Its value at each pixel."""
        return image.ravel().take(self.places)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From a value for each label, one for each pixel."""
        return np.repeat(values[self.owners], self.lengths)

    def sum(self, values: np.ndarray) -> np.ndarray:
        return self.over_runs(self.along_runs(values))

    def along_runs(self, values: np.ndarray) -> np.ndarray:
        """The sum over each run."""
        return np.add.reduceat(values, self._offsets, dtype=np.float32)

    def most(self, values: np.ndarray) -> np.ndarray:
        """Of values that are not negative."""
        most = np.zeros(self.count, values.dtype)
        np.maximum.at(most, self.owners, np.maximum.reduceat(values, self._offsets))
        return most

    def over_runs(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners, values, self.count).astype(float)

    @cached_property
    def boxes(self) -> np.ndarray:
        """The first row and column of each, and those just past its last."""
        boxes = np.tile(np.array([*self.shape, 0, 0])[:, None], self.count)
        np.minimum.at(boxes[0], self.owners, self.rows)
        np.minimum.at(boxes[1], self.owners, self.columns)
        np.maximum.at(boxes[2], self.owners, self.rows + 1)
        np.maximum.at(boxes[3], self.owners, self.columns + self.lengths)
        return boxes.T

    def painted(self, values: np.ndarray) -> np.ndarray:
        """An image with a value for each pixel, and 0 elsewhere."""
        image = np.zeros(self.shape, values.dtype)
        image.ravel()[self.places] = values
        return image
