"""The routes, each with its entry in the OpenAPI document."""
