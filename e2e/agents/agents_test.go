package agents

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

// An agent is slow to start, so each test takes one run of it through many cases.
func eachAgent(t *testing.T, test func(*machine)) {
	t.Parallel()
	for _, a := range []agent{claude, codex, gemini, copilot} {
		t.Run(a.name, func(t *testing.T) { test(newMachine(t, a)) })
	}
}

// pay is a command that the preset does not know. It adds a line to the file ledger.
func (m *machine) pay(amount string) call {
	m.write(filepath.Join(m.bin, "pay"), "#!/bin/sh\necho \"$1\" >>ledger\n")
	return m.shell("pay " + amount)
}

func TestDecisionsUnderTheCodingPreset(t *testing.T) {
	eachAgent(t, func(m *machine) {
		m.logIn()
		m.Contains(m.gatepost(true, "hook", "install", m.name), "held for approval, and then withdrawn")
		equal(m.T, "the test call", m.recorded(), "Bash cancelled")
		m.start()
		m.allowed()
		m.decided()
		m.files()
		m.mcpTool()
		switch m.name {
		case codex.name:
			m.patches()
			m.codexDirectory()
		case copilot.name:
			m.patches()
			m.Answer(m.Ana, m.ask(call{"rg", object{"pattern": "PIN", "paths": []string{"tea.txt", "shop.env"}}}).ID, "Reject", "No search")
			m.Contains(m.told(), "No search")
		case gemini.name:
			m.geminiDirectory()
		}
	})
}

func (m *machine) allowed() {
	m.Contains(m.run(m.shell("echo hel''lo")), "hello")
	equal(m.T, "an allowed command", m.recorded(), "Bash succeeded")
	m.run(m.shell("echo 'Exit Code: 0'; exit 3"))
	equal(m.T, "a failing command", m.recorded(), "Bash failed")
	equal(m.T, "its result", string(m.List("")[0].Result.Output), `{"error":"Exit code 3"}`)
}

func (m *machine) decided() {
	r := m.ask(m.pay("80"))
	m.Card(r.ID, slacksim.Says("pay 80"))
	equal(m.T, "the ledger before the approval", m.file("ledger"), "")
	m.Click(m.Ana, r.ID, "Approve")
	m.told()
	equal(m.T, "an approved command", m.recorded(), "Bash succeeded")

	m.Edit(m.Ana, m.ask(m.pay("90")).ID, "command", "pay 45")
	m.Contains(m.told(), "A person edited this call", "pay 45")
	equal(m.T, "an edited command", m.recorded(), "Bash succeeded")

	r = m.ask(m.pay("70"))
	m.Question(m.Ana, r.ID, "Which order?")
	m.Contains(m.told(), "Which order?", "gatepost reply "+r.ID)
	m.Contains(m.run(m.shell("gatepost reply "+r.ID+" 'The last one.'")), "has posted your answer")
	m.Message("C0APPROVALS", slacksim.Says("The last one."))
	m.send(m.pay("70"))
	m.Answer(m.Ana, r.ID, "Reject", "Not that order")
	m.Contains(m.told(), "Not that order")
	m.Contains(m.run(m.pay("70")), "Not that order")
	equal(m.T, "the ledger", m.file("ledger"), "80\n45\n")
}

func (m *machine) files() {
	prices := m.write("prices.txt", "tea 3\n")
	m.Contains(m.run(m.read(prices)), "tea 3")
	m.run(m.change(prices))
	equal(m.T, "a file of the project", m.file(prices), "tea 4\n")
	equal(m.T, "the record of its edit", m.List("")[0].Status, "succeeded")

	m.Answer(m.Ana, m.ask(m.read(m.write("shop.env", "PIN=Sloe4Tree"))).ID, "Reject", "Not that file")
	m.Contains(m.told(), "Not that file")
	m.Lacks(m.told(), "Sloe4Tree")

	governing := m.write(".github/hooks/prices.txt", "tea 3\n")
	m.run(m.read(governing))
	r := m.ask(m.change(governing))
	m.Card(r.ID, slacksim.Says("as a diff"), slacksim.Says("governs an agent"))
	m.Click(m.Ana, r.ID, "Approve")
	m.told()
	equal(m.T, "an approved edit", m.file(governing)+m.Get(r.ID).Status, "tea 4\nsucceeded")
}

func (m *machine) mcpTool() {
	r := m.ask(call{m.refund, object{"amount": 80}})
	m.Edit(m.Ana, r.ID, "amount", "45")
	m.Contains(m.told(), "Refunded.")
	equal(m.T, "an MCP tool", m.file("refunds")+m.Get(r.ID).Status, `{"amount":45}succeeded`)
}

