package js

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func service(t *testing.T) *stack.Stack {
	sdk(t)
	t.Parallel()
	return stack.Start(t, stack.Options{})
}

func TestWaitsThroughARestart(t *testing.T) {
	s := service(t)
	finish := start(s, agent(t, "function"))
	r := asked(s)
	s.Card(r.ID)
	s.Replicas[0].Restart()
	s.Click(s.Ana, r.ID, "Approve")
	finish()
	wantLedger(s, "A-1042 80\n")
}

func TestALargeIntegerKeepsItsDigits(t *testing.T) {
	const large = "9007199254740993"
	s := service(t)
	finish := start(s, agent(t, "function"))
	r := asked(s)
	s.Edit(s.Ana, r.ID, "amount", large)
	s.Contains(finish(), large+"n")
	s.Contains(string(s.Get(r.ID).Result.Output), `"amount":`+large)
	s.Contains(start(s, agent(t, "function"))(), large+"n") // from the stored result
	wantLedger(s, "A-1042 "+large+"\n")
}

func TestTheWorkerResumesWhatWasDecidedWhileItWasDown(t *testing.T) {
	s := service(t)
	start(s, agent(t, "langgraph", "PAUSE_ONLY=1"))()
	r := asked(s)
	s.Edit(s.Ana, r.ID, "amount", "45")
	s.Await(r.ID, "approved")
	wantLedger(s, "")
	s.Contains(start(s, agent(t, "langgraph"))(), `"amount":45`, "Refunded.")
	wantLedger(s, "A-1042 45\n")
}

func TestThePackageWorksOutsideTheCheckout(t *testing.T) {
	s, project := service(t), t.TempDir()
	npm := func(args ...string) {
		command := exec.Command(testenv.Program(t, "npm"), append(args, "--offline", "--ignore-scripts", "--no-audit", "--no-update-notifier")...)
		command.Dir = project
		start(s, command)()
	}
	s.Check(os.WriteFile(filepath.Join(project, "package.json"), []byte(`{"type": "module"}`), 0o600))
	s.Check(os.WriteFile(filepath.Join(project, "main.js"), []byte(`
		import { accessSync } from "node:fs";
		import { Gatepost } from "gatepost";
		import manifest from "./manifest.cjs";

		for (const files of Object.values(manifest.exports)) {
			for (const file of Object.values(files)) accessSync("node_modules/gatepost/" + file);
		}
		const refund = new Gatepost().wrap("refund", ({ amount }) => "refunded " + amount);
		console.log(await refund({ amount: 80 }, { key: "devolución 日本" }));
	`), 0o600))
	s.Check(os.WriteFile(filepath.Join(project, "manifest.cjs"), []byte(`module.exports = require("./node_modules/gatepost/package.json");`), 0o600))
	npm("pack", sdk(t))
	archives, _ := filepath.Glob(filepath.Join(project, "*.tgz"))
	npm(append([]string{"install"}, archives...)...)
	if installed, _ := filepath.Glob(filepath.Join(project, "node_modules", "[^.]*")); len(installed) != 1 {
		t.Errorf("installed %v, want the SDK alone", installed)
	}

	program := exec.Command("node", "main.js")
	program.Dir = project
	finish := start(s, program)
	r := asked(s)
	s.Click(s.Ana, r.ID, "Approve")
	s.Contains(finish(), "refunded 80")
	// The key is the same one as in any other client.
	s.Contains(s.Send("POST", "/v1/requests", `{"tool": "refund", "args": {"amount": 80}}`, "Idempotency-Key", "devolución 日本").Body, r.ID)
}
