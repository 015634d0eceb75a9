# Lets Claude Code read its project without asking. Files that hold secrets are never a plain read.
rules:
  - name: "Claude Code: read the project"
    effect: allow
    tool: [Read, Grep, Glob, LS, LSP, NotebookRead, Bash]
    condition: effects.all(e, e.kind == "read" && e.target == project)
    outside: true

  - name: "Claude Code: read its own plans"
    effect: allow
    tool: Read
    condition: effects.all(e, e.kind == "read" && e.target.endsWith("/.claude/plans"))
    outside: true
