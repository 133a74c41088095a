"""The JSON routes, a blueprint for each resource."""
