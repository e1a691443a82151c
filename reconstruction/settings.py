"""The base of every method's settings."""

from pydantic import BaseModel, ConfigDict


class MethodSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
