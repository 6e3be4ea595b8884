from typing import Annotated

from pydantic import Field

from mathmill.api.base import Schema

_Session = Annotated[str, Field(pattern=r"^[A-Za-z][-+\w.]*$", max_length=200)]
_DAY = 86_400


class Isabelle(Schema):
    """How proofs are checked."""

    session: _Session = "HOL-Number_Theory"
    """The Isabelle session that proofs are checked in. It is built first if it has no heap image."""
    include_sessions: list[_Session] = Field(["HOL-Analysis"], max_length=64)
    """Other sessions whose theories a problem may import. They are loaded from source when one does."""
    directories: list[Annotated[str, Field(min_length=1, max_length=1000)]] = Field([], max_length=16)
    """Folders that define more sessions, such as `thys` of the Archive of Formal Proofs."""
    start_seconds: float = Field(3600, gt=0, le=_DAY)
    """The time to build and start the session, and again to load a problem's imports."""
    check_seconds: float = Field(60, gt=0, le=_DAY)
    """The time for one pass over a proof."""
    sledgehammer_seconds: int = Field(30, ge=1, le=_DAY)
    """Sledgehammer's time for one gap."""
    proof_seconds: float = Field(600, gt=0, le=_DAY)
    """No further gap is tried once the passes over a sketch have taken this long in all."""
