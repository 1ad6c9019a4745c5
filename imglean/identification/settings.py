"""The section `identify` of a run's settings. It imports nothing heavy."""

from pydantic import Field

from crawler.config import Section


class IdentifySettings(Section):
    min_confidence: float = Field(default=0.5, ge=0, le=1)
    shortlist: int = Field(default=12, ge=1, le=1000)
    second_look: int = Field(default=6, ge=0, le=100)
