"""The debug log's line for each plan."""

import structlog

from a2a_bridge.pipeline.exchange import Exchange
from a2a_bridge.pipeline.observers import CallObserver

log = structlog.get_logger()


class PlanLog(CallObserver):
    def planned(self, exchange: Exchange, reason: str) -> None:
        request, agent = exchange.request, exchange.agent_client
        assert agent
        details = {"reason": reason, "task_id": exchange.task_id}
        log.debug(
            "plan",
            route=exchange.route.name,
            operation=request.operation or "other",
            plan=exchange.plan_name,
            caller_version=request.binding.version,
            caller_binding=request.binding.name,
            agent_version=agent.binding.version,
            agent_binding=agent.binding.name,
            endpoint=str(agent.endpoint.with_query(None)),
            **{name: text for name, text in details.items() if text},
        )
