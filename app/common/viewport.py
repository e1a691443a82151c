"""The part of a frame that is being looked at."""

from dataclasses import dataclass

Box = tuple[float, float, float, float]
"""Left, top, right and bottom."""


@dataclass(frozen=True)
class Viewport:
    """The visible part of a frame, with the margin from which light diffracts into it."""

    rows: slice
    columns: slice
    inner: tuple[slice, slice]
    """The visible part within the cut, in binned pixels."""
    binning: int

    @property
    def box(self) -> Box:
        """Where the visible part lies in the frame."""
        rows, columns = self.inner
        top = self.rows.start
        left = self.columns.start
        scale = self.binning
        return (
            left + columns.start * scale,
            top + rows.start * scale,
            left + columns.stop * scale,
            top + rows.stop * scale,
        )
