import asyncio

from reviewhub.api.paced_starts import PacedStarts


def test_one_callers_flood_of_starts_waits_its_turn_and_holds_up_nobody_else():
    async def flood():
        entered, finish = [], asyncio.Event()

        async def django(scope, receive, send):
            entered.append(scope["name"])
            await finish.wait()

        paced = PacedStarts(django)

        def post(name, token, path="/api/v1/threads"):
            headers = [(b"authorization", token)]
            scope = {"name": name, "method": "POST", "path": path, "headers": headers}
            return asyncio.create_task(paced(scope, None, None))

        requests = [post("flood", b"a") for _ in range(50)]
        requests += [post("other", b"b"), post("decision", b"a", "/api/v1/requests/1/decision")]
        await asyncio.sleep(0)
        at_first = list(entered)
        finish.set()
        await asyncio.gather(*requests)
        return at_first, len(entered)

    assert asyncio.run(flood()) == (["flood"] * 4 + ["other", "decision"], 52)
