"""A bench profile: which devices a bench has, and its geometry."""

from typing import Any, Self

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
from unlensed.drivers.registry import Kind, add_driver, driver_class
from unlensed.drivers.stage.limits import Limits
from unlensed.reconstruction.optics import Optics
from unlensed.resources.settings import Settings

add_driver("light", "display", f"{__package__}.display_light:DisplayLight")


class BenchOptics(Optics):
    distance_at_zero_um: float = Field(
        description="From the sample to the sensor when the stage is at z = 0, or has none"
    )
    black_level: float | None = Field(
        None, description="What a pixel reads in the dark, in counts; by default the camera's word"
    )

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
            if z_um is not None and self.distance_at(z_um) <= 0:
                raise ValueError(
                    f"at z = {z_um:g} µm the sample would touch the sensor; "
                    "check min, max, away and distance_at_zero"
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
        return self.setup.has_colours

    @property
    def simulated(self) -> bool:
        """Whether any of its devices is made up."""
        return any(
            device and device.driver.startswith("simulated")
            for device in (self.camera, self.stage, self.light)
        )

    def distance_at(self, z_um: float | None) -> float:
        """From the sample to the sensor."""
        sign = self.limits.sign if self.limits else 1
        return self.optics.distance_at_zero_um + sign * (z_um or 0)
