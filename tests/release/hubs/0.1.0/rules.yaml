rules:
  - name: Nobody
    team: default
    effect: deny
    tool: pay
    condition: args.to == "nobody"
    message: Not them.
  - name: Small change
    team: default
    effect: allow
    tool: pay
    condition: args.amount < 10
  - name: Two for large sums
    team: default
    effect: ask
    tool: pay
    condition: args.amount > 1000
    approvals: 2
