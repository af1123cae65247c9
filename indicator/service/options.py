"""The base of the bodies."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from indicator.errors import IndicatorError
from indicator.serving import request

checked = request._checked


class Options(BaseModel):
    model_config = request.Request.model_config

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate({name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[-1]
        raise IndicatorError(f"Option {'.'.join(map(str, problem['loc']))!r:.80}: {problem['msg']}.")
