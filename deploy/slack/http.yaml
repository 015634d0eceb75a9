# The Slack app for a hub that Slack can reach. Put your own address in both URLs: see docs/admins/slack.md.
display_information:
  name: ReviewHub
  description: Allow or deny what your AI agents ask to do
  background_color: "#4f55d2"
features:
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  bot_user:
    display_name: ReviewHub
  slash_commands:
    - command: /reviewhub
      url: https://review.example.com/slack/events/
      description: Link or unlink your ReviewHub account
      usage_hint: link CODE, or unlink
      should_escape: false
oauth_config:
  scopes:
    bot:
      - chat:write
      - commands
      # Only `reviewhub doctor` uses these two, to see whether the app is in each team's channel.
      - channels:read
      - groups:read
settings:
  interactivity:
    is_enabled: true
    request_url: https://review.example.com/slack/events/
  socket_mode_enabled: false
  org_deploy_enabled: false
  token_rotation_enabled: false
