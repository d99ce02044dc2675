import asyncio

import pytest

from a2a_bridge import load_config
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.store import Storage, StoreUnusable, TaskQuery, TaskUpdate


async def open_state(**settings):
    routes = [{"name": "r", "upstream": "http://agent.invalid"}]
    return await Storage.open(load_config({"routes": routes} | settings))


def update(number, owner="ann"):
    return TaskUpdate("scope", f"t{number}", owner, "c", "done", f"{number:028}")


async def test_a_list_sees_what_was_only_just_noted_and_a_stop_loses_none(tmp_path):
    state = await open_state(state_dir=tmp_path)
    state.index.enqueue("r", update(0))
    state.index.enqueue("r", update(0, owner=""))
    assert await state.index.total(TaskQuery("ann")) == 1
    for number in range(1, 2500):
        state.index.enqueue("r", update(number))
    await state.close()
    state = await open_state(state_dir=tmp_path)
    assert await state.index.total(TaskQuery("ann")) == 2500
    await state.close()


async def test_notes_wait_for_a_store_that_is_down(redis_server, logs):
    redis_server.stop()
    state = await open_state(store=redis_server.url, secret="s" * 16)
    state.index.enqueue("r", update(1))
    with pytest.raises(A2AError, match="store, which is unavailable"):
        await state.index.total(TaskQuery("ann"))
    await asyncio.to_thread(redis_server.start)
    assert await state.index.total(TaskQuery("ann")) == 1
    await state.close()


async def test_the_secret_is_made_once_and_kept_private(tmp_path):
    async def stored(**settings):
        state = await open_state(state_dir=tmp_path, **settings)
        value = await state.encrypted.records("kind", "r").claim(("name",), settings)
        await state.close()
        return value

    assert await stored(retention=99) == await stored() == {"retention": 99}
    assert (tmp_path / "secret").stat().st_mode & 0o777 == 0o600


async def test_a_state_folder_that_cannot_be_used_is_named(tmp_path):
    (tmp_path / "bridge.sqlite3").write_text("not a database, but long enough to be read as one")
    with pytest.raises(StoreUnusable, match=r"state_dir: cannot use .*bridge\.sqlite3"):
        await open_state(state_dir=tmp_path, secret="s" * 16)
    with pytest.raises(StoreUnusable, match="state_dir: cannot use"):
        await open_state(state_dir=tmp_path / "bridge.sqlite3" / "below")
