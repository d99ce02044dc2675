"""A new config takes effect with no dropped call, and a bad one takes none."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.process.scraping import metric


def by_signal(stage):
    stage.configure()
    stage.reload()


def by_changed_file(stage):
    stage.configure()


def by_swapped_symlink(stage):
    """As Kubernetes does it: the file is a link into `..data`, and only that link changes."""
    bridge, folder = stage.bridge, stage.bridge.folder
    mounted = bridge.config_file
    publish(folder, "first", mounted.read_text())
    relink(mounted, "..data/bridge.yaml")
    stage.reload()
    bridge.config_file = folder / "draft.yaml"
    stage.configure()
    publish(folder, "second", bridge.config_file.read_text())
    bridge.config_file = mounted


def publish(folder, revision, text):
    (folder / revision).mkdir()
    (folder / revision / "bridge.yaml").write_text(text)
    relink(folder / "..data", revision)


def relink(path, target):
    draft = path.with_name("link.new")
    draft.symlink_to(target)
    draft.replace(path)


@pytest.mark.parametrize("reload", [by_signal, by_changed_file, by_swapped_symlink])
def test_new_calls_take_the_new_routes_and_old_calls_finish(stage, reload):
    old = stage.route()
    stream, stream_request = old.open_stream()
    call, request = old.call(), old.agent.expect()
    new = stage.add_route()
    new.agent.open()
    old.settings["path"] = "/moved"

    reload(stage)
    stage.wait_for_log(f'"{new.name}"')

    new.round_trip()
    assert old.call().status == 404
    request.answer()
    stream_request.finish_stream()
    assert call.answer() == "pong"
    assert stream.events() == ["completed"]


def test_no_call_is_dropped_while_reloads_keep_coming(stage):
    route = stage.route()
    route.agent.answer_all()
    answers = []

    with ThreadPoolExecutor(1) as pool:
        reloads = pool.submit(lambda: [stage.reload() for _ in range(10)])
        while not reloads.done() and len(answers) < 2000:
            call = route.call()
            answers.append(call.answer())
            call.leave()
        reloads.result()

    assert set(answers) == {"pong"}
    assert len(route.agent.requests) == len(answers)


def test_a_stream_outlives_its_route(stage):
    route = stage.route(timeouts={"request": 0.2, "heartbeat": 0.05})
    call, request = route.open_stream()
    route.settings["name"] += "-renamed"

    stage.serve()
    reloaded_at = call.seconds
    while call.seconds < reloaded_at + 0.4:  # an idle route would be closed by then
        assert call.response.readline()
    request.finish_stream()

    assert call.events() == ["completed"]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"routes: [{name: a, upstream: nowhere}]", "routes[0].upstream"),
        (b"routes: [", "line"),
        (b"\xff\xfe\xfd", "UTF-8"),
        (None, "No such file"),
    ],
    ids=["invalid", "not-yaml", "not-text", "missing"],
)
def test_a_bad_file_keeps_the_old_routes_and_says_so(stage, content, complaint):
    route = stage.route()
    failures = metric(stage, "reloads_total", outcome="failed")
    stage.bridge.config_file.unlink()
    if content:
        stage.bridge.config_file.write_bytes(content)

    stage.signal_reload()

    assert complaint in stage.wait_for_log("the old routes stay")
    assert metric(stage, "reloads_total", outcome="failed") > failures
    route.round_trip()


def test_a_key_that_needs_a_restart_is_named(stage):
    route = stage.route(top_level={"retention": 60})

    assert "retention" in stage.wait_for_log("restart")
    route.round_trip()
