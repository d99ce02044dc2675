"""Each module has a `run`, which takes the options and returns a report."""
