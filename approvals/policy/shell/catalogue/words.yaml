# Paths, variables, and the kinds of word that a pattern can check.

# A name matches the end of a path, in any letter case. With a final slash it covers all below it.
paths:
  temporary: [/tmp, /var/tmp, /private/tmp, /private/var/tmp, /var/folders, /private/var/folders]
  devices: [/dev/null, /dev/stdin, /dev/stdout, /dev/stderr, /dev/tty, /dev/zero, /dev/random, /dev/urandom, /dev/fd/0, /dev/fd/1, /dev/fd/2]
  # A program in one of these is the program of that name. "/~" is the home directory.
  system: [/bin, /sbin, /usr/bin, /usr/sbin, /usr/local/bin, /usr/local/go/bin, /opt/homebrew/bin, /~/go/bin, /~/.cargo/bin]
  project_tools: [node_modules/.bin/*, .venv/bin/*, venv/bin/*, vendor/bin/*, gradlew, mvnw]
  secret: [
    .env, .env.*, "*.env", .envrc, .dev.vars, .netrc, _netrc, .npmrc, .yarnrc.yml, .pypirc, .pgpass, .my.cnf, .htpasswd, .boto, .s3cfg,
    .git-credentials, .git/config, .vault-token, .terraformrc, .claude.json, .*_history,
    .ssh/, .aws/, .azure/, .kube/, .gnupg/, .password-store/, .terraform.d/, .oci/, keychains/, keyrings/,
    .config/gh/, .config/gcloud/, .config/glab-cli/, .config/op/, .config/rclone/, .config/gatepost/, .config/sops/, .config/doctl/,
    .docker/config.json, .m2/settings.xml, .gradle/gradle.properties, .codex/auth.json, .gemini/oauth_creds.json,
    credentials, credentials.json, credentials.toml, credentials.y*ml, .credentials*, "*_credentials.json", kubeconfig, "*.kubeconfig",
    secret.y*ml, secrets.y*ml, secrets.json, secrets.toml, .secrets/, run/secrets/, service-account*.json, service_account*.json,
    id_rsa*, id_dsa*, id_ecdsa*, id_ed25519*, ssh_host_*_key, "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.kdbx",
    "*.tfstate", "*.tfstate.backup", "*.tfvars", etc/shadow, etc/gshadow, etc/ssl/private/, proc/*/environ, proc/*/task/, proc/*/root/, proc/*/mem,
  ]
  not_secret: [.env.example, .env.sample, .env.template, .env.dist, "*.pub", process.env, import.meta.env]
  hold_secrets: [
    /, /~, /~/.*, /~/Library, /home, /home/*, /home/*/.*, /Users, /Users/*, /Users/*/.*, /Users/*/Library, /root, /root/.*,
    /etc, /etc/ssh, /etc/ssl, /proc, /proc/*, /run, /var, /var/run, /private, /private/etc,
  ]
  # What an agent or git obeys without being asked to.
  governing: [
    .git/, .gitconfig, .gitmodules, .githooks/, .husky/, .pre-commit-config.yaml, lefthook*.y*ml, .lefthook*/,
    .claude/, .codex/, .gemini/, .cursor/, .copilot/, .opencode/, opencode.json, .mcp.json, .github/hooks/, .github/copilot/,
    .vscode/settings.json, .vscode/tasks.json, .vscode/mcp.json, gatepost.yaml, gatepost.yml,
    .bashrc, .bash_profile, .profile, .zshrc, .zshenv, .zprofile, .config/git/,
  ]
  # An agent's own notes, which it may write wherever they are.
  scratch: [.claude/plans/*.md]
  # Deleting one of these is no ordinary edit.
  data: ["*.db", "*.sqlite", "*.sqlite3", "*.duckdb", "*.rdb", "*.dump"]
  # What a build makes, and can make again.
  disposable: [
    node_modules/, dist/, build/, target/, out/, coverage/, htmlcov/, tmp/, .venv/, venv/, __pycache__/, "*.egg-info/",
    .cache/, .pytest_cache/, .mypy_cache/, .ruff_cache/, .tox/, .next/, .nuxt/, .turbo/, .parcel-cache/, .gradle/,
    "*.o", "*.pyc", "*.class", "*.test", "*.out", "*.prof", "*.log", "*.tmp", "*.orig", "*.rej", "*.tsbuildinfo", .ds_store,
  ]

variables:
  # Using one of these reads a credential.
  secret: ["*TOKEN*", "*SECRET*", "*PASSWORD*", "*PASSWD*", "*_PASS", "*_PWD", "*_KEY", "*_KEY_*", "*APIKEY*", "*CREDENTIAL*", "*_AUTH", "*_PAT", "*_DSN", "*DATABASE_URL", "*REDIS_URL"]
  # These steer the shell or other programs. They may be exported already, so even a plain assignment counts.
  powerful: [
    PATH, CDPATH, FPATH, MANPATH, CLASSPATH, "*LIBRARY_PATH", path, cdpath, fpath, HOME, PWD, OLDPWD, IFS, TMPDIR, GLOBIGNORE, POSIXLY_CORRECT,
    "*SHELL", SHELLOPTS, BASH*, ZDOTDIR, "PS[0-4]", "*CMD", "*COMMAND", "*EXEC*", "*PROGRAM", "*RSH", "*ASKPASS", "*PAGER", "*EDITOR", VISUAL, BROWSER, LESS*,
    "*ENV", "*ENVIRONMENT", "*STAGE", "*PROFILE", "*CONTEXT", "*HOST", "*_PROXY", "*_proxy", "*OPT", "*OPTS", "*_OPTIONS", "*FLAGS", "*_HOME", "*CONFIG*", "*_config_*", WGETRC, "*_NETRC", NETRC,
    LD_*, DYLD_*, XDG_*, SSH_*, SSL_*, GIT_*, GH_*, HUSKY*, LEFTHOOK*, SKIP, PRE_COMMIT*, GATEPOST_*, CLAUDE_*,
    GOPATH, GOPROXY, GOROOT, GOBIN, GOTOOLCHAIN, GOSUMDB, GONOSUMDB, GOINSECURE, GOAUTH, GOVCS, GOCACHEPROG, GOTMPDIR, CGO_*,
    CC, CXX, CPP, FC, AR, AS, LD, RM, MAKE*, CMAKE_*, GZIP, TAPE, ZIP*, NODE_*, NPM_*, npm_*, YARN_*, PYTHON*, PYTEST_*, PIP_*, UV_*, PERL*, RUBY*, BUNDLE_*, RUST*, CARGO*,
    AWS_*, AZURE_*, CLOUDSDK_*, DOCKER_*, COMPOSE_*, KUBE*, HELM_*, TF_*, DATABASE_*, DB_*, PG*, MYSQL_*,
  ]
  # A program may be given these, by the kind of their value. Any other that is not powerful needs a plain_value.
  harmless:
    text: [
      CI, TZ, LANG, LANGUAGE, LC_*, TERM, COLUMNS, LINES, IFS, PORT, "*COLOR", CLICOLOR_FORCE, VERBOSE, DEBUG, "*_DEBUG", "*LOG_LEVEL", DO_NOT_TRACK, "*TELEMETRY*",
      GOOS, GOARCH, GOARM, GOAMD64, GOMAXPROCS, GOGC, GOMEMLIMIT, GODEBUG, GOTRACEBACK, GOEXPERIMENT, GO111MODULE, CGO_ENABLED,
      NODE_NO_WARNINGS, PYTHONUNBUFFERED, PYTHONDONTWRITEBYTECODE, PYTHONHASHSEED, PYTHONUTF8, RUST_LOG, RUST_BACKTRACE, RUST_TEST_THREADS, CARGO_INCREMENTAL,
      GIT_AUTHOR_*, GIT_COMMITTER_*, GIT_TERMINAL_PROMPT, GIT_OPTIONAL_LOCKS, GIT_MERGE_AUTOEDIT, SOURCE_DATE_EPOCH,
    ]
    no_program: [PAGER, GIT_PAGER, GH_PAGER, AWS_PAGER, EDITOR, GIT_EDITOR, GIT_SEQUENCE_EDITOR]
    test_stage: [NODE_ENV, RAILS_ENV, APP_ENV]
    source+one_path: [PYTHONPATH, GOCACHE, GOWORK, GOCOVERDIR, CARGO_TARGET_DIR]
    repository: [GH_REPO]
    go_flags: [GOFLAGS]
    node_options: [NODE_OPTIONS]

# A word gets the effect `else` unless it matches `must`, or if it matches `never`.
kinds:
  anything: [{never: ^, else: unknown}]
  no_program: [{must: '^(|cat|true|:)$', else: unknown, says: names a program to run}]
  test_stage: [{must: '^(test|development)$', else: unknown, says: may point a program at real data}]
  one_path: [{never: ':', else: unknown}]
  go_flags: [{must: '^( *-(mod|count|tags|buildvcs|p|race|v|trimpath)(=[\w,]+)?)*$', else: unknown}]
  go_tool_flags: [{must: '^(all=)?( *(-[swNlm]|-m=\d|-X[ =]\S+))* *$', else: unknown}]
  node_options: [{must: '^( *--(max-old-space-size=\d+|no-warnings|enable-source-maps|experimental-vm-modules))*$', else: unknown}]
  shell_option: [{must: '^(pipefail|errexit|nounset|xtrace|verbose|noclobber)$', else: unknown}]
  activation: [{must: '^(\./)?\.?venv/bin/activate$', else: unknown, says: runs a script that Gatepost cannot see}]
  no_pager_command: [{never: '^\+', else: unknown}]
  date_format: [{must: '^\+', else: unknown, says: may set the clock}]
  variable: [{never: '(?i)token|secret|passw|key|credential|auth|dsn|extraheader|_(url|pat|pass|pwd)$', else: secret}]
  process_list: [{never: '^[a-z]*e[a-z]*$', else: secret, says: "prints environments, which may hold credentials"}]
  mode: [{must: '^([0-7]{3}|0[0-7]{3}|[ugoa]*[-+=][rwxX]+(,[ugoa]*[-+=][rwxX]+)*)$', else: unknown}]

  # A task or a target, by the names that projects give to builds, checks and tests.
  task:
    - must: '^(:?[\w-]+:)*(all|build|compile|assemble|package|test|tests|check|verify|lint|vet|fmt|format|typecheck|type-check|tsc|coverage|cover|bench|generate|clean|classes|jar|help)([-:_A-Z][\w:-]*)?$'
      never: &ships '(?i)deploy|publish|release|ship|push|upload|send|sync|prod|staging|live|remote|install|migrat|(^|[^a-z0-9])db|database|drop|destroy|delete|purge|reset|://'
      else: unknown
      says: runs a task that Gatepost does not know
  # A script of the project, by its path from the root, and each of its arguments.
  task_script:
    - {must: '(^|/)(run[-_])?(build|test|tests|check|lint|fmt|format)([-_][\w-]+)?(\.(ba)?sh)?$', never: *ships, else: unknown}
  task_argument: [{never: *ships, else: unknown, says: may do more than build or test}]
  # The project's compiled program, or its source, by its path from the root. Scripts are left out, since many ignore their words.
  product:
    - {must: '^(|main\.go|((bin|build|dist|out|target/debug)/)?[\w-]+|([\w-]+/)*cmd/[\w-]+(/main\.go)?)$', never: *ships, else: unknown}
    - {never: &operates '(?i)backfill|seed|wipe|nuke|remove|truncate|restore|rollback|rotate|revoke|refund|charge|pay|mail|notify|apply|import|export|login|token|secret|passw|credential|(^|[^a-z])(rm|env|keys?)([^a-z]|$)', else: unknown}
    - {never: '(?i)clean|prune|setup|bootstrap|update|upgrade', else: unknown}
  # All of its words, where they ask for help or for facts; and each of them.
  product_query: [{must: '^(help|(--)?version|status|list|ls|show|describe|explain|inspect|info|diff|check|validate|lint)( |$)|^([\w-]+ )*--help$', else: unknown}]
  product_argument:
    - {must: '^[\w./=,-]*$', never: *ships, else: unknown}
    - {never: *operates, else: unknown}
    - {never: '(?i)update|upgrade|^(run|runner|exec|eval|serve|server|start)$', else: unknown}
  go_package: [{must: '^[./]|\.go$', else: unknown, says: runs a program that Gatepost does not know}]
  # A word after those of an entry in a team's programs. To name a task runner is not to allow its releases.
  own_argument: [{never: '(?i)^(deploy|publish|release)([-:_]|$)', else: unknown}]
  # The value of a variable that is not listed. It can name no file, address or command line.
  plain_value: [{must: '^[\w,.-]*$', never: *ships, else: unknown, says: sets a variable that can change what programs do}]
  # A package of the usual registry, and not code from any address.
  package: [{must: '^(@[\w.-]+/)?\w[\w.-]*(\[[\w,-]+\])?([@=<>~!^][\w.*=<>~^, -]*)?$', else: unknown, says: takes code from outside the usual registry}]
  # Tools that a runner such as npx may start. Under another name it would fetch any package.
  node_tool: [{must: '^(tsc|eslint|prettier|jest|vitest|mocha|biome|playwright|vite|next|stylelint|markdownlint|oxlint)$', else: unknown, says: runs a package that Gatepost does not know}]
  python_tool: [{must: '^(pytest|mypy|ruff|black|isort|flake8|pylint|pyright|pip|coverage)$', else: unknown, says: runs a module that Gatepost does not know}]
  python_env: [{must: '^((py[\d.]*|lint|type|test)(,|$))+$', else: unknown}]
  java_property: [{must: '^(test|it\.test|skip\w*|maven\.test\.skip|failIfNoTests)(=|$)', else: unknown}]
  java_task:
    - {must: '^(:?[\w-]+:)*?(clean|validate|compile\w*|test-compile|test\w*|package|verify|build|assemble\w*|check\w*|lint\w*|classes|jar|tasks|dependencies|spotless\w+)$|^dependency:tree$', never: '^[\w.-]+:[\w.-]+:', else: unknown, says: runs a task that Gatepost does not know}
    - {never: '(?i)deploy|publish|release|upload|push', else: publish}

  url:
    - {must: '^(https?://)?[\w-]+(\.[\w-]+)*(:\d+)?([/?#]\S*)?$', else: unknown, says: is not a plain web address}
    - {never: '(?i)^(https?://)?(169\.254\.|100\.100\.100\.200|metadata\b|0x|0\d|\d{4})', else: secret, says: asks the machine for its cloud credentials}
  method:
    - {must: '^(?i:get|head)$', else: publish}
    - {never: '^(?i:delete)$', else: destroy}
  header: [{never: '(?i)^@|method', else: publish}, {never: '%output', else: unknown}]
  field: [{never: '=@', else: publish, says: sends a file}]
  graphql: [{never: '=@|mutation', else: publish}]
  api_path: [{never: '://|graphql', else: unknown}]
  downloaded: [{never: ^, else: unknown, says: saves a file under a name that the server chooses}]
  local_file: [{never: ':', else: publish, says: may name a file on another machine}]

  git_setting:
    - must: '^(?i:user\.(name|email)|color\.[\w.]+|advice\.\w+|core\.quotepath|init\.defaultbranch|diff\.(renames|noprefix)|commit\.gpgsign|pull\.rebase)(=.*)?$|^(?i:core\.(pager|editor)|sequence\.editor)=(cat|true|)$'
      else: unknown
      says: sets something that can make git run a program
  git_remote: [{must: '^(https://|\w+@\w[\w.-]*:)?[\w./~-]+$', else: unknown, says: is not a plain address of a repository}]
  git_refspec: [{never: '^\+.*:(refs/heads/|[^r]|r[^e])', else: destroy, says: overwrites a branch}]
  # git checkout takes a branch or a file, and only the repository knows which.
  # The first names look like files. Of the rest, only those that look like branches are taken for one.
  git_branch:
    - never: '^[./:]|/$|/\.|\.[A-Za-z]\w*$|[*?\[ ]|(^|/)([A-Z][a-z]+file|README|LICENSE)$|^(src|lib|app|apps|cmd|internal|pkg|packages|scripts)(/|$)|^(docs|tests?)$'
      else: destroy
      says: throws away changes to files
    - must: '^(main|master|trunk|dev|develop|next|HEAD|(feat|feature|fix|bugfix|hotfix|chore|refactor|release|origin|upstream)/.+)$|[-~^\d][^/]*$'
      else: unknown
      says: may name a file and throw away its changes, which git switch never does
  # Taking one side of a conflict in a named file is an edit of that file. Git still has both sides.
  conflicted_file: [{must: '^[\w./-]*\w\.[A-Za-z]\w*$', else: destroy, says: throws away changes to files}]
  git_change: [{never: ^, else: destroy, says: changes git's settings}]
  repository: [{must: '^(github\.com/)?[\w-]+(/[\w.-]+)+$', else: unknown, says: names another host}]

  jq_filter: [{never: '\$ENV|(^|[^.\w"$-])(str)?env\b|\b(import|include)\s*"|\b(load\w*|eval|system)\s*\(', else: secret, says: reads the environment or other files}]
  awk_program: [{never: '(?s)system|getline|ENVIRON|ARGV|SYMTAB|@[a-z]|print.*[>|]', else: unknown, says: may run a command or write a file}]
  # Addresses, then printing, deleting or substituting. The commands e, r and w are left out.
  sed_script:
    - must: '^([\s;{}!,$]|[+~]?\d+|/(\\.|\[[^]/\n]*\]|[^\\/\[\n])*/I?|[pdqQnNPDhHgGx=]|(s/(\\.|\[[^]/\n]*\]|[^\\/\[\n])*/(\\.|[^\\/\n])*/|s\|(\\.|\[[^]|\n]*\]|[^\\|\[\n])*\|(\\.|[^\\|\n])*\||s#(\\.|\[[^]#\n]*\]|[^\\#\[\n])*#(\\.|[^\\#\n])*#|s,(\\.|\[[^],\n]*\]|[^\\,\[\n])*,(\\.|[^\\,\n])*,)[gipIM\d]*)*$'
      else: unknown
      says: may run a command or write a file

  kube_resource: [{never: '(?i)secret', else: secret}]
  kube_output: [{never: 'file', else: unknown}]
  buildx_output: [{never: 'registry|push', else: publish}, {never: ^, else: unknown}]
  aws_service: [{never: '^(secretsmanager|ssm|kms|configure|sso|lambda)$', else: secret, says: may print credentials}]
  aws_verb:
    - {must: '^((describe|list|get)-[\w-]+|ls|tail|filter-log-events|head-(object|bucket))$', else: publish}
    - {never: '^(delete|terminate|remove|purge|rm$|rb$)', else: destroy}
    - {never: 'secret|token|password|credential|key|login|auth|^assume|^get-object|task-definition', else: secret}
  # All the operands together: groups, then the verb, then at most one name.
  cloud_words:
    - must: '^([a-z-]+ )*(list|show|describe|get|version)( [\w./:-]+)?$'
      never: '(^| )(create|update|deploy|set|unset|add|start|stop|restart|reset|resize|ssh|scp|submit|execute|call|invoke|publish|import|export|cp|mv|rsync|enable|disable|patch|apply|attach|detach|cancel|delete|remove|purge|rm|rest)( |-)'
      else: publish
      says: may change something in a cloud
    - {never: '(^| )(delete|remove|purge|rm)( |-|$)', else: destroy}
    - {never: 'secret|token|password|credential|key|auth|appsettings|connection-string', else: secret}
  # One query that calls no function but an aggregate. Any other function might write.
  sql:
    - must: '(?is)^\s*((select|show|describe|explain\s+select)\s([^;()\\]|\b(count|sum|min|max|avg)\([\w*. ]*\))*;?|\\(d[a-z]?\+?|l)( [\w.*]+)?|\.(tables|schema)( \w+)?)\s*$'
      never: '(?i)\b(into|update|system|source)\b|/\*'
      else: publish
      says: may change a database
    - {never: '(?i)\b(drop|truncate|delete)\b', else: destroy}
    - {never: '(?i)passw|secret|token|pg_shadow|pg_authid|mysql\.user', else: secret}
