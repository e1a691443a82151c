"""Which geometries a holographic network may be used on."""

from collections.abc import Sequence

from unlensed.reconstruction.networks.metadata import WeightsMetadata
from unlensed.reconstruction.optics import Optics


def geometry_of(optics: Optics, distance_um: float) -> dict[str, float]:
    """The two numbers that fix how light spreads on a grid of pixels."""
    return {
        "wavelength_px": optics.medium_wavelength_um / optics.pitch_um,
        "fresnel_px": optics.fresnel_px(distance_um),
    }


def covers(metadata: WeightsMetadata, optics: Optics, distances_um: Sequence[float]) -> bool:
    here = geometry_of(optics, min(distances_um))
    return all(metadata.coverage[key][0] <= here[key] <= metadata.coverage[key][1] for key in here)


def check_coverage(
    metadata: WeightsMetadata, optics: Optics, distances_um: Sequence[float]
) -> None:
    """Outside its training a network still gives a picture, and nothing shows that it is wrong."""
    nearest_um, remedy = min(distances_um), "use compressive, or train weights for this bench"
    here = geometry_of(optics, 1)
    least, most = metadata.coverage["wavelength_px"]
    if not least <= here["wavelength_px"] <= most:
        finest_um, widest_um = (optics.medium_wavelength_um / each for each in (most, least))
        raise ValueError(
            f"at this wavelength the weights cover pixels of {finest_um:.3g} to {widest_um:.3g} "
            f"µm, not {optics.pitch_um:.3g} µm; {remedy}"
        )
    least_um, most_um = (each / here["fresnel_px"] for each in metadata.coverage["fresnel_px"])
    if not least_um <= nearest_um <= most_um:
        raise ValueError(
            f"with pixels of {optics.pitch_um:.3g} µm the weights cover distances of "
            f"{least_um:.0f} to {most_um:.0f} µm, not {nearest_um:.0f} µm; {remedy}"
        )
