rules:
  - name: Large refunds of gold customers
    team: annex
    effect: ask
    tool: refund
    condition: args.amount > 100 && context.tier == "gold"
    assign: finance
    priority: urgent
    escalate_after: 1h
    risk: high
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
