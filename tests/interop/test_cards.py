"""Cards, as each SDK reads them."""

from .harness import cards


def skills(card):
    return [skill["id"] for skill in card["skills"]]


def assert_points_at_the_bridge(card, bridge, caller, pair):
    listed = [card, *card.get("supportedInterfaces", []), *card.get("additionalInterfaces", [])]
    addresses = {interface["url"].rstrip("/") for interface in listed if "url" in interface}
    needed = {caller.url.rstrip("/"), caller.grpc_target.address}
    assert needed <= addresses <= needed | bridge.grpc.reaching(pair.agent)


def test_the_card_points_at_the_bridge_and_keeps_its_security(bridge, caller, pair):
    card = caller.call("card")
    assert (card["name"], skills(card)) == (cards.NAME, ["public"])
    assert_points_at_the_bridge(card, bridge, caller, pair)
    assert caller.dialect.read_security(card) == caller.dialect.SECURITY


def test_the_extended_card_points_at_the_bridge_and_shows_more(bridge, caller, pair):
    card = caller.call("extended_card")
    assert skills(card) == ["public", "secret"]
    assert_points_at_the_bridge(card, bridge, caller, pair)


def test_the_extended_card_keeps_its_security(caller):
    assert caller.dialect.read_security(caller.call("extended_card")) == caller.dialect.SECURITY
