"""Reads the metrics as Prometheus would."""

from prometheus_client.parser import text_string_to_metric_families


def samples(stage):
    status, text = stage.admin("/metrics")
    assert status == 200, text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def metric(stage, name, **labels):
    """The sum over all series that have these labels."""
    return sum(
        sample.value
        for sample in samples(stage)
        if sample.name == f"a2a_bridge_{name}" and labels.items() <= sample.labels.items()
    )
