"""Cards, as each SDK reads them."""

from .harness import cards


def skills(card):
    return [skill["id"] for skill in card["skills"]]


def addresses(card):
    interfaces = card.get("supportedInterfaces") or [card, *card.get("additionalInterfaces", [])]
    return {interface["url"].rstrip("/") + "/" for interface in interfaces}


def test_the_card_points_at_the_bridge_and_keeps_its_security(caller):
    card = caller.call("card")
    assert (card["name"], skills(card)) == (cards.NAME, ["public"])
    assert addresses(card) == {caller.url}
    assert caller.dialect.read_security(card) == caller.dialect.SECURITY


def test_the_extended_card_points_at_the_bridge_and_shows_more(caller):
    card = caller.call("extended_card")
    assert skills(card) == ["public", "secret"]
    assert addresses(card) == {caller.url}


def test_the_extended_card_keeps_its_security(caller):
    assert caller.dialect.read_security(caller.call("extended_card")) == caller.dialect.SECURITY
