"""The errors that 1.0 promises where a call asks for more than the card offers."""

from a2a_bridge.protocol import errors
from a2a_bridge.protocol.cards import Card
from a2a_bridge.protocol.hub import PUSH_CALLS, SENDS, STREAMS, Call, Operation


def check_capabilities(call: Call, card: Card) -> None:
    operation = call.operation
    if operation in STREAMS and not card.can("streaming"):
        raise errors.UNSUPPORTED_OPERATION("This agent does not stream")
    if operation is Operation.EXTENDED_CARD and not card.can("extendedAgentCard"):
        raise errors.UNSUPPORTED_OPERATION("This agent has no extended card")
    configuration = call.params.get("configuration", ()) if operation in SENDS else ()
    has_webhook = "taskPushNotificationConfig" in configuration
    if (has_webhook or operation in PUSH_CALLS) and not card.can("pushNotifications"):
        raise errors.PUSH_NOT_SUPPORTED("This agent sends no push notifications")
    if operation in SENDS:
        for uri in card.required_extensions:
            if uri not in call.extensions:
                raise errors.EXTENSION_REQUIRED(f"This agent requires the extension {uri}")
