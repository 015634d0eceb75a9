"""The page for erasing. The text travels only in the bodies of POSTs and of their replies."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.decorators import method_decorator
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables

from reviewhub.accounts.admin_base import ReadOnlyAdmin, signed_in_user
from reviewhub.accounts.models import User
from reviewhub.erasure.actions import LONGEST_REASON, erase
from reviewhub.erasure.models import Erasure
from reviewhub.erasure.receipts import Receipt
from reviewhub.refusals import Refusal
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.audit_actions import Action

_RECENT = 20


def _line(label: str, help_text: str, **options: Any) -> forms.CharField:
    # A browser would otherwise remember the text, or send it off to have its spelling checked.
    box = forms.TextInput({"autocomplete": "off", "spellcheck": "false"})
    return forms.CharField(label=label, help_text=help_text, widget=box, **options)


class ErasureForm(forms.Form):
    matching = _line(
        "Text",
        "Such as a name or an address, in any letter case. Each thread that holds it goes whole.",
        required=False,
    )
    thread = _line("Or a thread's id", "Its source and its forks go with it.", required=False)
    reason = _line(
        "Reason",
        "It stays in the trail, so give a ticket's number rather than a name.",
        max_length=LONGEST_REASON,
    )

    def proof(self, user: User) -> str:
        """What a dry run hands out, so that only what it was run for can be confirmed.

        It lapses with the user's next receipt. Otherwise reloading that page would erase again,
        and reach threads that no dry run has shown.
        """
        receipts = Erasure.objects.filter(
            action=Action.DATA_ERASED, actor_kind=user.actor.kind, actor_id=user.actor.id
        )
        given = self.cleaned_data
        asked = codec.digest(user.pk, receipts.count(), given["matching"], given["thread"])
        return salted_hmac(__name__, asked, algorithm="sha256").hexdigest()


@admin.register(Erasure)
class ErasureAdmin(ReadOnlyAdmin):
    team_is_slug = True
    fields = readonly_fields = ("seq", "at", "team", "actor_name", "detail")

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).filter(action=Action.DATA_ERASED).order_by("-seq")

    @method_decorator([sensitive_post_parameters(), sensitive_variables()])
    def changelist_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        # Not the inherited view, whose one transaction could not be followed by a vacuum.
        if not self.has_view_permission(request):
            raise PermissionDenied
        user = signed_in_user(request)
        form = ErasureForm(request.POST if request.method == "POST" else None)
        posted_proof = request.POST.get("proof", "")
        receipt = _submit(user, form, posted_proof) if form.is_valid() else None
        page = {
            "title": "Erase",
            "form": ErasureForm() if receipt and not receipt.dry_run else form,
            "receipt": receipt,
            "proof": form.proof(user) if receipt and receipt.dry_run else "",
            "meant_to_erase": bool(posted_proof),
            "recent": self.get_queryset(request)[:_RECENT],
        }
        return render(request, "erasure/page.html", self.admin_site.each_context(request) | page)


def _submit(user: User, form: ErasureForm, proof: str) -> Receipt | None:
    given = form.cleaned_data
    try:
        return erase(
            user,
            given["reason"],
            thread=given["thread"] or None,
            matching=given["matching"] or None,
            dry_run=not constant_time_compare(proof, form.proof(user)),
        )
    except Refusal as refusal:
        form.add_error(None, refusal.message)
        return None
