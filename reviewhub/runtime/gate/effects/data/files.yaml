# Programs for files, text and the machine. docs/leads/effects.md explains the format.
programs:
  # These only read.
  cat tac nl rev fold expand unexpand paste comm join cmp od hexdump strings zcat column wc cksum md5 md5sum sha1sum sha256sum sha512sum shasum nm objdump readelf otool:
    {does: read, operands: reads, options: {--files0-from: reads code}}
  head tail: {does: read, operands: reads, traits: filters, options: {-n|--lines -c|--bytes: text}}
  cut: {does: read, operands: reads, options: {-d|--delimiter -f|--fields -c|--characters -b: text}}
  diff:
    does: read
    operands: reads
    options: {-x|--exclude -I -U -C: text, --from-file --to-file: reads}
  sort:
    does: read
    operands: reads
    traits: filters
    options:
      -k|--key -t|--field-separator -S|--buffer-size: text
      -o|--output -T|--temporary-directory: edits
      --compress-program --files0-from: text code
  uniq: {does: read, operands: reads edits, traits: filters, options: {-f -s -w: text}}
  xxd: {does: read, operands: reads edits, options: {-l -s -c -g: text}}
  base64: {does: read, operands: reads, options: {-w|--wrap: text, -o|--output: edits}}
  file: {does: read, operands: lists, options: {-C|--compile: code, -f|--files-from -m: reads}}
  less more: {does: read, operands: reads, options: {-o -O --log-file: edits}}
  bat|batcat: {does: read, operands: reads, options: {-l|--language -r|--line-range: text, --pager: text code}}
  tr seq expr basename dirname which whereis whoami id groups uname where tldr tasklist nproc uptime free df yes cal tty locale getconf sw_vers lscpu pgrep lsof netstat bc tput:
    {does: read, operands: text}
  ps:
    does: read
    operands: text
    options: {-o -O -p -u -U -C -t --sort: text, -E: sensitive}
    commands: {"*e*": sensitive} # as in `ps auxe`, which prints each process's variables
  date: {does: read, operands: text, options: {-d|--date: text, -s|--set: text write_outside, -f|--file: reads}}
  hostname: {does: write_outside, alone: read}
  man: {does: read, operands: text, options: {-P|--pager -C|--config-file: text code, -H|--html: code, -l: reads}}
  ls: {does: read, operands: lists, traits: finds}
  stat du realpath readlink: {does: read, operands: lists, options: {-c|--format -d|--max-depth: text}}
  tree: {does: read, operands: lists, options: {-L -I -P: text, -o: edits, -R: code}}
  cloc tokei: {operands: path}
  grep egrep fgrep zgrep:
    does: read
    operands: text reads
    traits: filters finds
    options:
      -r|-R|--recursive -i|--ignore-case -l|--files-with-matches: flag
      -e|--regexp: {value: text, operands: reads}
      -f|--file: {value: reads, operands: reads}
      -A|--after-context -B|--before-context -C|--context -m|--max-count --exclude --exclude-dir: text
      --include: pattern
  rg ag:
    does: read
    operands: text reads
    traits: filters finds
    options:
      -e|--regexp: {value: text, operands: reads}
      -f|--file: {value: reads, operands: reads}
      --files: {operands: lists}
      -A|--after-context -B|--before-context -C|--context -m|--max-count -t|--type -T|--type-not: text
      -r|--replace -M|--max-columns -d|--max-depth -j|--threads --type-add --sort: text
      -g|--glob --iglob: pattern
      --pre --pager --hostname-bin: text code
  find:
    does: read
    operands: lists
    traits: one_dash finds
    options:
      -name -iname -path -ipath -wholename -regex -iregex -type -maxdepth -mindepth -size: text
      -mtime -mmin -ctime -atime -newer -newermt -user -group -perm -printf: text
      -exec -ok: command
      -execdir -okdir: command code
      -delete: delete
      -fprint -fprint0 -fprintf -fls: edits
      -files0-from: reads code
  fd|fdfind:
    does: read
    operands: text lists
    traits: finds appends
    options:
      -e|--extension -t|--type -d|--max-depth -E|--exclude: text
      --base-directory: folder
      --search-path: lists
      -x|--exec -X|--exec-batch: command
  jq:
    does: read
    operands: jq reads
    options:
      --indent: text
      --arg --argjson: pair
      -f|--from-file --slurpfile --rawfile: reads code
  yq:
    does: read
    operands: jq reads
    options: {-o|--output-format -p|--input-format: text, -i|--inplace: {operands: jq edits}, -s|--split-exp --from-file: text code}
    commands:
      eval|e eval-all|ea: {does: read, operands: jq reads}
  sed|gsed:
    does: read
    operands: sed reads
    options:
      -e|--expression: {value: sed, operands: reads}
      -f|--file: {value: reads, adds: code, operands: reads}
      -i|--in-place|-I: {value: attached, operands: sed edits}
  awk|gawk|mawk:
    does: read
    operands: awk reads
    options:
      -F|--field-separator -v|--assign: text
      -f|--file -i|--include -l|--load -E|--exec -e|--source -W: text code
      -o|--pretty-print -p|--profile -d|--dump-variables: code

  # These change files.
  mkdir: {does: edit, operands: edits, options: {-m|--mode: text}}
  touch: {does: edit, operands: edits, options: {-d|--date -t: text, -r|--reference: lists}}
  tee: {does: read, operands: edits}
  mktemp: {operands: path}
  cp:
    does: edit
    operands: reads... into
    options:
      -r|-R|--recursive -f|--force: flag
      -t|--target-directory: {value: into, operands: reads}
      # Whoever edits a link edits what it leads to.
      -s|--symbolic-link -l|--link: {operands: edits}
      --parents: code
  mv:
    does: edit
    operands: edits... into
    options: {-f|--force: flag, -t|--target-directory: {value: into, operands: edits}}
  ln: {does: edit, operands: edits, options: {-t|--target-directory: into}}
  install: {does: install}
  chmod chown chgrp:
    does: edit
    operands: text edits
    options: {-R|--recursive: flag, -x -w -r --reference: {operands: edits}}
  rm:
    does: delete
    operands: deletes
    options: {-r|-R|--recursive -f|--force -i|--interactive -d|--dir -v|--verbose: flag}
  rmdir unlink shred trash rimraf: {does: delete, operands: deletes}
  truncate: {does: delete, operands: deletes, options: {-s|--size: text}}
  remove-item del rd mkfs mkfs.ext4 wipefs fdisk parted: delete
  dd: {does: write_outside}
  patch: {does: code, options: {-d|--directory: folder}}
  tar:
    # Its old form, as in `tar xf`, has no dash, so what it writes cannot be told.
    does: code
    options:
      -t|--list: {instead: read, operands: text}
      -c|--create: {instead: run, operands: reads}
      -f|--file: path
      -C|--directory: path
      --exclude: text
      -x|--extract|--get: code
      --remove-files --delete: delete
      -I|--use-compress-program --to-command --checkpoint-action -F|--info-script --rsh-command: text code
  unzip: {does: code, options: {-l -p: {instead: read, operands: reads}, -P: text, -d: edits}}
  zip: {operands: edits reads, options: {-m|--move: delete, -T|--test: code}}
  gzip gunzip bzip2 xz zstd: {operands: edits, options: {-c|--stdout: {operands: reads}}}

  # The network.
  curl:
    does: fetch
    operands: url
    options:
      --url: url
      -X|--request: {value: text, adds: publish, unless: GET HEAD}
      -d|--data --data-binary --data-raw --data-ascii --data-urlencode --json -F|--form --form-string: data publish
      -T|--upload-file: reads publish
      -H|--header -w|--write-out --url-query: data
      -A|--user-agent -e|--referer -u|--user -m|--max-time --connect-timeout --retry --retry-delay: text
      -r|--range --max-redirs --proto --oauth2-bearer --max-filesize --retry-max-time: text
      -o|--output -D|--dump-header -c|--cookie-jar --trace --trace-ascii --stderr --libcurl: edits
      --etag-save --hsts --alt-svc: edits
      -O|--remote-name --remote-name-all: code
      -b|--cookie --cacert: reads
      -n|--netrc: sensitive
      -K|--config -x|--proxy --connect-to --resolve --unix-socket --abstract-unix-socket: text code
      --output-dir --variable --key -E|--cert --netrc-file --socks5 --socks5-hostname --preproxy: text code
  wget:
    does: code # with no -O, the server chooses the name of the file
    operands: url
    options:
      -O|--output-document: {value: edits, instead: fetch}
      --spider: {instead: fetch}
      -o|--output-file -a|--append-output -P|--directory-prefix --save-cookies: edits
      --header -U|--user-agent -T|--timeout -t|--tries: text
      --post-data --body-data --method: text publish
      --post-file --body-file: reads publish
      -i|--input-file -e|--execute --config --use-askpass: text code
  http https xh nc ncat netcat socat telnet ftp sftp mail sendmail: publish
  ping dig nslookup host traceroute: {operands: name, options: {-c -t -W -i: text}}
  ssh:
    does: publish
    operands: name line
    options: {-i -p -l -o -F -J -L -R -D: text}
  scp rsync:
    operands: copy
    options:
      --exclude --include: text
      -e|--rsh -o -S -F --rsync-path --files-from --log-file --backup-dir --write-batch: text code
      --delete|--del --delete-after --delete-before --delete-during --delete-excluded --remove-source-files: delete
  scp: {options: {-i -P: text}}
  rclone:
    does: publish
    operands: text
    commands: {ls lsd lsl lsf size: run, delete deletefile purge rmdir: delete}

  # The machine.
  kill pkill killall: {does: code}
  open xdg-open pbcopy pbpaste vi vim nvim nano ed emacs code: {does: code}
  crontab: {does: sensitive, options: {-l: {instead: run}}}
  ssh-keygen ssh-add ssh-copy-id gpg security op pass vault sops doppler ansible-vault mkcert husky passwd visudo useradd usermod: sensitive
  openssl: code
  reboot shutdown halt poweroff mount umount iptables ufw sysctl service: write_outside
  launchctl defaults: {does: write_outside, operands: text, commands: {list print read: {operands: text}}}
  systemctl:
    does: write_outside
    operands: text
    commands: {status show cat is-active is-enabled list-*: run}
  journalctl: {options: {--vacuum-size --vacuum-time --vacuum-files: text delete, --rotate: delete}}
