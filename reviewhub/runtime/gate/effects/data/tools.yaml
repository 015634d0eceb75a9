# Tools of agents that run elsewhere, and which of their arguments is a command, a path or a URL.
# docs/leads/effects.md explains the format.

# Claude Code's own. One grant on an effect covers all of them.
claude-code:
  Bash: {runs: command, ignores: description timeout run_in_background}
  Monitor: {runs: command, ignores: description timeout_ms persistent}
  PowerShell: {runs_other: command, ignores: description timeout run_in_background}
  Read: {reads: file_path, ignores: offset limit pages allow_large}
  NotebookRead: {reads: notebook_path, ignores: cell_id}
  LS: {lists: path, ignores: ignore}
  Glob: {lists: path, matches: pattern}
  Grep:
    reads: path
    matches: glob include
    ignores: pattern output_mode type context head_limit offset multiline -A -B -C -i -n -o
  LSP: {reads: filePath, ignores: operation line character query}
  Edit: {edits: file_path, ignores: old_string new_string replace_all}
  MultiEdit: {edits: file_path, ignores: edits}
  Write: {edits: file_path, ignores: content}
  NotebookEdit: {edits: notebook_path, ignores: cell_id new_source cell_type edit_mode}
  WebFetch: {fetches: url, ignores: prompt offset}
  WebSearch: {searches: query, ignores: allowed_domains blocked_domains}
  Skill: {loads: skill, ignores: args}
