"""Forms made from the JSON schema of a model, so that a new kind or field needs no page."""
