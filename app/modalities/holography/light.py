"""What light a stack was taken in: one wavelength, three colours, or one for each frame."""

from dataclasses import dataclass

from unlensed.app.frames.stack import Stack
from unlensed.app.modalities.given import Geometry
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.colour.holograms import ColourHolograms
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.optics import Optics


@dataclass(frozen=True)
class Light:
    optics: Optics
    colours_um: tuple[float, ...] = ()
    """Of red, green and blue, if every frame holds all three."""
    crosstalk: tuple[float, ...] = ()


def crosstalk_advice(holograms: Holograms) -> list[str]:
    is_mosaic = holograms.bayer and holograms.frames[0].ndim == 2
    if not (is_mosaic and isinstance(holograms, ColourHolograms)) or holograms.crosstalk:
        return []
    return [
        "No crosstalk was removed, so the colours are paler than the sample's. Give --crosstalk, "
        "or a --background under each light alone, named red, green and blue."
    ]


def light_of(stack: Stack, geometry: Geometry) -> Light:
    """As the source states it, with what the user says."""
    listed = geometry.wavelength_um
    colours_um = tuple(sorted(set(listed), reverse=True)) or stack.colours_um
    if (chosen := _chosen(stack, geometry)) and len(colours_um) > 1 and not stack.in_turn:
        geometry = geometry.model_copy(update={"wavelength_um": (_chosen_um(chosen, listed),)})
        colours_um = ()
    optics = geometry.optics(stack.optics, stack.pitch_um)
    if len(colours_um) < 2 or stack.images[0].wavelength_um:
        if stack.colours_um:
            raise ValueError(
                f"{stack.name} is in three colours; give three wavelengths, or choose a --channel"
            )
        if geometry.crosstalk:
            raise ValueError("--crosstalk is for frames in three colours, with all three in use")
        return Light(optics)
    if len(colours_um) != len(COLOURS):
        raise ValueError(
            f"colour frames take three wavelengths, of red, green and blue, not {len(colours_um)}"
        )
    if stack.in_turn:
        if geometry.crosstalk:
            raise ValueError("colours that were lit in turn have no --crosstalk")
        return Light(optics, colours_um)
    if stack.profile and stack.profile.optics.usual_colour:
        raise ValueError(f"{stack.name} was recorded in one colour, so it has one wavelength")
    if stack.bayer and stack.bayer_is_guessed:
        raise ValueError(
            f"{stack.name} does not say which pixels are red; give --bayer {stack.bayer} or "
            f"{stack.bayer[::-1]}"
        )
    stored = stack.profile.optics.crosstalk if stack.profile else ()
    return Light(optics, colours_um, geometry.crosstalk or stored)


def frame_count(stack: Stack, geometry: Geometry) -> int:
    """Each colour of a frame counts, as three wavelengths remove the twin as heights do."""
    several = len(set(geometry.wavelength_um)) > 1 and not _chosen(stack, geometry)
    in_colour = stack.colours_um or (several and not stack.images[0].wavelength_um)
    return len(stack.images) * (len(COLOURS) if in_colour else 1)


def _chosen(stack: Stack, geometry: Geometry) -> int | str | None:
    return stack.colour or (None if stack.profile else geometry.channel)


def _chosen_um(channel: int | str, listed: tuple[float, ...]) -> float:
    if isinstance(channel, int) and channel <= len(listed):
        return listed[channel - 1]
    names = [str(each) for each in COLOURS]
    if (name := str(channel).lower()) in names and len(set(listed)) == len(names):
        return sorted(set(listed), reverse=True)[names.index(name)]
    raise ValueError(f"give the one wavelength of the channel {channel}")
