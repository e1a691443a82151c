"""What the images of a result show, and where their pixels lie."""

from pydantic import Field

from unlensed.resources.settings import Settings


class Channel(Settings):
    """What an image of a result shows."""

    name: str = Field(min_length=1)
    unit: str = ""
    wrapped: bool = False
    """Whether it is a phase within ±π."""
    from_zero: bool = False
    """Whether zero is shown as black, as for the light of a scene."""
    levels: tuple[float, float] | None = None
    """Black and white, if they are fixed, as for a picture whose colours must not be stretched."""
    linear_light: bool = False
    """Whether its values are linear light, which is shown through the sRGB curve."""
    planes: tuple[str, ...] = ()
    """The names of its planes, such as colours, if it is (plane, y, x) rather than (y, x)."""
    wavelength_um: float | None = None
    plane_wavelengths_um: tuple[float, ...] = ()
    """One for each plane, if they differ."""
    stem: str | None = Field(None, pattern=r"^[\w-]+$")
    """The start of its file's name, if that is not its own name."""

    @property
    def file(self) -> str:
        return f"{self.stem or self.name}.ome.tif"

    def separated(self) -> list["Channel"]:
        """A channel of its own for each plane."""
        wavelengths_um = self.plane_wavelengths_um or [self.wavelength_um] * len(self.planes)
        single = self.model_copy(update={"planes": (), "plane_wavelengths_um": ()})
        each_plane = [
            single.model_copy(update={"name": name, "wavelength_um": wavelength_um})
            for name, wavelength_um in zip(self.planes, wavelengths_um, strict=True)
        ]
        return each_plane or [self]


class Grid(Settings):
    """Where the pixels of a result lie."""

    pitch_um: float | None = Field(gt=0)
    """At the sample or object. None if there is no scale, and lengths are in pixels."""
    sensor_pitch_um: float | None = Field(None, gt=0)
    """What a pixel spans on the sensor, if image files should state that in place of the pitch."""
    magnification: float = Field(1.0, gt=0)
    """Of a sample's shadow, if the result lies on the sensor: lengths there over those here."""
    origin_um: tuple[float, float] = (0.0, 0.0)
    """The x and y of the top left corner, from the frame's corner or from the optical axis."""
    z_um: float | None = None
    """From the sensor, if the result is a plane in a volume."""
    object_px: tuple[int, int] | None = None
    """The height and width of the centred part that holds the object, if the rest is empty."""

    @property
    def step(self) -> float:
        """What a pixel spans: in micrometres or, with no scale, in pixels."""
        return self.pitch_um or 1.0

    @property
    def file_pitch_um(self) -> float | None:
        """The pixel size that image files state."""
        return self.sensor_pitch_um or self.pitch_um
