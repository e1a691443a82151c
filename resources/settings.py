"""The base of all settings. It is here as drivers and reconstruction may not import each other."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Validated, frozen options. A name ends in its unit."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
