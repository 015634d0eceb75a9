"""Whatever kind of agent makes a call, the same rules decide it and the same trail holds it."""

from agentapprovalprotocol import Call, Gate

NO = "Nothing is pushed to production."


def test_one_deny_rule_stops_every_kind_of_agent(desk):
    desk.rule("deny", tool="push", condition='args.service == "production"', message=NO)

    threads = [desk.api.start("native", {}), desk.api.start("graph", "Push it.")]
    verdict = Gate(desk.client).check(Call("call-1", "push", {"service": "production"}))

    assert verdict.status == "denied" and NO in verdict.reason
    for thread in threads:
        assert NO in str(desk.api.wait_for_status(thread)["state"])
    assert not (desk.hub.home / "pushed").exists()
    events = desk.story()
    assert sorted(event["agent"] for event in events) == [desk.program.name, "graph", "native"]
    assert {(e["action"], e["tool"], e["actor"]["kind"]) for e in events} == {
        ("call.denied", "push", "rule")
    }
    assert len({event["actor"]["id"] for event in events}) == 1
