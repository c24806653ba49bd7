"""The OpenAPI document of a model."""

from typing import Any

from mlpcli import __version__
from mlpcli.api.serve import PredictionOptions, PredictionService

_ERRORS = {
    "400": "The JSON or the query is malformed",
    "413": "The body is too large",
    "422": "The model cannot use a record or a parameter",
}


def create_openapi_document(service: PredictionService, requires_token: bool) -> dict[str, Any]:
    """Describe the endpoints, with the columns and the query parameters that the model of `service` takes."""
    parameters = [_describe_parameter("strict", "Refuse cells unlike those of training", type="boolean")]
    if service.supports(PredictionOptions(threshold=0.5)):
        description = "Predict the positive class from this probability"
        parameters.append(_describe_parameter("threshold", description, type="number", minimum=0, maximum=1))
    if has_intervals := service.supports(interval_options := PredictionOptions(interval=0.5)):
        description = "Add the bounds `lower` and `upper` at this level"
        parameters.append(_describe_parameter("interval", description, type="number", minimum=0.5, maximum=0.99))
    errors = _ERRORS | ({"401": "The bearer token is missing or wrong"} if requires_token else {})
    predict = {
        "operationId": "predict",
        "summary": "Predict for a record or a list of records",
        "parameters": parameters,
        "requestBody": {"required": True, **_describe_content(_refer_to_one_or_many("Record"))},
        "responses": {
            "200": {"description": "An answer for each record", **_describe_content(_refer_to_one_or_many("Answer"))},
            **{code: {"description": text, **_describe_content(_refer_to("Error"))} for code, text in errors.items()},
        },
        "security": [{"bearer": []}] if requires_token else [],
    }
    health = {"operationId": "checkHealth", "responses": {"200": {"description": "The model is loaded"}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "mlp serve", "version": __version__},
        "paths": {"/predict": {"post": predict}, "/health": {"get": health}},
        "components": {
            "schemas": {
                "Record": service.create_record_schema(),
                "Answer": service.create_answer_schema(interval_options if has_intervals else PredictionOptions()),
                "Error": {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]},
            },
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


def _describe_parameter(name: str, description: str, **schema: Any) -> dict[str, Any]:
    return {"name": name, "in": "query", "description": description, "schema": schema}


def _describe_content(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}


def _refer_to(name: str) -> dict[str, Any]:
    return {"$ref": f"#/components/schemas/{name}"}


def _refer_to_one_or_many(name: str) -> dict[str, Any]:
    return {"oneOf": [_refer_to(name), {"type": "array", "items": _refer_to(name)}]}
