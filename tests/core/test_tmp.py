import asyncio, time
def count():
    from reviewhub.accounts.models import User
    return User.objects.count()
def test_hub(db, make_hub, tabs):
    t=time.time()
    hub = make_hub(); print(time.time()-t)
    hub.start(runners=0); print(time.time()-t)
    ann = hub.add_user("ann", is_superuser=True); print(time.time()-t)
    assert hub.call(count) == 1
    page = tabs.open(hub.url, ann, "/admin/")
    assert count() == 0
    print(page.title(), page.url)
    hub.web.restart()
def test_after(db, client):
    asyncio.run(asyncio.sleep(0))
    assert count() == 0
