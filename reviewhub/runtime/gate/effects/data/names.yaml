# Names of files and variables, and words in names, that change what a call counts as.
# docs/leads/effects.md explains the format.

# To read or write one of these is sensitive. Each may stand anywhere in a path.
secret: >
  .env .env.* .env-* *.env .envrc .dev.vars *.pem *.key *.p12 *.pfx *.jks *.keystore *.kdbx *.ppk
  id_rsa* id_dsa* id_ecdsa* id_ed25519* .ssh .gnupg .aws .azure .kube kubeconfig .docker/config.json
  .config/gh .config/gcloud .config/op .netrc _netrc .npmrc .pypirc .pgpass .my.cnf .htpasswd
  .git-credentials .vault-token .terraformrc .password-store .boto .s3cfg
  credentials credentials.* .credentials* *credentials.json service-account*.json
  serviceAccount*.json client_secret*.json auth.json local.settings.json wp-config.php *.p8
  secrets .secrets* secrets.* secret_key *.tfstate *.tfstate.* *.tfvars *.tfvars.json kubeconfig.*
  .m2/settings.xml .gradle/gradle.properties huggingface/token rclone.conf .config/hub .databrickscfg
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
  .vscode/mcp.json .windsurf .opencode opencode.json .cirrus.yml .semaphore
  .ssh .bashrc .bash_profile .zshrc .zshenv .zprofile .profile .config/fish .config/autostart

# Anyone may keep passing files here, so to edit them is no write outside the project.
scratch: /tmp /private/tmp /var/tmp /var/folders /private/var/folders

# These change how output looks, and nothing else.
safe_variables: >
  LANG LC_* TZ TERM COLUMNS NO_COLOR FORCE_COLOR CLICOLOR* CI PAGER=cat GIT_PAGER=cat GH_PAGER=cat
  PAGER= GIT_PAGER= GH_PAGER= AWS_PAGER= GIT_EDITOR=true GIT_EDITOR=: GIT_TERMINAL_PROMPT IFS=
  GIT_AUTHOR_* GIT_COMMITTER_* DOCKER_BUILDKIT NODE_OPTIONS=--experimental-vm-modules
  NODE_OPTIONS=--max-old-space-size=[0-9][0-9][0-9][0-9]
  NODE_OPTIONS=--max-old-space-size=[0-9][0-9][0-9][0-9][0-9]
# These make a program load or run something else, or connect elsewhere.
unsafe_variables: >
  PATH path CDPATH cdpath fpath HOME PWD IFS ENV BASH* SHELL SHELLOPTS ZDOTDIR PS4 PROMPT_COMMAND XDG_*
  LD_* DYLD_* GIT_* GH_* SSH_* *PAGER *EDITOR VISUAL BROWSER LESS* *_PROXY *_proxy CURL_* WGETRC
  NODE_OPTIONS PYTHONSTARTUP PYTHONHOME PYTEST_ADDOPTS PYTEST_PLUGINS PERL5* RUBYOPT *JAVA*OPT*
  MAKE* CC CXX GOFLAGS RUSTC* CARGO_*RUNNER npm_config_* NPM_CONFIG_* UV_*INDEX* UV_PYTHON UV_CONFIG_FILE PIP_* RIPGREP_CONFIG_PATH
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
    nuke teardown install uninstall reinstall upgrade downgrade redeploy predeploy fresh terminate
    clobber abandon revert
  # The same, in the name of an option that the tables lack.
  risky_options: push publish deploy upload delete destroy purge prune drop install uninstall
  # After one of these, such a program is given code, as in `rails runner`.
  takes_code: shell tinker runner eval execute console repl query
  # Among such a program's later words, these are more likely plain words than programs.
  also_english: service code apk open time host watch patch file install script screen mail port
  # After one of these, the next word says what a program that the tables lack is to do.
  hands_on: run exec x with do proxy call db migrate app config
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
