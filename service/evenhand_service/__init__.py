"""The API, the console and the command line."""
