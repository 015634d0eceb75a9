"""The page where each person chooses their notifications."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from reviewhub.accounts.admin_base import signed_in_user
from reviewhub.notifications import actions
from reviewhub.notifications.forms import EndpointForm, OccasionsForm
from reviewhub.notifications.models import Occasion, Preference, usual_occasions
from reviewhub.refusals import Refusal


@login_required
@never_cache
def choices(request: HttpRequest) -> HttpResponse:
    """A POST here adds an endpoint, and is answered in place so as to show its secret once."""
    user = signed_in_user(request)
    form = EndpointForm(request.POST if request.method == "POST" else None)
    added = None
    if form.is_valid():
        try:
            added = actions.add_endpoint(user, user, **form.cleaned_data)
            form = EndpointForm()
        except Refusal as refusal:
            form.add_error(None, refusal.message)
    if added and not added.secret:
        messages.success(request, "Added. Send a test to see that it arrives.")
        return redirect("notification-settings")
    preference = Preference.objects.filter(user=user).first()
    context = {
        "form": form,
        "added": added,
        "occasions": Occasion.choices,
        "mailed": preference.occasions if preference else usual_occasions(),
        "endpoints": [
            (each, each.deliveries.order_by("id").last()) for each in user.endpoints.all()
        ],
    }
    return render(request, "notifications/choices.html", context)


@login_required
@require_POST
def choose_mail(request: HttpRequest) -> HttpResponse:
    if (chosen := _chosen(request)) is not None:
        actions.choose_mail(signed_in_user(request), signed_in_user(request), chosen)
        messages.success(request, "Saved.")
    return redirect("notification-settings")


@login_required
@require_POST
def endpoint(request: HttpRequest, pk: int) -> HttpResponse:
    user = signed_in_user(request)
    own = get_object_or_404(user.endpoints, pk=pk)
    try:
        if "remove" in request.POST:
            actions.remove_endpoint(user, own)
            messages.success(request, "Removed.")
        elif "test" in request.POST:
            actions.send_test(user, own)
            messages.success(request, "A test is on its way. Reload to see how it went.")
        elif (chosen := _chosen(request)) is not None:
            actions.change_endpoint(user, own, chosen, active=True)
            messages.success(request, "Saved.")
    except Refusal as refusal:
        messages.error(request, refusal.message)
    return redirect("notification-settings")


def _chosen(request: HttpRequest) -> list[str] | None:
    form = OccasionsForm(request.POST)
    if form.is_valid():
        return form.cleaned_data["occasions"]
    messages.error(request, "That is not one of the choices. Nothing was changed.")
    return None