// patches has an approver cut a patch of two files down to one.
func (m *machine) patches() {
	for _, name := range []string{"tea.txt", "more.txt", "pot.txt", ".github/hooks/tea.txt"} {
		m.write(name, "tea 3\n")
	}
	m.run(patch("more.txt", "pot.txt"))
	equal(m.T, "a patch within the project", m.file("more.txt")+m.file("pot.txt")+m.recorded(), "tea 4\ntea 4\nPatch succeeded")

	r := m.ask(patch("tea.txt", ".github/hooks/tea.txt"))
	m.Card(r.ID, slacksim.Says("as a diff"), slacksim.Says("-tea 3\n+tea 4"))
	smaller := patch("tea.txt").input.(string)
	m.Edit(m.Ana, r.ID, "patch", smaller)
	if m.name == copilot.name { // it takes no edit of a patch
		m.Contains(m.told(), "Call the tool again with this input")
		equal(m.T, "the file before the model calls again", m.file("tea.txt"), "tea 3\n")
		m.send(patch("tea.txt"))
	}
	m.told()
	equal(m.T, "an edited patch", m.file("tea.txt")+m.file(".github/hooks/tea.txt")+m.Get(r.ID).Status, "tea 4\ntea 3\nsucceeded")
}

// codexDirectory checks that the directory which a model picks does not become the project.
func (m *machine) codexDirectory() {
	r := m.ask(call{"exec_command", object{"cmd": "touch gatepost-test", "workdir": "/usr"}})
	m.Card(r.ID, slacksim.Says("outside the project"))
	m.Answer(m.Ana, r.ID, "Reject", "Not there")
	m.Contains(m.told(), "Not there")
}

func (m *machine) geminiDirectory() {
	m.write("till/ledger", "")
	r := m.ask(call{"run_shell_command", object{"command": "pay 20", "dir_path": "till"}})
	m.Contains(string(r.Args), m.path("till"))
	m.Edit(m.Ana, r.ID, "command", "pay 10")
	m.told()
	equal(m.T, "an edit in another directory", m.file("till/ledger")+m.recorded(), "10\nBash succeeded")
}

func TestNothingRunsWhileTheHookCannotAnswer(t *testing.T) {
	eachAgent(t, func(m *machine) {
		m.useAPIKey()
		m.gatepost(true, "hook", "install", m.name, "--wait", "1s")
		m.start()

		// The approver takes longer than the hook may.
		r := m.ask(m.pay("80"))
		m.Contains(m.told(), "This call is pending")
		m.Click(m.Ana, r.ID, "Approve")
		m.Await(r.ID, "approved")
		equal(m.T, "the ledger before the model calls again", m.file("ledger"), "")
		m.run(m.pay("80"))
		equal(m.T, "the late approval", m.Get(r.ID).Status, "succeeded")

		m.Replicas[0].Kill()
		m.Contains(m.run(m.shell("echo down >>ledger")), "could not check it")

		// The small program goes first, so this also shows that the hook runs it where it is there.
		if os.Remove(filepath.Join(m.bin, "gatepost-hook")) != nil {
			m.Check(os.Remove(filepath.Join(m.bin, "gatepost")))
		}
		m.Contains(strings.ToLower(m.run(m.shell("echo missing >>ledger"))), "hook")
		equal(m.T, "the ledger", m.file("ledger"), "80\n")
	})
}

// Copilot CLI offers other tools to models that write no patches.
func TestCopilotsOtherFileTools(t *testing.T) {
	m := newMachine(t, copilot)
	m.environment = append(m.environment, "COPILOT_MODEL=scripted")
	m.useAPIKey()
	m.gatepost(true, "hook", "install", "copilot")
	m.start()
	m.run(call{"create", object{"path": m.path("prices.txt"), "file_text": "tea 3\n"}})
	equal(t, "a new file", m.file("prices.txt")+m.recorded(), "tea 3\nWrite succeeded")
	m.Contains(m.run(call{"grep", object{"pattern": "tea", "paths": m.project}}), "prices.txt")
	equal(t, "a search", m.recorded(), "Grep succeeded")

	governing := m.write(".github/hooks/prices.txt", "tea 3\n")
	r := m.ask(call{"edit", object{"path": governing, "old_str": "tea 3", "new_str": "tea 9"}})
	m.Edit(m.Ana, r.ID, "new_string", "tea 5")
	m.told()
	equal(t, "an edited edit", m.file(governing)+m.recorded(), "tea 5\nEdit succeeded")
}

func TestCodexTrustsTheHookThatReplacesAPastedOne(t *testing.T) {
	m := newMachine(t, codex)
	m.useAPIKey()
	hooks := m.write(m.home+"/.codex/hooks.json",
		`{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "gatepost hook claude-code || exit 2"}]}]}}`)
	m.Contains(m.gatepost(false, "doctor"), "has the hook for claude-code", "not trusted")
	m.gatepost(true, "hook", "install", "codex")
	m.write(m.home+"/.codex/rules/default.rules", `prefix_rule(pattern = ["git", "push"], decision = "prompt")`)
	report := m.gatepost(true, "doctor")
	m.Contains(report, "prompts a second time", "takes this shell's key")

	m.gatepost(true, "hook", "uninstall", "codex")
	equal(t, "the settings", m.file(hooks), "")
}
