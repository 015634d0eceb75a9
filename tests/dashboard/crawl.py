"""Follows links through the whole site, so that a new page is checked without being listed."""

from urllib.parse import urlsplit

from django.urls import Resolver404, resolve

from reviewhub.accounts.admin_base import ReadOnlyAdmin

_LINKS = "links => links.filter(a => a.origin === location.origin && !a.hasAttribute('download'))"


def one_of_each_page(page, more):
    """Takes `page` to each in turn and yields its route's name. It ends signed out."""
    queue, seen = [*more], {"inbox", *map(_kind, more)}
    while True:
        for link in page.eval_on_selector_all("a[href]", _LINKS + ".map(a => a.href)"):
            if (kind := _kind(link)) not in seen and not kind.endswith(("export", "json")):
                seen.add(kind)
                queue.append(link)
        if not queue:
            break
        page.goto(link := queue.pop(0))
        yield _kind(link)
    page.context.clear_cookies()
    page.goto("/")
    yield "login"


def _kind(link):
    try:
        match = resolve(urlsplit(link).path)
    except Resolver404:
        return "not found"
    table = getattr(match.func, "model_admin", None)
    view = (match.url_name or "not found").rpartition("_")[2]
    # Django draws these from one template each, with nothing of ours in them but the text.
    if table and (isinstance(table, ReadOnlyAdmin) or view in ("history", "delete")):
        return f"any {view}"
    return match.url_name or "not found"
