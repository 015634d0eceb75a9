"""Arguments for the actions on devices and Slack accounts, for the test that calls every action."""

from reviewhub.notifications import actions
from reviewhub.notifications.models import Device
from reviewhub.notifications.slack import codes
from tests.notifications.push_service import Subscription


def for_devices_and_slack(owner):
    def device():
        url, public_key, auth = Subscription("https://push.example.com/1", "").fields.values()
        return Device(name="Phone", browser="1", url=url, public_key=public_key, auth_secret=auth)

    def link():
        return {"code": codes.issue(owner).code, "workspace": "T1", "member": "U1", "name": "ann"}

    def added():
        return {"device": actions.add_device(owner, device())}

    def linked():
        return {"account": actions.link_slack(**link())}

    return {
        "add_device": lambda: {"device": device()},
        "remove_device": added,
        "remove_devices_of": lambda: {"user": added()["device"].user},
        "send_test_push": added,
        "link_slack": link,
        "unlink_slack": linked,
        "send_test_to_slack": linked,
    }
