"""The options of an export, and their checks."""

import re
from typing import Self

from pydantic import Field, ValidationError, field_validator

from cluster.errors import InputError
from crawler.config import Section
from crawler.licences import LicenceFilter

ID_LENGTH = 20  # The hex digits of an id that name its file, and that tell images apart.
Shares = tuple[float, float, float]  # Of train, validation and test. They sum to 1.


class Options(Section):
    names: tuple[str, ...] | None = None
    ids: tuple[str, ...] | None = None  # Cut to `ID_LENGTH`.
    best: int | None = Field(None, ge=1)  # Of each name.
    diverse: int | None = Field(None, ge=1)  # Of each name.
    min_score: float | None = Field(None, ge=0, le=1)
    licence: LicenceFilter = "any"
    min_side: int | None = Field(None, ge=1)
    resize: int | None = Field(None, ge=1)
    split: Shares | None = None
    resplit: bool = False
    keep_metadata: bool = False

    @classmethod
    def checked(cls, **options: object) -> Self:
        """Validate the options. Raises `InputError` for the first that is wrong."""
        if options.get("best") is not None and options.get("diverse") is not None:
            raise InputError("Choose --best or --diverse, not both.")
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            first = error.errors()[0]
            why = first["msg"].removeprefix("Value error, ")
            given = "" if first["loc"][0] == "ids" else f" (got {first['input']!r})"
            raise InputError(f"{first['loc'][0]}: {why}{given}.") from None

    @field_validator("names", "ids", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value

    @field_validator("ids")
    @classmethod
    def _short_ids(cls, ids: tuple[str, ...] | None) -> tuple[str, ...] | None:
        for image_id in ids or ():
            if not re.fullmatch(f"[0-9a-fA-F]{{{ID_LENGTH},64}}", image_id):
                raise ValueError(f"{image_id[:80]!r} is not an id, or its first {ID_LENGTH} digits")
        return ids and tuple(sorted({image_id[:ID_LENGTH].lower() for image_id in ids}))

    @field_validator("split", mode="before")
    @classmethod
    def _shares(cls, value: str | list[float] | None) -> tuple[float, ...] | None:
        if value is None:
            return None
        parts = re.split(r"[\s,/:%]+", value.strip(" %")) if isinstance(value, str) else value
        shares = [float(part) for part in parts]
        if len(shares) not in (2, 3) or min(shares) < 0 or not 0 < sum(shares) < float("inf"):
            raise ValueError("give the shares of train, validation and test, as in 80/10/10")
        return tuple(share / sum(shares) for share in [*shares, 0][:3])
