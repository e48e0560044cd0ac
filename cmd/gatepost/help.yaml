# What --help says of each command. "|2-" keeps the indentation of the examples.

gatepost:
  short: Hold an AI agent's risky tool calls until a person approves them in Slack

gatepost demo:
  short: Try it all in your browser, with no Slack, Redis or model
  long: |-
    Run the service on an embedded store, with a local stand-in for Slack in your browser.

    A scripted model drives a refund agent. With --config, your own policy, models and
    servers run instead, and a call that you approve really runs. Nothing is kept.

gatepost serve:
  short: Run the service
  long: |-
    Run the service, as the environment, .env and gatepost.yaml describe it.

    SIGHUP reads the API keys again, and puts gatepost.yaml in force on every replica.
    SIGTERM finishes what is under way, and exits.

gatepost init:
  short: Write gatepost.yaml and .env, and print the link that creates the Slack app
  long: |-
    Writes gatepost.yaml, and .env with fresh keys, in the working directory. A file that exists is left as it is.
    It also has .gitignore list .env and the database's files.

gatepost doctor:
  short: Check the config, Redis, the database, Slack, the channels and the approvers
  long: |-
    Check everything that serve needs, and say how to fix what is wrong. It posts nothing in Slack.

    With --live it also sends each kind of card to your own DM, has you tap and edit them, and checks what
    comes back. That takes about two minutes, runs no tool, and ends with a report for a bug ticket.
  example: |2-
      gatepost doctor --live --user sam@example.com

gatepost policy:
  short: Check a policy, see which rule a call meets, or try a new one

gatepost policy check:
  short: Validate a config, and list each known tool with its rule and risk

gatepost policy explain:
  short: Show the rule that a call meets
  example: |2-
      gatepost policy explain refund '{"amount": 5000}' --agent support-bot

gatepost policy test:
  short: Put a file of calls to the policy, and check what each expects
  long: |-
    Put each line of a JSON Lines file to the policy, in order. It needs no service, database or Slack.

    A line has tool and args, and may have agent, server, requester, run_id, context, annotations and at.
    With expect (allow, review, ask or deny) or rule, it says what should happen. The exit status is 1 if that fails.
    Budgets start unspent, and are spent by each line's at.
  example: |2-
      echo '{"tool": "Bash", "args": {"command": "git push"}, "expect": "ask"}' > calls.jsonl
      gatepost policy test calls.jsonl

gatepost policy replay:
  short: Try a new policy on past requests
  long: |-
    Run past requests through the policy in FILE, and compare with what happened. It changes nothing.

    The exit status is 2 if the policy lets through a call that a person rejected or edited,
    and otherwise 3 if a damaged record could not be checked. An error gives 1.
    It also lists each call that would be guarded less well, for which --strict exits with 4.
  example: |2-
      gatepost policy replay new.yaml --since 90d

gatepost login:
  short: Get a personal key, confirmed in Slack
  long: |-
    Print a code, wait until you have confirmed it in Slack, and store a key with which an agent
    acts for you. exec, mcp and the hooks find the key, and send it only to this service.
    Without a URL, the service is GATEPOST_URL, or else that of your latest login.
  example: |2-
      gatepost login https://gatepost.example.com

gatepost logout:
  short: Revoke your personal key
  long: |-
    Revoke the key that gatepost login stored, and remove it from this machine.
    For a key on another machine, type /gatepost keys in Slack.
  example: |2-
      gatepost logout

gatepost exec:
  short: Run a command once it is approved
  long: |-
    Run a command once it is approved in Slack, with any edit, and exit with its status.
    If a file that it names, or the output of a --show, changes while it waits, it is cancelled.

    It needs gatepost login, or GATEPOST_URL and GATEPOST_API_KEY. In GitHub Actions, the job's
    OIDC token can stand for the key. If the command does not run, the status is
    77 rejected or cancelled, 75 expired, 69 Gatepost unreachable, 70 outcome unknown, 78 bad settings or 64 bad usage.

gatepost hook:
  short: Gate a coding agent's tools, as its hook
  long: |-
    Gate the tools of AGENT: claude-code, codex, gemini or copilot. The agent runs this
    before and after each tool. `gatepost hook install` sets that up.

    It needs `gatepost login`, or GATEPOST_URL and GATEPOST_API_KEY in the environment,
    and reads no .env. Every failure denies the call.

gatepost hook install:
  short: Add the hook to a coding agent's settings
  long: |-
    Add the hook to your own settings of a coding agent, and keep all else in them.
    Then hand the hook a test call, and withdraw that once it waits in Slack.

    It is safe to repeat, and replaces an earlier hook of Gatepost's. With codex, it also
    has Codex trust the hook.
  example: |2-
      gatepost hook install claude-code

gatepost hook uninstall:
  short: Take the hook out of a coding agent's settings

gatepost reply:
  short: Answer an approver's question under a card
  long: |-
    Post TEXT under the card of the request ID, as its agent. It decides nothing.

    It finds the service and the key as exec does.
  example: |2-
      gatepost reply req_7k2m9x4b6d8f0h1j3n5p 'The plan only adds an index.'

gatepost mcp:
  short: Gate a stdio MCP server
  long: |-
    Start an MCP server, and relay its standard input and output. A tool call
    reaches it only once the service at GATEPOST_URL has approved the call.

    GATEPOST_API_KEY is the agent's secret, and GATEPOST_REQUESTER the person for
    whom it acts. The server gets every variable but those that start with GATEPOST_.
  example: |2-
      gatepost mcp --server files -- npx -y @modelcontextprotocol/server-filesystem ./work

