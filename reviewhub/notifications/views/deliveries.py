"""What was sent to the signed-in person. Admins see their teams' deliveries in the admin."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import F, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from reviewhub.accounts import access
from reviewhub.accounts.admin_base import signed_in_user
from reviewhub.accounts.models import User
from reviewhub.core.encryption.fields import containing
from reviewhub.notifications import actions
from reviewhub.notifications.forms import DeliveryFilterForm
from reviewhub.notifications.models import Delivery

_PAGE_SIZE = 50


@login_required
@never_cache
@require_safe
def listing(request: HttpRequest) -> HttpResponse:
    user = signed_in_user(request)
    form = DeliveryFilterForm(request.GET, user.endpoints.all())
    found = _own(user) if form.is_valid() else Delivery.objects.none()
    chosen = {name: value for name, value in form.cleaned_data.items() if value}
    filtered = bool(chosen)
    if words := chosen.pop("search", ""):
        found = containing(found, ("subject", "problem"), words)
    found = found.filter(**chosen).select_related("endpoint", "device").order_by("-pk")
    found = found.annotate(request_uuid=F("request__public_id"))
    page = Paginator(found, _PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"form": form, "page": page, "filtered": filtered}
    return render(request, "notifications/deliveries.html", context)


@login_required
@require_POST
def retry(request: HttpRequest, pk: int) -> HttpResponse:
    user = signed_in_user(request)
    actions.retry_delivery(user, get_object_or_404(_own(user), pk=pk))
    messages.success(request, "It is due now. Reload to see how it went.")
    return redirect(f"{reverse('deliveries')}?{request.GET.urlencode()}".removesuffix("?"))


def _own(user: User) -> QuerySet[Delivery]:
    """A message names a team's work, so it is hidden from someone who has left that team."""
    return Delivery.objects.filter(Q(team=None) | Q(team__in=access.teams_of(user)), user=user)
