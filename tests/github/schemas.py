"""GitHub's published schemas, to which the fake holds every request and its own replies."""

import json
import re
from functools import cache

import graphql
from openapi_schema_validator import OAS30Validator

from tests import tools


@cache
def _rest():
    return json.loads(tools.GITHUB_REST.read_text())


@cache
def graphql_schema():
    return graphql.build_schema(tools.GITHUB_GRAPHQL.read_text(), assume_valid=True)


def _followed(node):
    while "$ref" in node:
        *_, kind, name = node["$ref"].split("/")
        node = _rest()["components"][kind][name]
    return node


def _validate(value, schema):
    OAS30Validator({"allOf": [schema], "components": _rest()["components"]}).validate(value)


class Operation:
    def __init__(self, method, template):
        self._described = _rest()["paths"][template][method.lower()]

    def check_request(self, query, body):
        parameters = map(_followed, self._described.get("parameters", []))
        assert query.keys() <= {each["name"] for each in parameters if each["in"] == "query"}
        if "requestBody" in self._described:
            schema = self._described["requestBody"]["content"]["application/json"]["schema"]
            _validate(body, schema)
            assert body.keys() <= schema["properties"].keys()

    def reply(self, status, given):
        """`given`, with a placeholder for all else that such a reply always has."""
        schema = _followed(self._described["responses"][str(status)])["content"]["application/json"]["schema"]
        whole = _completed(given, schema)
        _validate(whole, schema)
        return whole


def _completed(given, schema):
    schema = _followed(schema)
    if "oneOf" in schema:
        return _completed(given, schema["oneOf"][0])
    if isinstance(given, list):
        return [_completed(each, schema["items"]) for each in given]
    if not isinstance(given, dict):
        return given
    properties = schema["properties"]
    missing = {name: _placeholder(properties[name]) for name in schema.get("required", []) if name not in given}
    return missing | {name: _completed(value, properties[name]) for name, value in given.items()}


def _placeholder(schema):
    schema = _followed(schema)
    if schema.get("nullable"):
        return None
    if "enum" in schema:
        return schema["enum"][0]
    if "properties" in schema:
        return _completed({}, schema)
    return {"string": "", "integer": 0, "boolean": False, "array": [], "object": {}}[schema["type"]]


def pattern_of(template):
    return re.compile(re.sub(r"\{\w+\}", "([^/]+)", template))
