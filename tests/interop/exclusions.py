"""The cases of the matrix that no bridge can pass, because of a fault in an SDK.

`test_sdk_faults.py` shows each fault with no bridge in the way. The cases still run, and must
fail, so an exclusion cannot outlive its cause.
"""

from typing import NamedTuple

import pytest

from .harness.sdks import JS_03_GRPC, JS_03_REST, PYTHON_03_GRPC, PYTHON_03_REST, PYTHON_03_RPC


class Exclusion(NamedTuple):
    test: str
    reason: str
    clients: tuple = ()
    agents: tuple = ()


EXCLUSIONS = [
    Exclusion(
        "test_file_names_and_part_metadata_are_echoed_exactly",
        "over HTTP+JSON and gRPC the JavaScript 0.3 SDK drops file names and part metadata",
        clients=(JS_03_REST, JS_03_GRPC),
        agents=(JS_03_REST, JS_03_GRPC),
    ),
    Exclusion(
        "test_chunks_say_how_they_join",
        "over HTTP+JSON and gRPC the JavaScript 0.3 client drops `append`",
        clients=(JS_03_REST, JS_03_GRPC),
    ),
    Exclusion(
        "test_configs_are_listed_until_deleted",
        "the Python 0.3 client cannot list or delete push configs",
        clients=(PYTHON_03_RPC, PYTHON_03_REST, PYTHON_03_GRPC),
    ),
    Exclusion(
        "test_configs_are_listed_until_deleted",
        "over HTTP+JSON and gRPC the Python 0.3 server cannot list or delete push configs",
        agents=(PYTHON_03_REST, PYTHON_03_GRPC),
    ),
    Exclusion(
        "test_subscribing_to_an_unknown_task_is_not_found",
        "over HTTP+JSON the Python 0.3 client reports any refused subscription as status 400",
        clients=(PYTHON_03_REST,),
    ),
]


def marks_for(test, pair):
    return [
        pytest.mark.xfail(reason=row.reason, strict=True)
        for row in EXCLUSIONS
        if row.test == test and (pair.client in row.clients or pair.agent in row.agents)
    ]
