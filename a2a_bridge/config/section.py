"""What all sections of the config share: how their keys are read, and what counts as not set."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator


def allow_blanks_and_variables(schema: dict[str, Any]) -> None:
    """An editor checks the file as it is typed, before its variables are expanded."""
    for key, field in schema["properties"].items():
        notes = {name: field.pop(name) for name in ("description", "default") if name in field}
        others = [{"type": "null"}, {"type": "string", "pattern": r"\$\{|^none$"}]
        schema["properties"][key] = notes | {"anyOf": [field, *others]}


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra=allow_blanks_and_variables,
        str_strip_whitespace=True,
        use_attribute_docstrings=True,
        validate_default=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _normalize_keys(cls, given: Any) -> Any:
        """Keys may be in any letter case, and a key with no value counts as not set."""
        if not isinstance(given, dict):
            return given
        keys = with_lowercase_keys(given)
        if len(keys) < len(given):
            raise ValueError("has the same key twice, in different letter case")
        unset = {key for key in cls.model_fields if is_blank(keys.get(key))}
        return {key: item for key, item in keys.items() if key not in unset}


def with_lowercase_keys(value: Any) -> dict[str, Any]:
    items = value.items() if isinstance(value, dict) else ()
    return {str(key).strip().lower(): item for key, item in items}


def known_keys() -> set[str]:
    return {key for section in sections() for key in section.model_fields}


def sections(base: type[Section] = Section) -> list[type[Section]]:
    return [one for child in base.__subclasses__() for one in (child, *sections(child))]


def is_word_none(value: Any) -> bool:
    """The word that switches off `auth`, or anything that a route would get from `defaults`."""
    return isinstance(value, str) and value.strip().lower() == "none"


def is_blank(value: Any) -> bool:
    """A section is blank if all its keys are, unless one is misspelt."""
    if isinstance(value, dict):
        keys = with_lowercase_keys(value)
        return keys.keys() <= known_keys() and all(map(is_blank, keys.values()))
    return value in (None, "")
