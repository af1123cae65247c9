"""The bases of the values that are stored, and of the settings."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from indicator.errors import IndicatorError


class Frozen(BaseModel):
    """A value that is stored or printed as JSON."""

    model_config = ConfigDict(
        frozen=True, use_attribute_docstrings=True, validate_by_name=True, serialize_by_alias=True
    )


class SettingsGroup(BaseModel):
    """Frozen settings that reject unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            problem = error.errors()[-1]
            key = problem["loc"][0] if problem["loc"] else type(self).__name__
            if problem["type"] == "extra_forbidden":
                known = ", ".join(type(self).model_fields)
                raise IndicatorError(f"Unknown setting {key!r}. The settings here are: {known}.") from None
            raise IndicatorError(
                f"Setting {key!r} cannot be {problem['input']!r}. {problem['msg']}."
            ) from None

    def but(self, **changes: Any) -> Self:
        """A validated copy with these changes. A change of None keeps the current value."""
        given = {key: value for key, value in changes.items() if value is not None}
        if not given:
            return self
        return type(self)(**({key: getattr(self, key) for key in self.model_fields_set} | given))

    def without(self, *keys: str) -> Self:
        """A copy with these settings back at their defaults."""
        return type(self)(**{key: getattr(self, key) for key in self.model_fields_set - set(keys)})
