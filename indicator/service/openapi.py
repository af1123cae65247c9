"""The OpenAPI document, made from the types that validate the calls."""

from inspect import getdoc
from typing import Any

from pydantic import TypeAdapter

from indicator.service import replies
from indicator.service.api import MAX_BODY_BYTES
from indicator.service.calls import CALLS

ERRORS = {
    "400": "Bad input. The message names the field.",
    "401": "The key is missing or wrong.",
    "403": "The call needs the write key, or comes from a page of another site.",
    "408": "The body took too long to arrive.",
    "413": f"The body has more than {MAX_BODY_BYTES:,} bytes.",
    "415": "The body is not sent as JSON.",
    "502": "Solr refused the service.",
    "503": "The target is down, or the service is overloaded. Retry-After says when to try again.",
}


def document() -> dict[str, Any]:
    kinds = [
        replies.Error,
        replies.Healthy,
        *(kind for call in CALLS.values() for kind in (call.body, call.reply)),
    ]
    schemas, definitions = TypeAdapter.json_schemas(
        [(kind, "validation", TypeAdapter(kind)) for kind in kinds],
        ref_template="#/components/schemas/{model}",
    )

    def json_of(kind: Any, description: str) -> dict[str, Any]:
        return {
            "description": description,
            "content": {"application/json": {"schema": schemas[kind, "validation"]}},
        }

    errors = {status: json_of(replies.Error, meaning) for status, meaning in ERRORS.items()}
    paths: dict[str, Any] = {}
    for path, call in CALLS.items():
        keys = ["writeKey"] if call.needs_write_key else ["readKey", "writeKey"]
        operation: dict[str, Any] = {
            "operationId": path.removeprefix("/v1/").replace("-", "_"),
            "description": getdoc(call.body),
            "security": [{key: []} for key in keys],
            "requestBody": {"required": True, **json_of(call.body, "The keywords of the client's method.")},
            "responses": {"200": json_of(call.reply, "The method's result."), **errors},
        }
        paths[path] = {"post": operation}
    health = {
        "200": json_of(replies.Healthy, "The worker is warm, and its target answers."),
        "503": errors["503"],
    }
    paths["/health"] = {"get": {"operationId": "health", "responses": health}}
    bearer = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "indicator", "version": "1"},
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"readKey": bearer, "writeKey": bearer},
        },
    }
