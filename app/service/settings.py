"""What an operator can set, by flag or in the environment."""

import os
from typing import Annotated

from pydantic import ByteSize, Field, NonNegativeInt, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from graphdef_ir.schemas.options import DEFAULT_LIMITS, Limits

_PREFIX = "GRAPHDEF_IR_"

Size = Annotated[ByteSize, Field(gt=0)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Settings(BaseSettings):
    """docs/operations.md describes each of these."""

    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    # Capped, because a container sees all the cores of its host.
    workers: PositiveInt = min(os.cpu_count() or 1, 8)
    max_queue: NonNegativeInt = 32
    max_body: Size = ByteSize(2**30)
    max_nodes: PositiveInt = DEFAULT_LIMITS.max_nodes
    max_nesting: PositiveInt = DEFAULT_LIMITS.max_nesting
    max_seconds: Seconds = 300
    max_memory: Size = ByteSize(12 * 2**30)
    client_timeout: Seconds = 30

    @property
    def limits(self) -> Limits:
        return Limits(
            max_nodes=self.max_nodes,
            max_nesting=self.max_nesting,
            max_unpacked=int(self.max_body),
            read_beside=False,
            run_tensorflow=False,
        )

    def cite(self, name: str) -> str:
        """A setting's value and how to change it, for the message of a refusal."""
        value = getattr(self, name)
        shown = value.human_readable() if isinstance(value, ByteSize) else f"{value:g}"
        return f"{name} is {shown} (set by {spellings(name)})"


def spellings(name: str) -> str:
    return f"--{name.replace('_', '-')} or {_PREFIX}{name.upper()}"