gatepost servers:
  short: Log in to an MCP server that needs OAuth

gatepost servers login:
  short: Authorise Gatepost at a server, in your browser
  long: |-
    Log in to a server that has oauth in the config. It needs the service's environment.

    Every agent that has the server then acts as the account that you log in with.
  example: |2-
      gatepost servers login notion

gatepost requests:
  short: List, show, export or cancel requests

gatepost requests list:
  short: List requests, newest first
  example: |2-
      gatepost requests list --status pending,unknown
      gatepost requests list --agent billing --tool refund --since 7d --json
      gatepost requests list --find ada@example.com --limit 0

gatepost requests export:
  short: Write a spreadsheet with one row for each request
  long: |-
    Write CSV with one row for each request, oldest first: the call, who decided, and how it ended.
    What cards mask is masked.

    --columns adds a column for each path, which starts with args, proposed, meta, context or output.
  example: |2-
      gatepost requests export --since 2026-01-01 --until 2026-04-01 --output q1.csv
      gatepost requests export --tool refund --columns args.amount,args.customer.id --output refunds.csv

gatepost requests show:
  short: Show a request and its history, masked as its card is

gatepost requests cancel:
  short: Withdraw requests that have not started to run
  example: |2-
      gatepost requests cancel req_4kq7… --reason "The order was refunded by hand."

gatepost audit:
  short: Export or verify the audit record

gatepost audit export:
  short: Write the audit record as JSON Lines or CSV
  long: |-
    Write the audit record: who asked, the call, who decided or was refused, each
    edit, and the outcome. What cards mask is masked, unless you give --reveal.

    JSON Lines without a filter is a full export, which "audit verify FILE" checks.
    --since and --until select rows. The other filters select whole requests.
  example: |2-
      gatepost audit export --output audit.jsonl
      gatepost audit export --since 2026-01-01 --until 2026-04-01 --output q1.csv
      gatepost audit export --person sam@example.com --tool refund

gatepost audit verify:
  short: Check that nothing in the audit record was changed, removed, reordered or inserted
  long: |-
    Check the stored audit record, which the service may be writing to, or a full
    export in FILE ("-" for standard input). A file needs no secret, store or config.

    Only a head from outside Gatepost shows that the record's end was cut off. The
    digest posts one to Slack, and this command prints one for next time.
  example: |2-
      gatepost audit verify --head "$HEAD"
      gatepost audit verify audit.jsonl --public-key "$KEY" --head "$HEAD"

gatepost report:
  short: Show how approvals went, and suggest rules
  long: |-
    Show how people decided, for each rule, tool and approver, and suggest rules for the calls
    that they always approve. It changes nothing.
  example: |2-
      gatepost report --since 7d
      gatepost report --since 2026-03-01 --until 2026-04-01 --html march.html

gatepost erase:
  short: Erase the contents of every request and run that holds a text
  long: |-
    List every request, run and grant that holds a text, masked or not. With --yes, erase all
    of their contents, in Redis, in the database and on their cards. That cannot be undone.

    A request that has yet to run is cancelled, and a run is stopped. Who asked, who decided and
    when stay, and the audit record still verifies. It is safe to interrupt and to repeat.
    The exit status is 1 if a call was still running, or a record could not be read.
  example: |2-
      gatepost erase --find ada@example.com
      gatepost erase --find ada@example.com --yes

gatepost keys:
  short: Rotate the encryption key

gatepost keys reseal:
  short: Seal every record with the first encryption key
  long: |-
    Seal every record with the first key in GATEPOST_ENCRYPTION_KEYS, in Redis and in
    the database, while the service runs. It is safe to interrupt and to repeat.

    To rotate the key, finish each step on every replica before the next:
      1. Set GATEPOST_ENCRYPTION_KEYS=OLD,NEW and restart.
      2. Set GATEPOST_ENCRYPTION_KEYS=NEW,OLD and restart.
      3. Run this command once, with NEW,OLD.
      4. When it says so, set GATEPOST_ENCRYPTION_KEYS=NEW and restart.

gatepost database:
  short: Back SQLite up, or move it to PostgreSQL

gatepost database backup:
  short: Write a copy of the SQLite database, while the service runs
  long: |-
    Write the SQLite database, as it is at one moment, to a new file, or to standard
    output for "-". Copying the file itself is not safe while the service runs.
  example: |2-
      gatepost database backup "backup-$(date +%F).db"

gatepost database copy:
  short: Move the record from SQLite to an empty PostgreSQL
  long: |-
    Copy all that the SQLite database holds to an empty PostgreSQL database. Stop every
    replica first. Afterwards the file is refused, so set GATEPOST_DATABASE_URL to the
    new address. Give the password in PGPASSWORD, where other users cannot see it.
  example: |2-
      gatepost database copy postgres://gatepost@db.example.com:5432/gatepost

gatepost restore:
  short: Make a restored backup safe to serve
  long: |-
    Run this after the database was loaded from a backup or replaced, and before any
    replica starts. If only Redis was, Gatepost brings it into line by itself, unless
    it has no database.

    A backup does not know what was approved, run or revoked after it was taken. So
    this freezes every agent, marks each unfinished request unknown, pauses each run
    and revokes each grant. Each budget counts as spent for one window. It is audited,
    and safe to interrupt and to repeat.

gatepost version:
  short: Print the version
