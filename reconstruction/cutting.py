"""Parts of a finished reconstruction, so that another view of it needs no solving."""

from dataclasses import replace

import torch.nn.functional as F

from unlensed.reconstruction.result import Image, Reconstruction


def part_of(
    solved: Reconstruction | Image,
    frame_shape: tuple[int, int],
    rows: slice,
    columns: slice,
    binning: int,
) -> Reconstruction | Image:
    """What lies over these pixels of its frames, binned. Beyond the frames it is zero."""
    planes, (height, width) = solved.planes, frame_shape
    fine = planes.shape[-1] // width
    top, left = max(rows.start, 0), max(columns.start, 0)
    planes = planes[..., fine * top : fine * rows.stop, fine * left : fine * columns.stop]
    beyond = -columns.start, columns.stop - width, -rows.start, rows.stop - height
    if max(beyond) > 0:
        planes = F.pad(planes, [fine * max(each, 0) for each in beyond])
    if binning == 1:
        return replace(solved, planes=planes)
    solved = replace(solved, planes=F.avg_pool2d(planes, binning))
    if isinstance(solved, Reconstruction) and solved.pitch_um:
        return replace(solved, pitch_um=solved.pitch_um * binning)
    return solved
