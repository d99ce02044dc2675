from ..support.cards import card
from ..support.memory_agent import make


def skill(name, **fields):
    return {"id": name, "name": name, "description": name, "tags": []} | fields


async def test_the_card_promises_what_all_weighted_instances_do(world, old, new, instance):
    shared, needed = {"uri": "urn:shared"}, {"uri": "urn:needed", "required": True}
    old.set_card(
        card(
            "0.3",
            capabilities={"streaming": True, "extensions": [shared, {"uri": "urn:old"}]},
            defaultInputModes=["text/plain", "image/png"],
            skills=[skill("old"), skill("both", outputModes=["a/b", "c/d"])],
        )
    )
    new.set_card(
        card(
            "1.0",
            capabilities={
                "streaming": True,
                "pushNotifications": True,
                "extensions": [shared, needed],
            },
            skills=[skill("both", outputModes=["c/d"]), skill("new")],
            securitySchemes={"key": {"apiKeySecurityScheme": {"location": "header", "name": "K"}}},
            securityRequirements=[{"schemes": {"key": {}}}],
        )
    )
    drained = await instance("0.3")
    drained.set_card(card("0.3", capabilities={}, skills=[]))
    caller = await world.bridge([drained.weighing(0), old.url, new.url])

    served = await caller.card()

    assert served["capabilities"]["streaming"]
    assert not served["capabilities"].get("pushNotifications")
    assert served["capabilities"]["extensions"] == [shared, needed]
    assert served["defaultInputModes"] == ["text/plain"]
    assert [(one["id"], one["outputModes"]) for one in served["skills"]] == [("both", ["c/d"])]
    assert (served["security"], list(served["securitySchemes"])) == ([{"key": []}], ["key"])


async def test_so_does_the_extended_card(world, instance):
    both = [await instance("1.0") for _ in range(2)]
    for one, own in zip(both, "ab", strict=True):
        one.on["GetExtendedAgentCard"] = card("1.0", skills=[skill("secret"), skill(own)])
    caller = await world.bridge([one.url for one in both])
    served = await caller.result("GetExtendedAgentCard")
    assert [one["id"] for one in served["skills"]] == ["secret"]


async def test_an_instance_gets_its_own_tenant_where_the_card_can_name_none(world, old, new):
    [interface] = card("1.0")["supportedInterfaces"]
    new.set_card(card("1.0", supportedInterfaces=[interface | {"tenant": "acme"}]))
    caller = await world.bridge([new.url, old.url])
    served = await caller.having(A2A_Version="1.0").card()
    assert not any(one.get("tenant") for one in served["supportedInterfaces"])
    for _ in range(4):
        await make(caller)
    assert {params.get("tenant") for params in new.got("SendMessage")} == {"acme"}
