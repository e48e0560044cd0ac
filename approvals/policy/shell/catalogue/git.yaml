# git, and the clients of the sites that host it.
programs:
  git:
    flags:
      plain: -P --no-pager --no-optional-locks --literal-pathspecs --no-replace-objects
      folder: -C
      git_setting: -c
      anything: --git-dir --work-tree --exec-path --config-env --namespace

  git status|rev-parse|merge-base|describe|ls-files|ls-tree|check-ignore|check-attr|for-each-ref|show-ref|show-branch|name-rev|count-objects|cherry|version|var: {does: read, operands: text}
  git rev-parse: {prints: nothing, with: [{flags: --show-toplevel, prints: project}, {flags: --short --abbrev-ref --verify, prints: number}]}
  git merge-base|describe: {prints: number}
  git ls-files: {prints: files, with: [{flags: -s -t -v --stage, prints: nothing}]}
  git log|show|diff|diff-tree|diff-index|diff-files|range-diff|rev-list|shortlog|whatchanged|blame|annotate|cat-file|reflog:
    does: read
    operands: name
    flags: {text: -n -S -G --grep --author --since --until --format --pretty --date, output: --output, input: --contents, unknown: --ext-diff}
  git log|rev-list: {with: [{flags: --line-prefix, prints: nothing}, {flags: --format=%h --format=%H --pretty=%h --pretty=%H --count, prints: number}]}
  # Given a path outside the repository, git diff compares any two files or folders.
  git diff: {operands: name+tree}
  git reflog expire|delete|drop: destroy
  git grep:
    does: read
    operands: text name
    first: -e -f
    flags: {text: -e -A -B -C, input: -f, unknown: -O --open-files-in-pager --no-index}
  git symbolic-ref: {does: read, operands: text anything, flags: {destroy: -d --delete}}
  git hash-object: {does: read, operands: input, flags: {local: -w}}
  git fsck: {does: read, flags: {local: --lost-found}}
  git archive: {does: read, flags: {output: -o --output, anything: --remote --exec}}
  git format-patch: {does: local, flags: {output: -o --output --output-directory}}

  git add|stage|merge|cherry-pick|revert|commit|tag|init|gc: local
  git add|stage: {flags: {unknown: -e --edit}}
  git commit|merge|tag: {flags: {text: -m --message --author --date --trailer, input: -F --file}}
  git commit: {flags: {text: -C -c --fixup --squash, input: -t --template, unknown: -n}}
  git commit|merge|rebase|am: {flags: {unknown: --no-verify}}
  git merge|rebase|pull|cherry-pick|revert: {flags: {anything: --strategy}}
  git merge|rebase|pull: {flags: {anything: -s, text: -X --strategy-option}}
  git init: {operands: source, flags: {text: -b --initial-branch, anything: --template --separate-git-dir}}
  git gc: {flags: {destroy: --prune}}
  git tag: {flags: {destroy: -d --delete -f --force, text: --sort --format}, with: [{flags: -l --list --contains --points-at --sort, does: read}]}
  git rebase: {does: local, flags: {script+anything: -x --exec, text: --onto}}
  git merge|rebase|cherry-pick|revert: {with: [{flags: --abort --skip, does: destroy, says: throws away the work on a conflict}]}
  git apply: {does: unknown, says: changes whichever files a patch names, flags: {unknown: --apply}, with: [{flags: --check --stat --numstat, does: read}]}
  git mv: {does: local, operands: source, flags: {destroy: -f --force}}
  git rm: {does: local, operands: source, flags: {destroy: -f --force}, with: [{flags: --cached, operands: text}]}
  git bisect start|good|bad|new|old|skip|reset|log: local
  git bisect run: {does: local, operands: command}
  git branch:
    does: read
    operands: local
    flags: {destroy: -D -M -C -f --force, local: -d --delete -m --move -c --copy -u --set-upstream-to --unset-upstream, text: --sort --format}
    with: [{flags: --show-current, prints: number}, {flags: -l --list --contains --no-contains --merged --no-merged --points-at, operands: text}]
  git checkout:
    does: local
    operands: git_branch destroy
    flags: {text: -b --orphan, destroy: -f --force -B -p --patch -m --merge --conflict --pathspec-from-file}
    with:
      - {flags: --, does: destroy, says: throws away changes to files, operands: name}
      - {flags: --ours --theirs -2 -3, operands: conflicted_file+output}
      - {flags: -b, operands: text}
  git switch: {does: local, operands: text, flags: {text: -c --create, destroy: -f --force --discard-changes -C --force-create}}
  git restore:
    does: destroy
    says: throws away changes to files
    flags: {text: -s --source, destroy: -W --worktree}
    with: [{flags: -S --staged, does: local}]
  git reset: {does: local, flags: {destroy: --hard --merge}}
  git clean: {does: destroy, says: deletes files that git does not track, flags: {text: -e --exclude}, with: [{flags: -n --dry-run, does: read}]}
  git stash: {does: local, global: {text: -m --message, plain: -u -q -k --include-untracked}}
  git stash push|save|pop|apply|branch: local
  git stash list|show: {does: read, flags: {output: --output, unknown: --ext-diff}}
  git stash drop|clear: {does: destroy, says: throws away stashed work}
  git worktree list: read
  git worktree add: {does: local, operands: output text, flags: {text: -b, destroy: -B -f --force}}
  git worktree prune|remove|move: {does: local, operands: source, flags: {destroy: -f --force}}
  git filter-branch|filter-repo|prune|update-ref|replace|read-tree|checkout-index: destroy
  git notes list|show: read
  git lfs ls-files|status|version: read
  git lfs fetch|pull: local network

  # With a name alone it reads. With a value, or any other flag, it changes git's settings.
  git config:
    does: read
    operands: variable git_change
    flags: {plain: --global --local --system --show-origin --show-scope --bool --get --get-all, secret: -l --list --get-regexp}
  git config get: {does: read, operands: variable}
  git config list: secret
  git config set|unset|edit|rename-section|remove-section: {does: destroy, says: changes git's settings}
  git remote: {does: read, flags: {plain: -v --verbose}}
  git remote get-url: read
  git remote show: {does: network, operands: git_remote}
  git remote update|prune: local network
  git remote add|remove|rm|rename|set-url|set-head|set-branches: {does: destroy, says: changes git's settings}
  git credential|credential-store|credential-cache|credential-osxkeychain: secret

  git fetch|pull|clone|ls-remote:
    does: local network
    operands: git_remote git_refspec
    flags: {text: --depth -j --jobs --filter, anything: --upload-pack --exec -o --server-option}
  git fetch|pull: {flags: {destroy: -f --force -u --update-head-ok -P --prune-tags}}
  git ls-remote: {does: network, flags: {anything: -u}}
  git clone: {operands: git_remote output, flags: {text: -b --branch -o --origin, git_setting: -c --config, anything: -u --template --separate-git-dir}}
  git submodule: {does: read, flags: {plain: -q --quiet}}
  git submodule status|summary: read
  git submodule update|init|sync: {does: local network, flags: {destroy: -f --force}}
  git submodule deinit: destroy
  git submodule foreach: {does: unknown, operands: line, flags: {plain: --recursive}}
  git push: {does: publish, flags: {destroy: -f --force --force-with-lease -d --delete --mirror --prune}}
  git send-email|send-pack: publish
  git lfs|subtree push: publish

  gh|glab: {global: {repository: -R --repo}}
  gh|glab pr|mr|issue|repo|release|run|workflow|label|gist|project|cache|ruleset|ci view|list|ls|status|diff|checks|watch:
    does: network
    operands: text
    flags: {text: --json -t --template -L --limit -S --search, jq_filter: -q --jq}
  gh pr view|diff|checks: {operands: id}
  gh issue|run view: {operands: id}
  gh pr|issue|run view|list: {with: [{flags: -q=.number --jq=.number, prints: number}]}
  gh search repos|issues|prs|code|commits: {does: network, operands: text, flags: {jq_filter: -q --jq}}
  gh|glab status: network
  gh|glab version: read
  gh|glab pr|mr checkout: {does: local network, flags: {destroy: -f --force}}
  gh|glab repo clone: {does: local network, operands: git_remote output anything, flags: {plain: --no-upstream}}
  gh run|release download: {does: local network, flags: {output: -D --dir -O --output, text: -n -p --name --pattern}}
  gh|glab pr|mr|issue|repo|release|run|workflow|label|gist|project|secret|variable create|new|edit|update|comment|note|review|approve|merge|ready|close|reopen|lock|transfer|fork|rename|archive|sync|upload|rerun|cancel|run|enable|disable|set|update-branch: publish
  gh|glab issue|repo|release|run|label|gist|project|cache|secret|variable delete: publish destroy
  gh|glab auth status: {does: network, flags: {secret: -t --show-token}}
  gh|glab auth token|login|refresh|git-credential: secret
  # A field makes the request a POST, unless a method is given.
  gh|glab api:
    does: network
    operands: api_path
    flags:
      plain: -i --include --paginate --slurp --silent
      method: -X --method
      header: -H --header
      field: -f -F --field --raw-field
      publish+input: --input
      jq_filter: -q --jq
      text: -t --template --cache
    with: [{flags: -X --method, does: network}, {flags: -f -F --field --raw-field, does: publish}]
  gh|glab api graphql:
    does: network
    flags: {plain: --paginate --slurp, graphql: -f -F --field --raw-field, header: -H --header, jq_filter: -q --jq}
