"""The operator's listener: metrics, the migration page and health."""
