# Compilers, package managers, linters and test runners. A build or a test is `local`,
# though it runs whatever the project holds. So is trying the project's product (see `product`
# in words.yaml). Running any other code is unknown.
programs:
  # Go
  go: {long_flags: true, global: {folder: -C}}
  go build|test|vet|list|run|install|generate|fmt|fix:
    does: local
    operands: source
    flags:
      text: -run -skip -bench -benchtime -count -timeout -tags -p -parallel -cpu -fuzz -fuzztime -list -f -mod -covermode -coverpkg -shuffle
      output: -o -coverprofile -cpuprofile -memprofile -blockprofile -mutexprofile -trace -outputdir -modfile -pkgdir
      go_tool_flags: -ldflags -gcflags -asmflags
      anything: -exec -toolexec -vettool -fixtool -overlay -compiler -gccgoflags
  go list: {does: read, operands: text}
  go build: {flags: {output+built: -o}}
  go run: {operands: needed+go_package+package_command, flags: {plain: -race -v -trimpath}}
  go install: {does: destroy network, says: installs a program outside the project}
  go version|doc|help: {does: read, operands: text}
  go env: {does: read, operands: text, flags: {destroy: -w -u}}
  go env GOMODCACHE|GOROOT|GOPATH|GOCACHE: {does: read, prints: elsewhere, flags: {destroy: -w -u}}
  go get: local network
  go mod tidy|download|vendor: {does: local network, flags: {output: -o -modfile}}
  go mod|work init|edit|use|sync: {does: local, operands: source}
  go mod graph|why|verify: read
  go clean: {does: local, operands: source, flags: {destroy: -modcache -i -fuzzcache}}
  go tool cover|pprof|trace: {does: local, operands: source, flags: {output: -o -output, anything: -tools}}
  gofmt|goimports|gofumpt: {does: read, operands: input, long_flags: true, flags: {text: -r -local, output: -cpuprofile}, with: [{flags: -w, does: local, operands: source}]}
  staticcheck|govulncheck|deadcode|gosec|benchstat: {does: local, operands: source, long_flags: true}
  golangci-lint run|fmt: {does: local, operands: source, flags: {source: -c --config, text: -E -D --enable --disable --enable-only}}
  golangci-lint version|linters|formatters|help: read
  golangci-lint config verify|path: read
  golangci-lint cache clean|status: local
  gotestsum: {does: local, operands: source, long_flags: true, flags: {anything: -post-run-command -exec -toolexec, unknown: -raw-command --}}
  goreleaser check|build: local
  goreleaser release|publish: publish

  # JavaScript
  node|deno|bun|tsx|ts-node: {does: unknown, says: runs code that Gatepost cannot judge}
  node:
    flags: {plain: --no-warnings --enable-source-maps --experimental-strip-types, text: --test-name-pattern, anything: -e -p -r --eval --print --require --import}
    with: [{flags: -v, does: read, operands: anything}, {flags: --test --check -c, does: local, operands: source}]
  npm|pnpm|yarn|bun:
    global:
      plain: -s -r --silent --recursive --workspaces --if-present
      destroy: -g --global
      folder: -C --prefix --dir --cwd
      text: -w --workspace -F --filter
      anything: --registry --userconfig --globalconfig --script-shell --node-options --location --cache --git --call --package
  npm|pnpm|yarn|bun install|i|ci|add|remove|uninstall|rm|update|up|upgrade|dedupe|prune: {does: local network, operands: package}
  npm|pnpm|yarn|bun test|t: {does: local, operands: source}
  pnpm|yarn build|lint|format|typecheck|check: {does: local, operands: source}
  npm|pnpm|yarn|bun run|run-script: {does: local, operands: task source}
  npm|pnpm|yarn ls|list|why|explain|root: read
  npm|pnpm|yarn view|info|show|outdated|search|audit: {does: network, operands: package}
  npm|pnpm|yarn audit fix: local network
  npm|pnpm|yarn pack|init: {does: local, operands: anything}
  npm|pnpm|yarn|bun publish|deprecate|dist-tag|owner|access: publish
  npm|pnpm|yarn unpublish: publish destroy
  npm|pnpm|yarn login|adduser|token|config: secret
  npx|bunx|pnpx: {does: local, operands: node_tool+command, flags: {plain: -y --yes --no-install}}
  npm|pnpm|yarn|bun exec|dlx|x: {does: local, operands: node_tool+command}
  tsc: {does: local, operands: source, long_flags: true}
  eslint|prettier|stylelint|markdownlint|oxlint|jest|vitest|mocha|biome: {does: local, operands: source, flags: {text: -t -g --grep --testNamePattern --ext}}
  playwright test: {does: local, operands: source, flags: {text: -g --grep}}
  vite|next|astro build|lint|check: {does: local, operands: source}
  turbo run: {does: local, operands: task}
  turbo build|test|lint: {does: local, operands: task}

  # Python
  python|python3|ruby|perl|php|java: {does: unknown, says: runs code that Gatepost cannot judge}
  python|python3: {flags: {anything: -c}, global: {plain: -u -B}, with: [{flags: -V, does: read}]}
  python|python3 -m: {does: read, operands: python_tool+command}
  python|python3 -m unittest|venv|py_compile|compileall|build: {does: local, operands: source, flags: {destroy: --clear}}
  python|python3 -m json.tool: {does: read, operands: input output, flags: {text: --indent}}
  pytest|py.test: {does: local, operands: source, flags: {text: -k -m -n --tb --maxfail, anything: -p -o --override-ini --pastebin --tx, deleted_tree: --basetemp}}
  mypy|pyright|black|isort|flake8|pylint|ruff|bandit: {does: local, operands: source, flags: {anything: --init-hook --python-executable, unknown: --install-types}}
  coverage report|html|xml|json|combine|erase: {does: local, operands: source}
  tox|nox: {does: local, operands: anything, flags: {task: -s --session, python_env: -e, plain: -q -v -r -p}}
  pip|pip3 list|show|freeze|check: {does: read, flags: {anything: -i --index-url --python --log}}
  pip|pip3 install|uninstall: {does: unknown, says: changes an environment that may be outside the project}
  pip|pip3 config: secret
  uv|poetry|pdm|pipenv: {global: {plain: -q -v --quiet, folder: --directory --project, anything: --index --index-url --extra-index-url --default-index --find-links --with --env-file, destroy: --system --break-system-packages}}
  uv|poetry|pdm|pipenv sync|lock|install|update|add|remove: {does: local network, operands: package, flags: {text: --group --extra -G -E}}
  uv|poetry|pdm|pipenv run: {does: local, operands: command, flags: {plain: --frozen --locked --no-sync --all-extras, text: --group --extra --package}}
  uv|poetry|pdm build|venv|init|check: {does: local, operands: source}
  uv|poetry|pdm tree|show|list: read
  uv pip list|show|freeze|tree|check: read
  uv pip install|uninstall: {does: local network, operands: package, flags: {plain: -U --upgrade, source: -r -e --requirement --editable}}
  uvx: {does: local network, operands: python_tool+command}
  uv|poetry|pdm|hatch|flit publish: publish
  twine upload: publish

  # Rust
  cargo:
    global: {plain: -q -v --quiet --locked --offline --frozen, source: --manifest-path --target-dir, anything: --config -Z -C --registry --index --git}
  cargo build|b|check|c|test|t|bench|clippy|fmt|doc|fix|clean|init|new: {does: local, operands: source, flags: {text: -p --package -F --features}}
  cargo run|r: {does: local, operands: needed+product_command, flags: {plain: -r --release, text: -F --features, product: -p --package --bin}}
  cargo nextest run|list: {does: local, operands: source}
  cargo add|remove|update|fetch|generate-lockfile: local network
  cargo tree|metadata|version: read
  cargo search|info|audit: network
  cargo install|uninstall: {does: destroy, says: changes programs outside the project}
  cargo publish|yank|owner: publish
  cargo login: secret
  rustfmt: {does: local, operands: source}
  rustc: {does: local, operands: source, flags: {plain: -O -g -V --test, text: --edition, output: -o}}
  rustup show|which: read

  # Java, .NET, Ruby, PHP, Swift
  java: {long_flags: true, with: [{flags: -version, does: read, operands: anything}]}
  javac|kotlinc: {does: local, operands: source, long_flags: true, flags: {plain: -g -version, source: -cp -classpath -sourcepath, output: -d, text: -release -source -target}}
  mvn|mvnw:
    does: local
    operands: java_task
    flags: {plain: -q -B -o -U -e -X -am -ntp --batch-mode --quiet --offline, java_property: -D, text: -pl -T, source: -f}
  gradle|gradlew:
    does: local
    operands: java_task
    flags: {plain: -q -i --quiet --info --offline --stacktrace --no-daemon --continue --rerun-tasks, text: -x --tests --console, folder: -p}
  dotnet build|test|restore|format|clean: {does: local, operands: source, flags: {plain: --no-restore --no-build --verify-no-changes, text: -c -v --configuration --filter, output: -o}}
  dotnet nuget push: publish
  bundle install|check: {does: local network, flags: {plain: --quiet}}
  bundle exec: {does: local, operands: command}
  rspec|rubocop|phpunit|phpstan: {does: local, operands: source}
  rake: {does: local, operands: task, flags: {plain: -T -t}}
  gem push|yank: publish
  composer install|update|require|remove: {does: local network, flags: {plain: --dev --no-dev -n --no-interaction}}
  swift|zig|mix build|test|compile|format: {does: local, operands: source, flags: {plain: -v, text: -c --filter}}

  # C, and build tools
  cc|gcc|g++|c++|clang|clang++:
    does: local
    operands: source
    flags: {plain: -c -g -S -E -Wall -Wextra -Werror -pedantic -pthread -fPIC -shared -static -O0 -O1 -O2 -O3 -Os, text: -D -I -L -l -std -fsanitize, output: -o}
  clang-format|clang-tidy|shellcheck|shfmt|yamllint|hadolint|actionlint|codespell: {does: local, operands: source, flags: {anything: --load -shellcheck -pyflakes}}
  make|gmake|ninja:
    does: local
    operands: task
    reader: make
    flags: {plain: -j -k -s -B -n --jobs --silent --keep-going --no-print-directory, folder: -C --directory}
  cmake: {does: local, operands: source, long_flags: true, flags: {plain: -parallel, source: -S -B -build, text: -G -config -j, task: -target}}
  ctest: {does: local, long_flags: true, flags: {plain: -V -output-on-failure, text: -R -j, source: -test-dir}}
  bazel|bazelisk build|test|query: {does: local, operands: text, flags: {plain: -k --keep_going, text: --test_output --test_filter}}
  buf lint|format|generate|build: {does: local, operands: source}
  buf push: publish
  pre-commit run: {does: local, flags: {source: -c --config}}
  pre-commit|lefthook|husky install|uninstall: {does: destroy, says: changes git's hooks}
  mise|asdf ls|list|current|which|where: read
  mise tasks: read
  mise tasks ls: read
