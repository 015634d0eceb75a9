# Names of files and variables, and words in names, that change what a call counts as.
# docs/effects.md explains the format.

# To read or write one of these is sensitive. Each may stand anywhere in a path.
secret: >
  .env .env.* .env-* *.env .envrc .dev.vars *.pem *.key *.p12 *.pfx *.jks *.keystore *.kdbx *.ppk
  id_rsa* id_dsa* id_ecdsa* id_ed25519* .ssh .gnupg .aws .azure .kube kubeconfig .docker/config.json
  .config/gh .config/gcloud .config/op .netrc _netrc .npmrc .pypirc .pgpass .my.cnf .htpasswd
  .git-credentials .vault-token .terraformrc .password-store .boto .s3cfg
  credentials credentials.* .credentials* *credentials.json service-account*.json
  secrets .secrets secrets.* secret_key *.tfstate *.tfstate.* *.tfvars
  .claude/settings* .claude.json .codex/auth.json .*_history Library/Keychains
  etc/shadow etc/gshadow etc/sudoers* etc/ssh proc/*/environ
# Unless the file's own name is one of these.
not_secret: >
  *.example *.sample *.template *.dist *.pub *.md *.rst ...
  *.py *.go *.rs *.js *.ts *.tsx *.jsx *.java *.kt *.rb *.ex *.exs *.c *.h *.cpp *.cs *.swift

# To write one of these is sensitive: something else runs it later, or obeys it.
protected: >
  .git .gitconfig .config/git .githooks .husky .pre-commit-config.yaml *lefthook.yml *lefthook.yaml
  .github/workflows .github/actions CODEOWNERS .gitlab-ci.yml .gitlab/ci .circleci .buildkite
  .travis.yml .drone.yml .woodpecker* .forgejo .gitea .ci Jenkinsfile* azure-pipelines*.yml
  bitbucket-pipelines.yml cloudbuild.yaml buildspec.yml appveyor.yml .appveyor.yml
  .claude .mcp.json .codex .gemini .cursor .devcontainer .vscode/settings.json .vscode/tasks.json
  .ssh .bashrc .bash_profile .zshrc .zshenv .zprofile .profile .config/fish .config/autostart

# Anyone may keep passing files here, so to edit them is no write outside the project.
scratch: /tmp /private/tmp /var/tmp /var/folders /private/var/folders

# These change how output looks, and nothing else.
safe_variables: >
  LANG LC_* TZ TERM COLUMNS NO_COLOR FORCE_COLOR CLICOLOR* CI PAGER=cat GIT_PAGER=cat GH_PAGER=cat
  PAGER= GIT_PAGER= GH_PAGER= AWS_PAGER= GIT_EDITOR=true GIT_EDITOR=: GIT_TERMINAL_PROMPT IFS=
  GIT_AUTHOR_* GIT_COMMITTER_* NODE_OPTIONS=--max-old-space-size=[0-9][0-9][0-9][0-9]
# These make a program load or run something else, or connect elsewhere.
unsafe_variables: >
  PATH path CDPATH cdpath fpath HOME PWD IFS ENV BASH* SHELL* ZDOTDIR PS4 PROMPT_COMMAND XDG_*
  LD_* DYLD_* GIT_* GH_* SSH_* *PAGER *EDITOR VISUAL BROWSER LESS* *_PROXY *_proxy CURL_* WGETRC
  NODE_OPTIONS PYTHONSTARTUP PYTHONHOME PYTEST_ADDOPTS PYTEST_PLUGINS PERL5* RUBYOPT *JAVA*OPT*
  MAKE* CC CXX GOFLAGS RUSTC* CARGO_*RUNNER npm_config_* NPM_CONFIG_* UV_* PIP_* RIPGREP_CONFIG_PATH
  TAR_OPTIONS KUBECONFIG DOCKER_* TF_CLI_* AWS_ENDPOINT*
# To print or send one of these is sensitive.
secret_variables: >
  *SECRET* *TOKEN* *PASSW* *PASS *_PWD *KEY *KEY_* *CREDENTIAL* *_PAT *DSN *AUTH
  DATABASE_URL *DB_URL *_DB_URI REDIS_URL MONGO*_UR* *CONNECTION_STRING

words:
  # A script, task or tool that is named for one of these gets no grant but for a single call.
  risky: >
    push publish deploy release upload ship promote rollout rollback
    delete del rm rmdir rmtree remove unlink destroy drop purge prune wipe erase truncate flush reset
    nuke teardown install uninstall reinstall upgrade
  # After one of these, a program that the tables lack is probably given a command.
  hands_on: run exec x with do proxy call
  # A tool or an argument with one of these in its name may give out keys, so no rule is suggested.
  reaches_secrets: >
    secret secrets token password credential credentials key env file files path paths url uri query
    sql
  # An argument with one of these in its name says who gets the money, so a bound is not enough.
  recipients: to recipient payee beneficiary destination iban wallet
  # A tool that cannot be read is taken for a look-up if its name starts with one of these,
  looks_up: get list search find read fetch lookup describe show view query count calculate think
  # and never granted as a whole if its name has one of these, or a risky word.
  changes: >
    cancel refund pay payment charge transfer book order return exchange create update modify
    write edit set replace merge close approve execute exec run sql send submit agent task
  # An argument with one of these in its name is a quantity, on which a bound can be suggested.
  quantities: >
    amount total sum price cost cents usd eur gbp quantity qty units replicas credits points
    percent percentage discount
