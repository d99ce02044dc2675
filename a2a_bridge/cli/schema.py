"""Print the JSON Schema of the config."""

from argparse import ArgumentParser, Namespace

from a2a_bridge.config import Config
from a2a_bridge.protocol import jsontext


def add_arguments(parser: ArgumentParser) -> None:
    pass


def run(arguments: Namespace) -> int:
    print(jsontext.pretty(Config.model_json_schema()))
    return 0
