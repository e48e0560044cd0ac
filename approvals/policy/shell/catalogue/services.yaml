# The clients for HTTP, containers, clusters, clouds and databases.
programs:
  curl:
    does: network
    operands: url
    flags:
      plain: -s -S -L -f -I -i -v -k -4 -6 -g -N --silent --show-error --location --fail --fail-with-body --head --include --verbose --insecure --compressed --create-dirs
      text: -m --max-time --connect-timeout --retry --retry-delay --max-redirs --proto -r --range
      header: -H --header -A --user-agent -w --write-out
      method: -X --request
      url: --url
      output: -o --output -D --dump-header -c --cookie-jar
      publish+name: -d --data --data-raw --data-binary --data-ascii --data-urlencode --json -F --form --form-string -T --upload-file
      secret+text: -u --user -b --cookie -E --cert --key --oauth2-bearer
      secret: -n --netrc
  wget:
    does: network
    operands: url+downloaded
    flags: {plain: -q -S -c -nv --quiet, text: -T -t --timeout --tries, header: --header, method: --method, output: -O --output-document, publish+name: --post-data --post-file --body-data --body-file}
    with: [{flags: -O --output-document --spider, operands: url}]
  ping|dig|nslookup|host|whois|traceroute: {does: network, operands: needed+text, flags: {plain: -4 -6 -n -x, text: -c -t -W}}
  nc|ncat|netcat|socat|telnet|ftp|sftp: {does: publish, says: can send anything to another machine}
  scp: {does: publish, says: copies to or from another machine, operands: tree, flags: {text: -i -P}}
  rsync:
    does: read
    operands: local_file+tree local_file+target
    flags: {plain: -a -r -v -z -h -n -u -P --archive --progress --dry-run, text: --exclude --include, destroy: --delete --remove-source-files}

  # Containers. What runs in one can reach whatever is mounted there.
  docker|podman|nerdctl: {global: {anything: --host --context --config}, flags: {anything: -H -c}}
  docker|podman|nerdctl ps|images|logs|version|info|top|stats|port|history|diff: read
  docker|podman|nerdctl container|image|volume|network|context|system ls|list|logs|df: read
  docker|podman|nerdctl inspect: {does: secret, says: "prints environments, which may hold credentials"}
  docker|podman|nerdctl pull|search: {does: network, operands: text}
  docker|podman|nerdctl build: &build
    does: local network
    operands: source
    flags:
      plain: -q --quiet --no-cache --pull --load --rm
      text: -t --tag --target --platform --progress --label
      header: --build-arg
      source: -f --file
      publish: --push
      buildx_output: -o --output --cache-to
      secret+text: --secret --ssh
  docker|podman|nerdctl buildx|image build: *build
  docker|podman|nerdctl run|exec: &run
    does: unknown
    says: runs a command in a container
    operands: text remote_command
    flags:
      plain: -i -t -d -T --rm --init --privileged --interactive --tty --detach --no-deps
      text: -e -u -w -v -p --env --user --workdir --volume --publish --name --network --platform --mount
      input: --env-file
      script: --entrypoint
  docker|podman|nerdctl container|compose run|exec: *run
  docker-compose run|exec: *run
  docker|podman|nerdctl push: publish
  docker|podman|nerdctl image|manifest|compose push: publish
  docker|podman|nerdctl login: secret
  docker|podman|nerdctl rm|rmi|kill|stop: destroy
  docker|podman|nerdctl container|image|volume|network|system|builder rm|prune|kill|stop: destroy
  docker|podman|nerdctl compose: &compose {flags: {source: -f --file, text: -p --project-name --profile}}
  docker-compose: *compose
  docker|podman|nerdctl compose ps|logs|ls|images|top|version: read
  docker-compose ps|logs|images|top|version: read
  docker|podman|nerdctl compose build|pull: &compose-build {does: local network, flags: {publish: --push}}
  docker-compose build|pull: *compose-build
  docker|podman|nerdctl compose down|rm|kill: destroy
  docker-compose down|rm|kill: destroy

  # Clusters
  kubectl|oc:
    global:
      plain: -A --all-namespaces
      text: -n --namespace --context -l --selector
      kube_output: -o --output
      anything: -s --server --kubeconfig --token --as --raw --profile --profile-output --cache-dir --log-file
  kubectl|oc get|describe: {does: network, operands: kube_resource, flags: {anything: -f --filename -k --kustomize --template}}
  kubectl|oc logs|top|events|explain|version|api-resources|api-versions|wait: network
  kubectl|oc cluster-info: network
  kubectl|oc cluster-info dump: secret
  kubectl|oc auth can-i|whoami: network
  kubectl|oc rollout status|history: network
  kubectl|oc config current-context|get-contexts: read
  kubectl|oc config view: secret
  kubectl|oc config use-context|set-context|set|unset: {does: destroy, says: changes which cluster later commands reach}
  kubectl|oc apply|create|replace|patch|edit|set|scale|autoscale|label|annotate|expose|cordon|uncordon|taint|cp: publish
  kubectl|oc rollout restart|undo|pause|resume: publish
  kubectl|oc delete|drain: publish destroy
  kubectl|oc exec|run|debug:
    does: publish
    says: runs a command in a cluster
    operands: text remote_command
    flags: {plain: -i -t -q --stdin --tty --rm, text: -c --container --image}
  helm: {global: {text: -n --namespace --kube-context, anything: --post-renderer --kubeconfig --kube-apiserver --kube-token}}
  helm list|ls|status|history|search|show: network
  helm version: read
  helm lint|template|package: {does: local, operands: source, flags: {input: -f --values}}
  helm dependency|dep build|update|list: {does: local network, operands: source}
  helm get: secret
  helm install|upgrade|rollback|push|test: publish
  helm uninstall|delete: publish destroy
  kustomize build: {does: local, operands: source, flags: {plain: --enable-helm, output: -o --output}}

  terraform|tofu: {long_flags: true, flags: {folder: -chdir}}
  terraform|tofu version|providers|graph: read
  terraform|tofu fmt|validate: {does: local, operands: source}
  terraform|tofu init|get: {does: local network, flags: {publish: -migrate-state -force-copy, anything: -from-module -plugin-dir -backend-config}}
  terraform|tofu plan: {does: local network, flags: {output: -out -generate-config-out, text: -var -var-file -target}}
  terraform|tofu state|workspace list: network
  terraform|tofu output|show|console: {does: secret, says: "prints state, which may hold credentials"}
  terraform|tofu state show|pull: {does: secret, says: "prints state, which may hold credentials"}
  terraform|tofu apply|import|taint|untaint|refresh|force-unlock|test: {does: publish, flags: {destroy: -destroy}}
  terraform|tofu state mv|push: publish
  terraform|tofu state|workspace rm|delete: publish destroy
  terraform|tofu|terragrunt|pulumi|cdk destroy: publish destroy
  terragrunt|pulumi|cdk apply|up|deploy: publish
  ansible|ansible-playbook: publish

  # Clouds. Their clients have thousands of subcommands, which go by their verbs.
  aws:
    does: network
    operands: aws_service needed+aws_verb name
    flags:
      plain: --no-cli-pager --no-paginate --recursive --human-readable --summarize
      text: >-
        --profile --region --output --query --filters --max-items --name --names --id --bucket --prefix --cluster --services --instance-ids
        --stack-name --function-name --table-name --role-name --repository-name --log-group-name --since
  gcloud|az|doctl:
    does: network
    reader: cloud
    operands: needed+cloud_words
    flags:
      plain: -q --quiet --all
      text: --project --region --zone --format --filter --limit --subscription -g --resource-group -n --name -o --output --query
  gsutil ls|du|stat: network
  gsutil cp|mv|rsync: publish
  gsutil rm|rb: publish destroy
  vercel|netlify|fly|flyctl|heroku|wrangler|firebase|serverless|sls|railway deploy|publish|promote|rollback: publish
  vercel|netlify|fly|flyctl|heroku|wrangler|firebase|railway status|logs|whoami|ls: network
  vercel|netlify|fly|flyctl|heroku|wrangler|railway env|secrets|secret|config|variables: secret
  vault|doppler: {does: secret, says: handles credentials}

  # Databases. Without a query on the line, a client takes any from its input.
  psql:
    does: unknown
    says: runs queries that Gatepost cannot see
    flags: {plain: -t -A -q -x -X -w --csv, text: -h -p -U -d -F --host --port --username --dbname, sql: -c --command}
    with: [{flags: -c --command -l --list, does: network}]
  mysql|mariadb:
    does: unknown
    says: runs queries that Gatepost cannot see
    flags: {plain: -N -B -s -t, text: -h -P -u -D --host --port --user --database, sql: -e --execute}
    with: [{flags: -e --execute, does: network}]
  sqlite3: {does: read, operands: source needed+sql, long_flags: true, flags: {plain: -readonly -header -column -csv -json -line}}
  redis-cli|valkey-cli: {flags: {plain: --raw --tls, text: -h -p -n -u -a}}
  redis-cli|valkey-cli ping|PING|info|INFO|get|GET|keys|KEYS|scan|SCAN|ttl|TTL|type|TYPE|exists|EXISTS|dbsize|DBSIZE|hgetall|HGETALL|lrange|LRANGE: network
  redis-cli|valkey-cli set|SET|hset|HSET|expire|EXPIRE|publish|PUBLISH: publish
  redis-cli|valkey-cli del|DEL|flushall|FLUSHALL|flushdb|FLUSHDB|shutdown|SHUTDOWN: publish destroy
  pg_isready: network
  pg_dump|pg_dumpall|mysqldump|mongodump: {does: secret, says: "copies a whole database, which may hold credentials"}
  createdb|pg_restore|mongorestore|mongoimport: publish
  dropdb|dropuser: publish destroy
  prisma generate|format|validate: local
  prisma migrate|db deploy|dev|push|execute|seed: publish
  prisma migrate reset: publish destroy
