"""A route's `upstream`: one URL, or a list of the instances of one agent."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter, WrapValidator

from a2a_bridge.config import values as v
from a2a_bridge.config.section import Section


class Instance(Section):
    url: v.Url
    """Its base URL. The store knows the instance by this."""
    weight: Annotated[int, Field(ge=0, le=10**6)] = 1
    """Its share of new work. With 0 it serves only the tasks and contexts that it has."""

    @property
    def display_url(self) -> str:
        """The URL as it may be shown. A query can hold a secret."""
        return self.url.partition("?")[0]

    @property
    def canonical_url(self) -> str:
        """The same for all spellings of one URL."""
        return self.display_url.rstrip("/")


def _with_url(given: Any) -> Any:
    return {"url": given} if isinstance(given, str) else given


_Listed = Annotated[Instance, BeforeValidator(_with_url, Instance | str)]
_URL: TypeAdapter[str] = TypeAdapter(v.Url)
_LIST = TypeAdapter(list[_Listed])


def _upstream(given: Any, _: object) -> list[Instance] | str:
    """Validates a URL or a list by hand, because a union would report each fault twice."""
    if not isinstance(given, list):
        if not isinstance(given, str):
            raise ValueError("must be a URL, or a list of instances")
        return _URL.validate_python(given.strip())
    instances = _LIST.validate_python(given)
    if not any(one.weight for one in instances):
        raise ValueError("must have an instance whose weight is above 0")
    names = [one.canonical_url for one in instances]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise ValueError(f"lists {twice} twice")
    return instances


Upstream = Annotated[list[_Listed] | str, WrapValidator(_upstream)]
