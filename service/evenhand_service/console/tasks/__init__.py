"""Tasks: what a user wants to know or do, each a short form over one kind of job."""
