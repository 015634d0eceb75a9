# Containers, clusters, clouds and databases. docs/leads/effects.md explains the format.
# Looking at a remote system counts as `run`, so that a grant names the very command.
programs:
  docker podman nerdctl:
    options: {-H|--host --context --config: text code}
    commands:
      ps images logs inspect stats top port diff history version info events search: {operands: text}
      build: &build {options: {-t|--tag --build-arg --target --platform: text, --push: publish, -o|--output: text code}}
      start stop restart kill pause unpause tag: {operands: text}
      exec: &exec
        operands: name handed
        options: {-e|--env -u|--user -w|--workdir: text, --rm: flag, -v|--volume: text code, --privileged: sensitive}
      # It may mount any folder of the machine, and pull any image.
      run create: &start {does: code, operands: handed, options: {-v|--volume --mount: path}}
      cp: {does: code, operands: path}
      pull load: install
      push: publish
      login: sensitive
      rm rmi: {does: delete, options: {-f|--force: flag}}
      container image volume network system buildx builder context manifest:
        commands:
          ls|list inspect logs df info show: {operands: text}
          build: *build
          exec: *exec
          run: *start
          pull: install
          push: publish
          rm|remove prune: delete
      stack service swarm: publish
      compose: &compose
        options:
          -f|--file: script
          -p|--project-name --profile: text
          --env-file: reads
          --project-directory: folder
        commands:
          ps ls logs top images version up start stop restart kill: {operands: text}
          up: {options: {-V|--renew-anon-volumes --remove-orphans: delete}}
          build: *build
          config: sensitive # it prints the values of the variables in .env
          exec run: *exec
          down: {options: {-v|--volumes: delete, --rmi: text delete}}
          pull: install
          push: publish
          rm: delete
  docker-compose podman-compose: *compose

  kubectl|k oc:
    options:
      -n|--namespace -o|--output -l|--selector -c|--container: text
      --context --cluster: name
      --kubeconfig -s|--server --token --as: text code
    commands:
      get describe: {operands: resource, options: {--raw: text code}}
      logs top explain events api-resources api-versions version cluster-info wait: {operands: text}
      diff kustomize: run
      auth: {commands: {can-i whoami: {operands: text}}}
      config:
        does: write_outside
        operands: text
        commands: {current-context get-contexts: run, view: sensitive}
      rollout: {does: publish, operands: text, commands: {status history: {operands: text}}}
      apply create replace patch edit set scale autoscale label annotate expose run: publish
      cordon uncordon taint cp debug attach certificate: publish
      exec: {does: publish, operands: handed}
      delete drain: {does: delete, options: {-A|--all-namespaces: flag}}
  helm:
    options: {-n|--namespace: text, --kube-context: name, --post-renderer: text code}
    commands:
      list|ls status history search show lint template version: run
      get: sensitive
      install upgrade rollback push test: publish
      uninstall|delete: delete
      dependency|dep plugin pull repo: install
  kind minikube k3d: {operands: handed}
  eksctl helmfile skaffold argocd flux azd eb eas s3cmd skopeo flyway:
    does: publish
    operands: text
    traits: any_depth
    commands: {get list ls status diff info version: {operands: text}, delete destroy down clean terminate: delete}

  terraform|tofu|terragrunt:
    traits: one_dash
    options: {-chdir: folder, -out: edits, -var -target: text, -var-file: lists}
    commands:
      plan validate fmt version providers graph: run
      show output console login: sensitive
      init get: install
      apply: {does: publish, options: {-destroy: delete}}
      import taint untaint refresh force-unlock test: publish
      destroy: delete
      run-all: publish
      state: {commands: {list: run, show pull: sensitive, mv push replace-provider: publish, rm: delete}}
      workspace: {commands: {list show: run, select new: publish, delete: delete}}
  pulumi cdk sam serverless|sls:
    commands: {preview diff synth ls list build validate: run, up update deploy sync bootstrap: publish, destroy remove delete: delete}
  ansible ansible-playbook: publish

  aws:
    options:
      --region --output --query --color: text
      --profile: name
      --endpoint-url --cli-input-json: text code
      --with-decryption --include-value --include-values: sensitive
    commands:
      configure sso: sensitive
      s3:
        commands:
          ls: {operands: text}
          cp mb website presign: publish
          sync: {does: publish, options: {--delete: delete}}
          rm rb mv: delete
      "*":
        commands:
          get-object: run # its last word is a file to write
          get-login get-*secret* get-*token* get-*password* get-*credential* get-parameter* assume-* *decrypt*: sensitive
          describe-* list-* get-* head-* filter-* lookup-* search-* scan query tail wait validate-*: {operands: text}
          delete-* terminate-* remove-* deregister-* purge-* batch-delete-*: delete
          "*": publish
  gcloud az doctl heroku flyctl|fly vercel netlify wrangler firebase supabase railway:
    alone: publish # as `vercel` does
    traits: any_depth
    options: {--project --subscription: name, --format --filter --region --zone --query -o -e --env -a --app -g -n --name -P --target: text}
    commands:
      auth login secrets secret keys credential keyvault env config* *-token get-credentials: sensitive
      list ls describe show status logs read tail whoami version: {operands: text}
      delete destroy remove rm purge reset delete-* *:destroy *:reset: delete
      deploy create update set add apply submit publish push start stop restart scale ssh scp cp: publish
      patch upgrade resize deallocate import restore rollback promote enable disable up execute: publish
  gsutil: {commands: {ls du stat: {operands: text}, cp rsync mb: publish, rm rb mv: delete}}

  # A query that only reads counts as `run`. Any other is code, or worse.
  psql:
    does: code
    operands: database
    options:
      -c|--command: {value: sql, instead: run}
      -l|--list: {instead: run}
      -h|--host -d|--dbname: database
      -U|--username -p|--port -P|--pset -F|--field-separator: text
      -v|--set|--variable: text code
      -f|--file: reads code
      -o|--output -L|--log-file: text code
  mysql|mariadb:
    does: code
    operands: database
    options:
      -e|--execute: {value: sql, instead: run}
      -h|--host -D|--database: database
      -u|--user -P|--port: text
      -p|--password: attached
      --init-command --pager --tee: text code
  sqlite3 duckdb:
    does: code
    operands: path sql
    traits: one_dash
    options: {-cmd -init: text code, -c: sql, -separator: text}
  redis-cli|valkey-cli:
    alone: code
    options: {-h -u: database, -p -n -a: text, --eval: text code, --scan: {instead: run}}
    commands:
      get mget keys scan info ping ttl type exists dbsize hget hgetall lrange llen smembers: {operands: text}
      del unlink flushall flushdb: delete
      set hset lpush rpush expire publish config shutdown: publish
  mongosh|mongo clickhouse-client sqlcmd bq: code
  pg_dump pg_dumpall mysqldump mongodump: sensitive
  createdb pg_restore mongorestore: publish
  dropdb dropuser: delete
