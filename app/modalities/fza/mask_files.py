"""A mask as files for a mask shop."""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

from unlensed.app.modalities.fza.mask import MaskDesign
from unlensed.app.storage.files import new_folder

_GRID_UM = 0.001
_MOST_VERTICES = 4000  # in one polygon; GDSII allows 8,191


def write_mask(mask: MaskDesign, folder: Path) -> list[str]:
    """`mask.gds` and `mask.svg`, in which what is drawn is clear, and `report.txt`."""
    report = mask.report()
    with new_folder(folder) as scratch:
        _write_gds(mask, scratch / "mask.gds")
        _write_svg(mask, scratch / "mask.svg")
        (scratch / "report.txt").write_text("\n".join([*report, ""]), "utf-8")
    return report


def _write_gds(mask: MaskDesign, path: Path) -> None:
    import gdstk

    library = gdstk.Library("FZA", unit=1e-6, precision=_GRID_UM * 1e-6)
    cell = library.new_cell("MASK")
    tolerance_um = max(mask.finest_zone_um / 500, _GRID_UM)
    for x, y, inner, outer in mask.clear_rings():
        cell.add(gdstk.ellipse((x, y), outer, inner or None, tolerance=tolerance_um, layer=1))
    library.write_gds(path, max_points=_MOST_VERTICES)


def _write_svg(mask: MaskDesign, path: Path) -> None:
    """At true size: chrome is black."""
    width, height = mask.size_um
    box = {"x": f"{-width / 2}", "y": f"{-height / 2}", "width": f"{width}", "height": f"{height}"}
    root = Element(
        "svg",
        xmlns="http://www.w3.org/2000/svg",
        width=f"{width / 1e3}mm",
        height=f"{height / 1e3}mm",
        viewBox=" ".join(box.values()),
    )
    SubElement(root, "rect", box, fill="black")
    for x, y, radius, clear in mask.discs():
        fill = "white" if clear else "black"
        SubElement(root, "circle", cx=f"{x}", cy=f"{-y}", r=f"{radius:.3f}", fill=fill)
    ElementTree(root).write(path, "utf-8", xml_declaration=True)
