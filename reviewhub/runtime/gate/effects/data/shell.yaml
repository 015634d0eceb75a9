# The shell's own commands, and programs that run another. docs/leads/effects.md explains the format.
programs:
  ": echo true false sleep pwd exit return break continue shift type umask ulimit":
    {does: read, operands: text, traits: builtin}
  printf print: {does: read, operands: text, traits: builtin, options: {-v: variable code, -P: code}}
  wait: {does: read, operands: text, traits: builtin, options: {-p: variable code}}
  jobs: {does: read, operands: text, traits: builtin, options: {-x: command}}
  "test|[":
    does: read
    operands: text
    traits: builtin one_dash
    options:
      -e -f -d -s -r -w -x -L -z -n: text
      -v -R: code # bash works out the index in a name such as a[$(command)]
  "[[ shopt setopt": {operands: text, traits: builtin}
  set:
    does: read
    alone: sensitive # it prints every variable
    operands: text
    traits: builtin
    options: {-e -u -x -v -f -o: {instead: read}, -a -k: code}
  export declare typeset local readonly:
    {does: read, alone: sensitive, operands: variable, traits: builtin, options: {-n -i: code}}
  unset: {does: read, operands: variable, traits: builtin}
  read: {does: read, operands: variable, traits: builtin, options: {-d -n -p -t -u: text, -a: variable}}
  # A plain `cd` is followed. This is for one behind a wrapper.
  cd pushd popd mapfile readarray let getopts select history fc: {does: code, traits: builtin}
  alias hash enable: {does: code, traits: builtin unseen}
  source|.: {operands: script path, traits: builtin unseen}
  eval: {does: code, operands: line, traits: builtin}
  trap: {does: read, operands: shell text, traits: builtin}

  sh bash dash zsh ksh ash:
    alone: code
    operands: script handed
    traits: unseen
    options:
      -c: {instead: read, operands: shell text}
      -n: {instead: read, operands: reads}
      -o -O: text
      -s -i: code
      --rcfile|--init-file: text code
  fish csh tcsh: {does: code, traits: unseen, options: {-c: shell}}
  pwsh powershell cmd osascript: {does: code, operands: handed}

  env:
    does: read
    alone: sensitive
    operands: command
    options:
      -i|--ignore-environment -0|--null: flag
      -u|--unset: text
      -C|--chdir: folder
      -S|--split-string: shell code
  printenv: {does: read, alone: sensitive, operands: printed}
  command:
    does: read
    operands: command
    traits: builtin
    options: {-p: flag, -v -V: {operands: text}}
  builtin exec noglob: {does: read, operands: command, traits: builtin}
  arch: # on macOS, it runs a command on another processor
    does: read
    operands: command
    traits: one_dash
    options: {-arm64 -arm64e -x86_64 -i386: flag, -arch: text}
  nohup: {does: read, operands: command}
  time: {does: read, operands: command, options: {-p -v -l: flag, -f|--format: text, -o|--output: edits}}
  timeout|gtimeout:
    does: read
    operands: text command
    options: {-s|--signal -k|--kill-after: text, --preserve-status --foreground -v: flag}
  nice ionice: {does: read, operands: command, options: {-n|--adjustment -c: text}}
  stdbuf: {does: read, operands: command, options: {-i -o -e: text}}
  setsid caffeinate busybox: {does: read, operands: command, options: {-f -w -i -d -s: flag}}
  xargs:
    does: read
    operands: command
    traits: appends
    options:
      -0|--null -r|--no-run-if-empty -t|--verbose -x: flag
      -I|--replace -n|--max-args -L|--max-lines -P|--max-procs -d|--delimiter -s -E: text
      -a|--arg-file: reads code
  watch: {does: read, operands: line, options: {-n|--interval: text}}
  hyperfine:
    does: read
    operands: shell
    options:
      -w|--warmup -r|--runs -m|--min-runs -M|--max-runs -n|--command-name: text
      -p|--prepare -s|--setup -c|--cleanup --conclude --reference: shell
      -S|--shell -L|--parameter-list -P|--parameter-scan: text code
      --export-json --export-csv --export-markdown --export-asciidoc --export-orgmode --output: edits
  xvfb-run: {operands: command, options: {-a|--auto-servernum: flag, -s|--server-args -n: text}}
  sudo doas:
    does: sensitive
    operands: command
    options:
      -u|--user -g|--group -p|--prompt: text
      -E|--preserve-env -H -n -S -k -b -i -s: flag
      -D|--chdir: folder
  su runuser: {does: sensitive, operands: handed, options: {-c|--command: shell}}
  flock: {operands: path command, options: {-c|--command: shell, -w: text, -n -x -s: flag}}
  script: {does: code, operands: handed, options: {-c|--command: shell}}
  parallel chroot unshare nsenter strace ltrace taskset gdb lldb tmux screen expect at entr:
    {does: code, operands: handed}
