"""What a caller can do, as plain functions that the API and the console share."""
