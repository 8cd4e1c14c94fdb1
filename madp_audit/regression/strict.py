"""Validation for what people write and merge: no unknown keys, and no text taken for a number."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _whole(value: Any) -> Any:
    """TOML reads 1e6 as a float."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


Count = Annotated[int, BeforeValidator(_whole), Field(gt=0)]
Draws = Annotated[int, Field(gt=0, le=10**15)]
Hits = Annotated[int, Field(ge=0)]
Text = Annotated[str, Field(pattern=r"\S")]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)
