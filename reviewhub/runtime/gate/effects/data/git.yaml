# Git, and the clients of the services that host it. docs/leads/effects.md explains the format.
programs:
  git|hub:
    does: read
    options:
      -C: folder
      -c: {value: text, adds: code, unless: color.* core.pager=cat core.quotepath=* core.editor=true user.*}
      --git-dir --work-tree --config-env --namespace: text code
      --exec-path: code
      -P|--no-pager --no-optional-locks: flag
      --upload-pack --receive-pack --exec --template: text code
    commands:
      status rev-parse merge-base describe show-ref show-branch name-rev count-objects cherry check-ignore check-attr version for-each-ref ls-tree merge-tree:
        {does: read, operands: text, options: {-c: flag, -C: flag}}
      ls-files: {does: read, operands: lists, traits: finds, options: {-c: flag}}
      log show diff diff-tree diff-index diff-files rev-list shortlog whatchanged range-diff cat-file:
        does: read
        operands: reads
        traits: finds
        options:
          -c -C: flag
          -n|--max-count -S -G --grep --author --since --until --after --before: text
          -L: reads
          --output: edits
          --ext-diff: code
      blame annotate: {does: read, operands: reads, options: {-c -C: flag, -L: text, --contents: reads}}
      grep:
        does: read
        operands: text reads
        traits: finds
        options:
          -c: flag
          -e: {value: text, operands: reads}
          -A -B -C -m: text
          -O|--open-files-in-pager: code
      reflog: {does: read, operands: text, options: {--output: edits}, commands: {expire delete drop: delete}}

      add|stage: {does: edit, operands: reads, options: {-f|--force: flag, -e|--edit: code}}
      commit:
        operands: reads
        options:
          -m|--message --author --date --trailer --fixup --squash -c -C: text
          -F|--file: reads
          -n|--no-verify -a|--all: flag
      mv: {does: edit, operands: edits... into}
      init: {operands: edits}
      merge cherry-pick revert:
        {operands: text, options: {-m|--message -X|--strategy-option: text, -s|--strategy: text code}}
      rebase: {operands: text, options: {-x|--exec: shell code, --skip: delete, -s|--strategy: text code}}
      fetch pull ls-remote: {operands: source, options: {-p|--prune: flag, -f|--force --prune-tags: delete}}
      clone: {operands: source edits, options: {-b|--branch --depth: text, -u --config: text code}}
      switch:
        operands: text
        options: {-c|--create: text, -C|--force-create: text delete, -f|--force|--discard-changes: delete}
      checkout:
        operands: branch deletes
        options:
          -b: {value: text, operands: text}
          -B: text delete
          -- -f|--force -p|--patch --ours --theirs: delete
          --pathspec-from-file: text delete
      restore:
        does: delete
        options: {-S|--staged: {instead: edit}, -W|--worktree: delete, -s|--source: text}
      reset: {operands: text, options: {--hard --merge: delete}}
      branch:
        alone: read
        operands: text
        options:
          -c -C: run
          -l|--list: {instead: read}
          --contains --no-contains --merged --no-merged --points-at --sort --format: text
          -d|--delete -D -M -f|--force: delete
          -m|--move --unset-upstream --edit-description: run
          -u|--set-upstream-to: text run
      tag:
        alone: read
        operands: text
        options:
          -l|--list: {instead: read}
          -m|--message --contains --points-at --sort --format: text
          -F|--file: reads
          -d|--delete -f|--force: delete
      stash:
        options: {-m|--message: text}
        commands:
          list show: {does: read, operands: text, options: {--output: edits}}
          push save pop apply branch: {operands: text}
          drop clear: delete
      remote:
        does: read
        commands:
          show get-url: {does: read, operands: text}
          update prune: {operands: text}
          add set-url rename: sensitive
          remove|rm: delete
      config:
        does: sensitive
        alone: code
        operands: text
        options:
          --get --get-all --get-regexp -l|--list: {instead: read}
          -f|--file: reads
          --unset --unset-all --remove-section --rename-section --add --replace-all: sensitive
        commands:
          get list: {does: read, operands: text}
          "*.*": {does: sensitive, alone: read, operands: text} # a key, and perhaps its new value
      worktree:
        commands: {list: read, add: {operands: edits text, options: {-b: text}}, remove prune: delete}
      submodule:
        does: read
        commands:
          status summary: read
          update init sync: {options: {-f|--force: delete}}
          add: install
          deinit: delete
          foreach: {does: code, operands: line}
      bisect:
        commands: {start good bad skip reset log: {operands: text}, run: {operands: command}}
      apply am: {does: code, options: {--check: {instead: read, operands: reads}, --apply: code}}
      format-patch archive: {options: {-o|--output|--output-directory: edits, --remote: text code}}
      gc fsck: {options: {--prune: delete}}
      rm: {does: delete, operands: deletes, options: {-f|--force: flag}}
      clean: {does: delete, options: {-f|--force -n|--dry-run: flag}}
      prune filter-branch filter-repo update-ref: delete
      push:
        does: publish
        options: {-f|--force -d|--delete -u|--set-upstream -n|--dry-run: flag}
      send-email send-pack: publish
      subtree lfs svn: {commands: {push dcommit: publish, pull fetch status ls-files: run}}
      credential: sensitive
      symbolic-ref: {does: code, operands: text, commands: {HEAD: {does: code, alone: read}}, options: {-d|--delete: delete}}
      help difftool mergetool notes update-index sparse-checkout: code

  gh glab:
    does: read
    host: github.com
    options: {-R|--repo -q|--jq -t|--template --json: text, --hostname: text code, -w|--web: code}
    commands:
      api:
        does: fetch
        operands: endpoint
        options:
          -X|--method: {value: text, adds: publish, unless: GET get}
          -f|--raw-field -F|--field: data publish
          --input: reads publish
          -H|--header -p|--preview --cache: text
      status: fetch
      search: {does: fetch, operands: text}
      auth:
        does: sensitive
        operands: text
        commands: {status: {does: fetch, options: {-t|--show-token: sensitive}}}
      secret ssh-key gpg-key alias config: sensitive
      extension: install
      pr mr issue repo run workflow release gist label project cache variable ci:
        does: publish
        operands: text
        commands:
          view list|ls status diff checks watch get item-list field-list: {does: fetch, operands: text}
          checkout|co: {operands: text, options: {-f|--force: delete}}
          clone download: run
          delete delete-asset: delete
          create edit merge close reopen comment review ready fork upload rerun cancel: publish
  glab: {host: gitlab.com}
  hg svn jj:
    operands: handed
    commands: {status st log diff: {operands: reads}, commit ci push: publish}
