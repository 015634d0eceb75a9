"""The link between a person's account here and their account in Slack."""

from django.utils import timezone

from reviewhub.accounts import action_helpers
from reviewhub.accounts.action_helpers import By
from reviewhub.audit.trail import action
from reviewhub.notifications import outbox, wording
from reviewhub.notifications.models import Channel, Delivery, SlackAccount
from reviewhub.notifications.slack import codes
from reviewhub.refusals import Conflict
from reviewhub.runtime.basics.audit_actions import Action


@action()
def link_slack(code: str, workspace: str, member: str, name: str) -> SlackAccount:
    """Slack vouches for the member, and the code for the person to whom the hub showed it."""
    if taken := SlackAccount.objects.filter(workspace=workspace, member=member).first():
        raise Conflict(f"Your Slack account is already linked to {taken.user}. Unlink it first.")
    user = codes.redeem(code)
    if SlackAccount.objects.filter(user=user).exists():
        raise Conflict(f"{user} is already linked to another Slack account. Unlink it first.")
    account = SlackAccount(user=user, workspace=workspace, member=member, name=name[:100])
    action_helpers.save_checked(account)
    _record(user, account, Action.USER_IDENTITY_LINKED)
    return account


@action()
def unlink_slack(by: By, account: SlackAccount) -> None:
    action_helpers.require_self_or_manager(by, account.user)
    if SlackAccount.objects.filter(pk=account.pk).delete()[0]:
        _record(by, account, Action.USER_IDENTITY_UNLINKED)


@action()
def send_test_to_slack(by: By, account: SlackAccount) -> None:
    action_helpers.require_self_or_manager(by, account.user)
    delivery = outbox.direct_message_to(account, wording.trial(timezone.now()))
    # One at a time, so that it cannot flood.
    Delivery.objects.filter(
        user=account.user, channel=Channel.SLACK_APP, event=delivery.event
    ).delete()
    delivery.save()
    _record(by, account, Action.ENDPOINT_TESTED)


def _record(by: By, account: SlackAccount, event: Action) -> None:
    identity = f"{account.workspace}/{account.member}"
    # With the person as its subject, the event would close their open pages' sockets.
    action_helpers.record_about(
        account.user, by, event, "", kind=Channel.SLACK_APP, name=str(account), identity=identity
    )
