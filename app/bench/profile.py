"""A bench profile: which devices a bench has, and its geometry."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    Field,
    SerializeAsAny,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from unlensed.app.bench.setup import Setup, setup_models, setup_names
from unlensed.drivers.camera.protocol import Capture
from unlensed.drivers.light.protocol import COLOURS, Colour
from unlensed.drivers.registry import Kind, add_driver, driver_class
from unlensed.drivers.stage.limits import Limits
from unlensed.reconstruction.colour.crosstalk import crosstalk_matrix
from unlensed.reconstruction.optics import Optics
from unlensed.resources.settings import Settings

add_driver("light", "display", f"{__package__}.display_light:DisplayLight")

CROSSTALK_HELP = (
    "Of a colour sensor: what red pixels read in red, green and blue light, then green pixels, "
    "then blue ones"
)


class BenchOptics(Optics):
    """The source's place is from the whole sensor's centre, with the stage at z = 0."""

    distance_at_zero_um: float = Field(
        description="From the sample to the sensor when the stage is at z = 0, or has none"
    )
    black_level: float | None = Field(
        None, description="What a pixel reads in the dark, in counts; by default the camera's word"
    )
    wavelengths_um: tuple[Annotated[float, Field(gt=0)], ...] = Field(
        (), title="Colour wavelengths", description="Of the red, green and blue light, for colour"
    )
    colours: Literal["in turn", "at once"] = Field(
        "in turn", description="In turn with a switched light, or at once on a colour sensor"
    )
    crosstalk: tuple[float, ...] = Field((), description=CROSSTALK_HELP)

    @model_validator(mode="before")
    @classmethod
    def _green_by_default(cls, values: Any) -> Any:
        listed = values.get("wavelengths_um") if isinstance(values, dict) else None
        if not (listed and isinstance(listed, list | tuple)):
            return values
        red_first = sorted(listed, reverse=True)
        return {"wavelength_um": red_first[len(listed) // 2], **values, "wavelengths_um": red_first}

    @model_validator(mode="after")
    def _check_colours(self) -> Self:
        if not self.wavelengths_um:
            if self.crosstalk or self.colours == "at once":
                raise ValueError('colour needs wavelengths, such as "638nm, 520nm, 450nm"')
            return self
        if not len(self.wavelengths_um) == len(set(self.wavelengths_um)) == len(COLOURS):
            raise ValueError("give three different wavelengths: those of red, green and blue")
        if self.wavelength_um not in self.wavelengths_um:
            raise ValueError(
                "the wavelength is that of the live view and of runs in one colour, so it must be "
                "one of the three wavelengths"
            )
        for each in self.wavelengths_um:
            Optics(**dict(self.plain) | {"wavelength_um": each})
        if self.crosstalk:
            crosstalk_matrix(self.crosstalk)
        return self

    @property
    def at_once(self) -> bool:
        return self.colours == "at once"

    @property
    def usual_colour(self) -> Colour | None:
        """The one light that shines unless another is asked for. None if all that there are do."""
        if self.at_once or not self.wavelengths_um:
            return None
        return COLOURS[self.wavelengths_um.index(self.wavelength_um)]

    @property
    def plain(self) -> Optics:
        return Optics(**self.model_dump(include=set(Optics.model_fields)))


class Device(Settings):
    """The options stay plain data, so that a run opens where its driver is not installed."""

    driver: str
    options: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def of(cls, driver: str, settings: BaseModel) -> Self:
        return cls(driver=driver, options=settings.model_dump(mode="json", exclude_unset=True))

    def settings(self, kind: Kind) -> BaseModel:
        model: type[BaseModel] = driver_class(kind, self.driver).Settings
        return model.model_validate(self.options)


class Profile(Settings):
    name: str = "Bench"
    optics: BenchOptics
    setup: SerializeAsAny[Setup] = Setup()
    """Stored under the name of its modality."""
    camera: Device
    capture: Capture = Capture()
    stage: Device | None = None
    limits: Limits | None = None
    light: Device | None = None

    @model_validator(mode="before")
    @classmethod
    def _read_setup(cls, values: object) -> object:
        if not isinstance(values, dict):
            return values
        kept = {key: value for key, value in values.items() if key in cls.model_fields}
        for key, table in values.items():
            if key in kept or table is None:
                continue
            if key not in (models := setup_models()):
                raise ValueError(f"[{key}] is not the table of a modality that is installed")
            if "setup" in kept:
                raise ValueError(f"a bench has one modality, so [{key}] is one too many")
            kept["setup"] = models[key].model_validate(table)
        return kept

    @model_serializer(mode="wrap")
    def _store_setup(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        values: dict[str, Any] = dump(self)
        table, own = values.pop("setup", None), self.setup.modality
        return values | {name: table if name == own else None for name in setup_names()}

    @model_validator(mode="after")
    def _check_clearance(self) -> Self:
        if self.stage and not self.limits:
            raise ValueError('a stage needs [limits], with at least away = "+z" or "-z"')
        ends_um = (self.limits.min_um, self.limits.max_um) if self.stage and self.limits else (0.0,)
        for z_um in ends_um:
            if z_um is None:
                continue
            if self.distance_at(z_um) <= 0:
                raise ValueError(
                    f"at z = {z_um:g} µm the sample would touch the sensor; "
                    "check min, max, away and distance_at_zero"
                )
            source_um = self.optics_at(self.distance_at(z_um)).source_distance_um
            if source_um is not None and self.distance_at(z_um) >= source_um:
                raise ValueError(
                    f"at z = {z_um:g} µm the sample would touch the source; check min, max, "
                    "moves, and that source_distance counts from the sensor"
                )
        return self

    @model_validator(mode="after")
    def _check_black_level(self) -> Self:
        if "black_level" in self.setup.unused_optics and self.optics.black_level is not None:
            table = self.setup.modality
            raise ValueError(f"this bench's black_level belongs in [{table}], not in [optics]")
        return self

    def black_level(self, cameras: float | None) -> float:
        """The black level in [optics], or else the camera's."""
        return (cameras or 0.0) if self.optics.black_level is None else self.optics.black_level

    @property
    def has_colours(self) -> bool:
        """Whether it can be recorded in red, green and blue light in turn."""
        return self.setup.has_colours or bool(self.optics.wavelengths_um)

    @property
    def simulated(self) -> bool:
        """Whether any of its devices is made up."""
        return any(
            device and device.driver.startswith("simulated")
            for device in (self.camera, self.stage, self.light)
        )

    def optics_at(self, distance_um: float) -> Optics:
        """With the sample this far from the sensor, which may have moved to get there."""
        return self.optics.plain.raised(distance_um - self.optics.distance_at_zero_um)

    def distance_at(self, z_um: float | None) -> float:
        """From the sample to the sensor."""
        sign = self.limits.sign if self.limits else 1
        return self.optics.distance_at_zero_um + sign * (z_um or 0)
