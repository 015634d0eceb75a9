# Lets Claude Code look around its working folder without asking. Everything else still asks.
rules:
  - name: "Claude Code: files that hold secrets ask"
    effect: ask
    tool: [Read, Grep]
    condition: >-
      ["file_path", "path", "glob"].exists(name, name in args && path_matches(args[name], [
        ".env*", "*.env", "*.pem", "*.key", "*.p12", "id_rsa*", "id_ecdsa*", "id_ed25519*",
        ".netrc", ".npmrc", ".pypirc", ".git-credentials", "credentials*", "secrets.*",
        "**/.ssh/**", "**/.aws/**", "**/.gnupg/**", "**/.kube/**", "**/.claude/settings*"]))
    message: This file may hold a secret.
    outside: true

  - name: "Claude Code: read in the working folder"
    effect: allow
    tool: Read
    condition: path_inside(args.file_path, ["."])
    outside: true

  - name: "Claude Code: search in the working folder"
    effect: allow
    tool: Grep
    condition: '!has(args.path) || path_inside(args.path, ["."])'
    outside: true

  - name: "Claude Code: list in the working folder"
    effect: allow
    tool: Glob
    condition: >-
      (!has(args.path) || path_inside(args.path, ["."]))
      && path_inside(args.pattern, ["."]) && !args.pattern.matches("[.][.]|[{,][/~]")
    outside: true

  - name: "Claude Code: commands that only look"
    effect: allow
    tool: Bash
    # git diff and git log can write a file with --output, so they pass only as written here.
    condition: >-
      !has(args.dangerouslyDisableSandbox) && !has(args.allowed_domains)
      && (args.command in ["git diff", "git diff --stat", "git log", "git log --oneline"]
      || shell_only(args.command, ["ls", "pwd", "git status"]))
    outside: true

  - name: "Claude Code: its own notes"
    effect: allow
    tool: [TodoWrite, TaskCreate, TaskGet, TaskList, TaskUpdate, EnterPlanMode]
    outside: true
