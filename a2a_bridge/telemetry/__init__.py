"""One record for each call (`records`), and its readers: the log, the tallies and the metrics."""
