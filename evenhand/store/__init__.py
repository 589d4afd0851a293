"""The database, which is the only truth, and the files that cache it."""
