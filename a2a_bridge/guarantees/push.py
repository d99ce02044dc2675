"""Push configs that are found by their id, with the relay standing in for the caller's webhook."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from a2a_bridge.agent.client import AgentClient
from a2a_bridge.guarantees.reads import get_task
from a2a_bridge.protocol import errors, ids, jsontext
from a2a_bridge.protocol.errors import A2AError, Malformed
from a2a_bridge.protocol.hub import Call, Json, Operation
from a2a_bridge.webhooks.registrations import Registration, Registrations
from a2a_bridge.webhooks.urls import RelayUrls, is_token

_NO_SUCH_METHOD = (errors.METHOD_NOT_FOUND, errors.UNSUPPORTED_OPERATION, errors.INVALID_REQUEST)
_MAX_PAGES = 100
_MAX_STORED_BYTES = 2**16


class PushConfigs:
    def __init__(
        self,
        registrations: Registrations,
        urls: RelayUrls,
        check_webhook: Callable[[Json], Awaitable[None]],
    ) -> None:
        self._registrations = registrations
        self._urls = urls
        # It raises `Malformed` for a webhook that may not be called.
        self._check_webhook = check_webhook

    async def answer(self, call: Call, agent: AgentClient) -> Any:
        match call.operation:
            case Operation.SET_PUSH:
                return await self._set(call, agent)
            case Operation.GET_PUSH:
                return await self._get(call, agent)
            case Operation.LIST_PUSH:
                return await self._list(call, agent)
            case _:
                return await self._delete(call, agent)

    async def register(
        self, call: Call, agent: AgentClient, config: Json, task_id: str
    ) -> Registration | None:
        """Stores the caller's config, and turns `config` into the one for the agent."""
        if call.traits.webhook_dialect == agent.traits.webhook_dialect:
            return None
        registration = await new_registration(call, config, task_id, self._check_webhook)
        earlier = task_id and await self._registrations.by_config_key(
            call.tenant, task_id, registration.config_id
        )
        registration.agent_id = (
            earlier.agent_id if earlier else registration.config_id or ids.fresh()
        )
        registration.queue = earlier.queue_name[0] if earlier else ""
        webhook = config["url"]
        registration.url_token = self._registrations.url_token_for(
            call.identity, call.tenant, webhook
        )
        url = await self._urls.url(registration.url_token)
        message_id_digest = "" if task_id else ids.derived(call.params["message"]["messageId"])
        await self._registrations.add(registration, message_id_digest)
        # A replacement goes on with the folded task. A new read could hold chunks that still wait.
        if task_id and call.traits.notifies_whole_tasks and not earlier:
            await self._keep_task(call, agent, registration)
        config.clear()
        config.update(id=registration.agent_id, url=url, token=registration.token)
        return registration

    async def confirm(self, registration: Registration, task_id: str) -> None:
        """The agent has accepted, so a store that fails now must not fail the call."""
        with suppress(A2AError):
            if task_id or registration.task_id:
                await self._registrations.confirm(registration, task_id)
            else:
                await self._registrations.withdraw(registration)  # A direct reply has no task.

    async def withdraw(self, registration: Registration | None, error: A2AError) -> None:
        """Unless the agent surely refused it, it may yet be used."""
        if registration and error.had_no_effect:
            with suppress(A2AError):
                await self._registrations.withdraw(registration)

    async def revoke(self, call: Call, task_id: str, config_id: str) -> None:
        await self._registrations.revoke(call.tenant, task_id, config_id)

    async def restore_caller_configs(self, call: Call, result: Json) -> Json:
        """Shows the callers' own configs in a result that was passed through."""
        if call.operation is Operation.LIST_PUSH:
            return result | {"configs": await self._caller_configs(call, result["configs"])}
        return _first(await self._caller_configs(call, [result]))

    async def _caller_configs(self, call: Call, configs: list[Json]) -> list[Json]:
        """Each config as its caller registered it. A revoked relay is left out."""
        shown = []
        for config in configs:
            if (relay := self._urls.token_in(config["url"])) is None:
                shown.append(config)
            elif registration := await self._registration_for(relay, config):
                registration.task_id = registration.task_id or config["taskId"]
                if registration.task_id == config["taskId"]:
                    shown.append(registration.as_seen_by(call.identity))
        return shown

    async def _registration_for(self, relay: str, config: Json) -> Registration | None:
        """An agent may hide a config's token, and may give it an id of its own."""
        if is_token(config.get("token", "")):
            return await self._registrations.by_token(config["token"])
        if (listed := await self._registrations.by_task(relay, config["taskId"])) is None:
            return await self._registrations.by_token(relay)
        named = [one for one in listed if one.agent_id == config.get("id")]
        return next(iter(named or listed), None)

    async def _keep_task(self, call: Call, agent: AgentClient, registration: Registration) -> None:
        """The relay has no credentials to read the task with later. The caller has, now."""
        with suppress(A2AError):
            task = await get_task(call, agent, registration.task_id, None)
            await self._registrations.keep_task(registration, task)

    async def _set(self, call: Call, agent: AgentClient) -> Json:
        task_id = call.params["taskId"]
        registration = await self.register(call, agent, call.params, task_id)
        call.params["taskId"] = task_id
        try:
            accepted: Json = await agent.ask(call)
        except A2AError as error:
            await self.withdraw(registration, error)
            raise
        if registration is None:
            return accepted
        registration.agent_id = accepted.get("id") or registration.agent_id
        await self.confirm(registration, task_id)
        return registration.as_seen_by(call.identity)

    async def _get(self, call: Call, agent: AgentClient) -> Json:
        """From the list, since some agents answer a get with a config that was not asked for."""
        task_id, wanted = call.params["taskId"], call.params["id"]
        try:
            configs = await self._all(call, agent)
        except A2AError as error:
            if error.kind not in (*_NO_SUCH_METHOD, errors.INTERNAL_ERROR, errors.AGENT_FAILED):
                raise
            configs = await self._one(call, agent, wanted)
            # Whichever config it showed, the agent has let this caller see the task's.
            if configs and (
                own := await self._registrations.by_config_key(call.tenant, task_id, wanted)
            ):
                configs.append(own.as_seen_by(call.identity))
        return chosen_config(call, configs)

    async def _list(self, call: Call, agent: AgentClient) -> Json:
        start = page_start(call)
        try:
            configs = await self._all(call, agent)
        except A2AError as error:
            if error.kind not in _NO_SUCH_METHOD:
                raise
            # An agent too old to list holds one config for a task.
            await get_task(call, agent, call.params["taskId"])
            configs = await self._one(call, agent, call.params["taskId"])
        return page_of(call, configs, start)

    async def _delete(self, call: Call, agent: AgentClient) -> None:
        task_id, config_id = call.params["taskId"], call.params["id"]
        if registration := await self._registrations.by_config_key(call.tenant, task_id, config_id):
            call.params["id"] = registration.agent_id
        await agent.ask(call)
        await self.revoke(call, task_id, config_id)

    async def _all(self, call: Call, agent: AgentClient) -> list[Json]:
        configs: list[Json] = []
        more: Json = {}
        for _ in range(_MAX_PAGES):
            params = {"taskId": call.params["taskId"]} | more
            page = await agent.ask(call.subcall(Operation.LIST_PUSH, params))
            configs += page["configs"]
            if not page.get("nextPageToken"):
                return await self._caller_configs(call, configs)
            more = {"pageToken": page["nextPageToken"]}
        raise Malformed("nextPageToken", f"goes on past {_MAX_PAGES} pages").blame_agent()

    async def _one(self, call: Call, agent: AgentClient, config_id: str) -> list[Json]:
        params = {"taskId": call.params["taskId"], "id": config_id}
        try:
            return await self._caller_configs(
                call, [await agent.ask(call.subcall(Operation.GET_PUSH, params))]
            )
        except A2AError as error:
            if error.kind is not errors.TASK_NOT_FOUND:
                raise
            return []


