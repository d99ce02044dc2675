"""Live calls for the `tap` command, as lines of JSON from the admin listener."""
