"""Where Slack posts clicks and commands, and where a person links their account."""

import json

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from reviewhub.accounts.admin_base import signed_in_user
from reviewhub.notifications import actions
from reviewhub.notifications.models import SlackAccount
from reviewhub.notifications.slack import codes, incoming
from reviewhub.refusals import Forbidden, Invalid, Refusal


@csrf_exempt
@require_POST
def events(request: HttpRequest) -> HttpResponse:
    app = settings.REVIEWHUB_SLACK
    if not (app and app.signing_secret):
        raise Http404
    from slack_sdk.signature import SignatureVerifier

    try:
        if not SignatureVerifier(app.signing_secret).is_valid_request(
            request.body, request.headers
        ):
            raise Forbidden("The signature is wrong, or its time is over five minutes from ours.")
        answer = incoming.receive(_payload(request))
    except Refusal as refusal:
        body = {"error": refusal.code, "message": refusal.message}
        return JsonResponse(body, status=refusal.status)
    return JsonResponse(answer) if answer else HttpResponse()


def _payload(request: HttpRequest) -> dict[str, object]:
    """A command is the form itself. A click is JSON in one of its fields."""
    if "payload" not in request.POST:
        return dict(request.POST.dict())
    try:
        if isinstance(payload := json.loads(str(request.POST["payload"])), dict):
            return payload
    except ValueError:
        pass
    raise Invalid("The payload must be a JSON object.")


@login_required
@require_POST
def account(request: HttpRequest) -> HttpResponse:
    user = signed_in_user(request)
    linked = SlackAccount.objects.filter(user=user).first()
    if linked and "unlink" in request.POST:
        actions.unlink_slack(user, linked)
        messages.success(request, "Slack is unlinked.")
    elif linked and "test" in request.POST:
        actions.send_test_to_slack(user, linked)
        messages.success(request, "A test is on its way. Deliveries shows how it went.")
    elif not linked and "link" in request.POST:
        codes.issue(user)
        return redirect(reverse("notification-settings") + "#slack")
    return redirect("notification-settings")