async def new_registration(
    call: Call, config: Json, task_id: str, check_webhook: Callable[[Json], Awaitable[None]]
) -> Registration:
    try:
        await check_webhook(config)
    except Malformed as fault:
        raise fault.within("pushNotificationConfig").blame_caller() from None
    own = {name: item for name, item in config.items() if name not in ("taskId", "tenant")}
    if not own.get("id") and not call.traits.has_default_push_config:
        own["id"] = ids.fresh()
    if len(jsontext.dumps([own, call.tenant, task_id, call.alias])) > _MAX_STORED_BYTES:
        problem = f"and the ids of its task must fit in {_MAX_STORED_BYTES} bytes"
        raise Malformed("pushNotificationConfig", problem).blame_caller()
    dialect = call.traits.webhook_dialect
    return Registration(own, "", dialect, call.tenant, task_id, call.alias, call.identity)


def chosen_config(call: Call, configs: list[Json]) -> Json:
    task_id, wanted = call.params["taskId"], call.params["id"]
    matches = [config for config in configs if (config.get("id") or task_id) == wanted]
    if call.traits.has_default_push_config and wanted in (task_id, "default"):
        matches += configs
    return _first(matches)


def page_start(call: Call) -> int:
    token = call.params.get("pageToken") or "0"
    if not (token.isascii() and token.isdigit() and len(token) < 10):
        raise Malformed("pageToken", "was not given by this agent").blame_caller()
    return int(token)


def page_of(call: Call, configs: list[Json], start: int) -> Json:
    size = call.params.get("pageSize", 0)
    end = start + size if size > 0 else len(configs)
    more = {"nextPageToken": str(end)} if end < len(configs) else {}
    return {"configs": configs[start:end]} | more


def _first(configs: list[Json]) -> Json:
    if not configs:
        raise errors.TASK_NOT_FOUND("The task has no push notification config with this id")
    return configs[0]
