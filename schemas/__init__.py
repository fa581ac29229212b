"""The document, requests and answers as typed data. No protobuf and no logic.

The string under each field is its description in the JSON Schema and in OpenAPI.
"""
