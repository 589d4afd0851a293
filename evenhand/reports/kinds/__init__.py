"""A module for each kind of job, named after it, with `report(spec, result) -> Report`."""
