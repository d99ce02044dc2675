"""The pairs outside the matrix: with a2a-sdk 0.2, with fasta2a's 0.1, and within one version."""

from .harness.sdks import ALL_PEERS, OLDER_PEERS, PEERS_03, PEERS_10, for_pairs, pairs


@for_pairs(pairs(PEERS_10, OLDER_PEERS))
def test_a_10_client_completes_a_task_on_an_older_agent(caller, gate):
    # fasta2a answers while the gate is shut, so here it is the bridge that has to wait.
    pending = caller.start_send(f"start; wait {gate}; write done; complete")
    gate.wait_for_agent()
    gate.open()
    [task] = pending
    assert (task.state, task.chunks) == ("completed", ["done"])
    assert caller.get(task.task_id).chunks == ["done"]


@for_pairs(pairs(PEERS_03, OLDER_PEERS) + pairs(PEERS_10, PEERS_10))
def test_a_client_completes_a_task(caller):
    task = caller.send("start; write done; complete")
    assert caller.finished(task.task_id).chunks == ["done"]


@for_pairs(pairs(OLDER_PEERS, ALL_PEERS))
def test_an_older_client_completes_a_task_on_any_agent(caller):
    caller.headers = {}  # as these clients come
    task = caller.send("start; write done; complete")
    assert caller.finished(task.task_id).chunks == ["done"]
