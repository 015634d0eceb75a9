"""The Slack app: messages with buttons, and the clicks and commands that come back.

slack_sdk is imported inside functions, so that a hub with no Slack app never loads it.
"""
