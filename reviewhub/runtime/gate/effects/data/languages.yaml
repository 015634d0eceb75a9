# Interpreters, package managers, and tools that build, test and check code.
# docs/leads/effects.md explains the format.
programs:
  # Tools that run on the project's code. Any path that they are given may be written.
  ruff black isort flake8 pylint mypy pyright basedpyright ty bandit unittest py_compile compileall json.tool venv sphinx-build: run
  tsc eslint prettier biome oxlint stylelint jest vitest mocha ava vite webpack rollup esbuild vue-tsc svelte-check knip: run
  gofmt goimports gofumpt golangci-lint staticcheck gotestsum rustfmt rspec rubocop phpunit phpstan: run
  pest pint phpcs standardrb codespell pyflakes tailwindcss tsup cspell: run
  shellcheck shfmt yamllint markdownlint actionlint hadolint clang-format clang-tidy ctest javac rustc: run
  gcc g++ cc c++ clang clang++: {traits: one_dash, options: {-o: edits, -I -isystem -L: lists, -wrapper -fplugin: text code}}
  tsx ts-node: {alone: code, operands: script handed, options: {-e|--eval -p|--print: inline}}
  pytest|py.test:
    options:
      -k -m -n -W --tb --maxfail --durations: text
      --basetemp: deletes
      --pastebin: text publish
      -o|--override-ini: {value: text, adds: code, unless: addopts= log_cli* asyncio_mode=*}
  coverage:
    operands: name path
    commands: {run: {operands: script path, options: {-m: command, --source: text}}}
  tox nox: {options: {-e -s|--session: name}, commands: {exec: code}, operands: path}
  pre-commit: {commands: {run: run, install install-hooks uninstall autoupdate: sensitive}}
  playwright cypress:
    commands: {test run open show-report: run, install install-deps uninstall: install}
  next nuxt astro ng nx turbo lerna storybook prisma alembic django-admin rails rake mkdocs uvicorn flask act expo react-scripts drizzle-kit hardhat:
    operands: handed
  ng astro: {commands: {add update: install}}
  rails rake: {commands: {"credentials:*": sensitive, "db:schema:load db:setup": delete}}
  pod nuget: {does: install, operands: text, commands: {push trunk: publish}}
  pip-sync: install
  goreleaser semantic-release gh-pages: publish

  # Task runners. The task's name is part of the prefix.
  make|gmake:
    operands: name
    options:
      -C|--directory: folder
      -f|--file|--makefile: script
      -j|--jobs -l: attached
      -E|--eval: inline
  just task:
    operands: name
    options:
      -d|--dir|--working-directory: folder
      -f|--justfile|--taskfile: script
      -c|--command --shell --set: text code
  ninja: {operands: name, options: {-C: folder, -j: text, -f: script, -t: text code}}
  cmake: {options: {-D -G -U: text, -E -P: code, --install: install, -t|--target: name}}
  bazel: {commands: {build test query: {operands: text}, run: {operands: name text}, clean: delete}}
  mise|rtx:
    options: {-C|--cd: folder}
    operands: handed
    commands:
      run|r: {operands: name path}
      exec|x: {operands: handed}
      install|i use|u uninstall upgrade|up: install
  asdf nvm pyenv rbenv rustup sdk corepack:
    operands: handed
    commands: {install|i uninstall update add default enable: install}
  direnv: {commands: {exec: {operands: folder command}, allow: sensitive}}
  dotenv cross-env: {operands: command, options: {-e -f: lists}}

  # Python
  python|python3|py|pypy:
    alone: code
    operands: script handed
    options:
      -c: inline
      -m: command
      -W -X: text
      -u -B -I -E -s -S -O -q -b -3: flag
      -i: code
      -V: {instead: read}
  pip:
    commands:
      list show freeze check index: run
      install uninstall download wheel: install
      config: sensitive
      cache: {commands: {purge remove: delete}}
  uv:
    options:
      --directory: folder
      --project: path
      -q|--quiet -v|--verbose --offline --no-cache: flag
    commands:
      run:
        operands: command
        options:
          -m|--module --frozen --locked --no-sync --no-project --active --isolated --dev --no-dev: flag
          --all-extras --all-groups --all-packages: flag
          -p|--python --extra --group --only-group --package: text
          --env-file: reads
          -w|--with --with-editable --with-requirements --script: text install
      add remove sync self: install
      lock build tree init export version: run
      venv: {options: {--clear: delete}}
      publish: publish
      cache: {commands: {dir: run, clean prune: delete}}
      pip: {commands: {list show freeze check tree compile: run, install uninstall sync: install}}
      tool python:
        commands:
          list dir find: run
          install uninstall upgrade: install
          run: {does: install, operands: handed}
  uvx pipx: {does: install, operands: handed}
  poetry pdm pipenv hatch rye pixi:
    options: {-C|--directory: folder}
    commands:
      run: {operands: command}
      install add remove update sync uninstall self: install
      env: {commands: {info list: run, remove: delete}}
      show list check lock build test fmt: run
      publish: publish
      config: sensitive
  conda mamba micromamba:
    commands:
      run: {operands: command, options: {-n|--name: text, --no-capture-output: flag}}
      list info search: run
      install create update remove uninstall: install
      env: {commands: {list export: run, create update remove: install}}
  twine flit: {commands: {upload publish: publish, install: install, check build: run}}

  # JavaScript
  node|nodejs:
    alone: code
    operands: script handed
    options:
      -e|--eval -p|--print: inline
      -r|--require --import --loader --experimental-loader: script
      --env-file: reads
      --run: {value: name, instead: run}
      --test -c|--check: {instead: run, operands: path}
      -v: {instead: read}
  npx bunx pnpx:
    operands: command
    traits: downloads
    options:
      --no --no-install --bun -q|--quiet: flag
      -y|--yes: install
      -p|--package: text install
      -c|--call: shell code
  npm pnpm yarn bun:
    options:
      --prefix -C|--dir --cwd: folder
      -w|--workspace -F|--filter: text
      -g|--global -s|--silent -r|--recursive: flag
      --script-shell --node-options --userconfig: text code
      -v: {instead: read}
    commands:
      run|run-script: {operands: name path}
      test|t start: run
      ls|list outdated why explain view|info|show search root bin pack: run
      audit: {commands: {fix: install}, options: {--fix: install}}
      install|i|in|add|a ci|clean-install install-test|it uninstall|remove|rm|un|r: install
      update|up|upgrade link unlink dedupe prune rebuild create init global: install
      exec|x:
        operands: command
        traits: downloads
        options: {-y|--yes: install, --package: text install, -c|--call: shell code}
      dlx: {does: install, operands: handed}
      publish unpublish deprecate dist-tag owner access: publish
      login|adduser token set: sensitive
      config|c: {does: sensitive, operands: text}
      cache store: {commands: {clean prune: delete}}
  # These three also run a script or a package's program by its name alone.
  pnpm: {operands: handed, options: {-w: flag}, commands: {exec: {traits: ""}}}
  yarn:
    alone: install
    operands: handed
    commands:
      run: {operands: handed}
      workspace: {operands: name handed, commands: {add remove: install}, traits: any_depth}
      npm: {commands: {publish: publish}}
  bun:
    operands: handed
    options: {-e|--eval -p|--print: inline, --preload: script}
    commands: {run: {operands: handed}, build: run}
  deno:
    commands:
      run: {operands: script path}
      task: {operands: name path}
      test lint fmt check bench info: run
      install add remove uninstall upgrade: install
      publish deploy: publish

  # Go, Rust, the JVM and .NET
  go:
    traits: one_dash
    options:
      -C: folder
      -o -coverprofile -cpuprofile -memprofile: edits
      -run -bench -skip -tags -count -timeout -ldflags -gcflags: text
      -exec -toolexec -vettool: text code
    commands:
      version list doc: {does: read, operands: text}
      env: {does: read, operands: text, options: {-w -u: write_outside}}
      build test vet fmt fix generate: run
      run: {operands: package path}
      tool: {operands: name path}
      get install: install
      clean: delete
      mod work: {commands: {graph why verify init edit: run, download tidy vendor sync: install}}
  cargo:
    options:
      -C: folder
      --config: text code
      -p|--package -F|--features --color: text
    commands:
      "+*": {does: code, operands: handed, commands: {build check test clippy fmt: run}}
      build|b check|c test|t bench clippy fmt doc|d tree metadata nextest expand audit fix new init version deny llvm-cov insta: run
      run|r: {options: {--bin --example: name}}
      add remove|rm install binstall uninstall update fetch: install
      publish yank owner: publish
      login: sensitive
      clean: delete
  mvn|mvnw gradle|gradlew sbt lein:
    operands: name
    options: {-pl|--projects --tests -x: text, -p|--project-dir: folder, -I|--init-script: text code}
    traits: one_dash
  java: {alone: code, operands: script path, traits: one_dash, options: {-cp|-classpath: path, -jar: flag, -version: {instead: read}}}
  dotnet:
    commands:
      build test run format publish watch list: run
      add remove restore tool workload package: install
      nuget: {commands: {push delete: publish}}
      ef: {operands: handed}
  swift flutter dart zig xcodebuild stack cabal:
    operands: handed
    commands: {pub: {commands: {get add remove upgrade: install, publish: publish}}}

  # Ruby, PHP, Perl, Elixir and R
  ruby perl php lua rscript elixir julia:
    alone: code
    operands: script handed
    options: {-e -E -r --eval: inline, -I: path, -i: {value: attached, adds: code, operands: edits}}
  php: {options: {-d: text code, -S -t: text, -l: {instead: run, operands: reads}}}
  bundle:
    alone: install
    commands: {exec: {operands: command}, install add update remove: install, list show info check outdated audit: run}
  gem: {commands: {install uninstall update: install, push yank: publish, list build: run}}
  composer:
    operands: handed
    commands: {install|i require|req remove update|u global create-project: install, exec: {operands: command}}
  cpan cpanm: install
  mix:
    operands: name path
    options: {-e|--eval: inline}
    commands:
      deps.get deps.update local.hex local.rebar archive.install escript.install: install
      hex.publish: publish
      deps.clean: delete
      run: {operands: script path}
      cmd do eval: {does: code, operands: handed}

  # The machine's own packages
  apt apt-get dnf yum apk brew port snap flatpak choco winget scoop zypper:
    does: install
    operands: text
    commands: {list search show info policy outdated: {operands: text}, install remove: install}
    options: {--prefix: {instead: run}}
  dpkg rpm pacman nix-env: install
