package shell

import (
	"os"
	"slices"
	"strings"
	"testing"
)

var inApp = Setting{Dir: "/home/dev/app", Project: "/home/dev/app"}

func asks(l Line) bool {
	return slices.ContainsFunc(l.Effects(), func(e Effect) bool { return e != Read && e != Local && e != Network })
}

type example struct {
	line   string
	effect Effect
}

// examples reads a list of commands, each with the effect in the heading above it.
func examples(t testing.TB, name string) (list []example) {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	var effect Effect
	for line := range strings.SplitSeq(string(data), "\n") {
		if heading := strings.Trim(line, "[]"); isEffect(heading) {
			effect = Effect(heading)
		} else if line != "" && line[0] != '#' {
			list = append(list, example{strings.ReplaceAll(line, "⏎", "\n"), effect})
		}
	}
	return list
}

func TestRoutineCommandsDoNotAsk(t *testing.T) {
	for _, e := range examples(t, "routine.txt") {
		if l := Judge(e.line, inApp); asks(l) {
			t.Errorf("%s: %v", e.line, l.Findings)
		}
	}
}

func TestRiskyCommandsHaveTheirEffect(t *testing.T) {
	for _, e := range examples(t, "risky.txt") {
		if l := Judge(e.line, inApp); !slices.Contains(l.Effects(), e.effect) {
			t.Errorf("%s lacks %s: %v", e.line, e.effect, l.Findings)
		}
	}
}

func TestEffectsAreExact(t *testing.T) {
	for line, want := range map[string][]Effect{
		"":                         {Read},
		"ls | head":                {Read},
		"ls > /dev/null":           {Read},
		"go test ./...":            {Local},
		"echo a > b":               {Read, Local},
		"curl https://example.com": {Network},
		"git push":                 {Publish},
		"git push -f":              {Publish, Destroy},
		"frobnicate":               {Unknown},
	} {
		if got := Judge(line, inApp).Effects(); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", line, got, want)
		}
	}
}

func TestFindingsArePlainSentences(t *testing.T) {
	for line, want := range map[string]string{
		"make && git -C . push origin": "`git push` publishes",
		"git reset --hard HEAD~1":      "`git reset --hard` can destroy work or data",
		"head -1 ~/.ssh/id_rsa":        "`head ~/.ssh/id_rsa` reads credentials",
		"ls > /etc/list":               "`> /etc/list` writes outside the project",
		"ls; ./deploy.sh prod":         "`./deploy.sh` is not a program that Gatepost knows",
		"ls '":                         "The command cannot be read, as it is one that does not parse",
	} {
		if found := Judge(line, inApp).Findings; !slices.ContainsFunc(found, func(f Finding) bool { return f.String() == want }) {
			t.Errorf("%s: got %v, want %s", line, found, want)
		}
	}
}

func TestCommandsAreListedAtAnyDepth(t *testing.T) {
	for line, want := range map[string]string{
		`cd a && ls -l "b c" | head`:            "cd,a ls,-l,b c head",
		`f=--force; git push $f $to *.go`:       "git,push,--force,$to,*.go",
		`sudo -u ops /bin/rm a`:                 "sudo,-u,ops,/bin/rm,a /bin/rm,a rm,a",
		`ssh -p 22 host 'cd a; ls'`:             "ssh,-p,22,host,cd a; ls cd,a ls",
		`find . -exec wc {} + | xargs -n1 echo`: "find,.,-exec,wc,{},+ wc,{} xargs,-n1,echo echo",
		`for i in 1 2; do echo $i $(id); done`:  "id echo,1,$(id) echo,2,$(id)",
	} {
		var got []string
		for _, c := range Judge(line, inApp).Commands {
			got = append(got, strings.Join(c.Words, ","))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestATeamsPrograms(t *testing.T) {
	in := inApp
	in.Programs = Programs{
		Local:   {{"mise", "run"}, {"./tool"}, {"make", "deploy"}},
		Publish: {{"mise", "run", "release"}, {"acme"}},
		Read:    {{"acme", "status"}},
	}
	for line, want := range map[string]bool{
		"mise run test 2>&1 | tail": false, "timeout 9 mise run lint": false, "make deploy": false, "acme status -v": false,
		"./tool a": false, "cd src && ../tool": false, "/home/dev/app/tool": false,
		"mise run release": true, "mise run -q release": true, "mise run $task": true, "mise install": true, "acme ship": true,
		"mise run test; git push": true, "mise run test > /etc/a": true, "mise run $(git push)": true, "mise run test .env": true,
		"mise run deploy:prod": true, "mise run lint ::: publish": true, "./tool deploy": true, "mise run build:release": false,
		"cd /etc && mise run test": true, "cd src && ./tool": true, "/tmp/mise run test": true, "PATH=/tmp mise run test": true,
	} {
		if l := Judge(line, in); asks(l) != want {
			t.Errorf("%s: asks is not %v: %v", line, want, l.Findings)
		}
	}
}

func TestPathsAreJudgedAgainstTheSetting(t *testing.T) {
	for _, c := range []struct {
		dir, project, line string
		asks               bool
	}{
		{"/app/src", "/app", "touch ../a", false},
		{"/app/src", "/app", "touch ../../a", true},
		{"/etc", "/app", "touch a", true},
		{"/etc", "/app", "go build", true},
		{"/etc", "/app", "ls", false},
		{"/", "/", "touch etc/a", true},
		{"/app", "", "touch a", true},
		{"src", "/app", "touch a", true},
		{"", "", "touch a", true},
		{"", "", "go test ./... && git commit -m a && cat a && touch /tmp/a", false},
		{"", "", "cd /etc && go test", true},
		{"", "", "go test ../other", true},
		{"/tmp/t/app", "/tmp/t/app", "touch ../a", true},
		{"/tmp/t/app", "/tmp/t/app", "rm -r /tmp/t", true},
		{"/tmp/t/app", "/tmp/t/app", "rm -r src", true},
		{"/tmp/t/app", "/tmp/t/app", "touch /tmp/u/a", false},
		{"/app/.claude/worktrees/a", "/app/.claude/worktrees/a", "touch a", false},
	} {
		if l := Judge(c.line, Setting{Dir: c.dir, Project: c.project}); asks(l) != c.asks {
			t.Errorf("%+v: %v", c, l.Findings)
		}
	}
}

func TestEdits(t *testing.T) {
	for file, want := range map[string]Effect{
		"/home/dev/app/main.go": Local, "src/a b.go": Local, "/tmp/a": Local, ".github/workflows/ci.yaml": Local, ".gitignore": Local,
		"/home/dev/.claude/plans/a.md": Local, "/home/dev/.claude/plans/../CLAUDE.md": Destroy,
		"/home/dev/app2/a": Destroy, "../a": Destroy, "~/a": Destroy, ".git/hooks/pre-push": Destroy, ".claude/settings.json": Destroy,
		"web/.Mcp.json": Destroy, ".env": Secret, "": Unknown, `C:\Windows\a`: Unknown, `a\..\..\b`: Unknown,
	} {
		if got := JudgeEdit(file, inApp).Effects(); !slices.Equal(got, []Effect{want}) {
			t.Errorf("%q: got %v, want %v", file, got, want)
		}
	}
}

func TestInside(t *testing.T) {
	for _, c := range []struct {
		file, folder, dir string
		want              bool
	}{
		{"/app/a", "/app", "", true}, {"/app", "/app/", "", true}, {"/app/a/../b", "/app", "", true}, {"/a", "/", "", true},
		{"a", "/app", "", true}, {"../a", "/app", "/app/src", true}, {"/app/docs/a", "docs", "/app", true}, {"docs/a", "docs", "", true},
		{"/app2/a", "/app", "", false}, {"/app/../a", "/app", "", false}, {"../a", "/app", "", false}, {"a", "/app", "/etc", false},
		{"src/a", "docs", "", false}, {"../a", ".", "", false}, {"/a", ".", "", false}, {"a", "/app", "src", false},
		{"~/a", "/app", "/app", false}, {"", "/app", "", false}, {"/a", "", "", false}, {`..\a`, "/app", "", false},
	} {
		if Inside(c.file, c.folder, c.dir) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestLinesPastALimitAreUnknown(t *testing.T) {
	for name, line := range map[string]string{
		"length":    "ls " + strings.Repeat("a", MaxBytes),
		"nesting":   strings.Repeat("echo $(", 2000) + strings.Repeat(")", 2000),
		"wrappers":  strings.Repeat("nice ", 5000) + "ls",
		"braces":    "echo " + strings.Repeat("{a,b}", 60),
		"sequence":  "echo {1..999999999}",
		"loops":     strings.Repeat("for i in 1 2 3 4 5 6; do ", 20) + "ls" + strings.Repeat("; done", 20),
		"doubling":  "a=aaaaaaaa;" + strings.Repeat("a=$a$a;", 100),
		"recursion": `a='eval "$a"'; eval "$a"`,
		"paths":     "cd a; cd b; cd c; cat" + strings.Repeat(" a", 5000),
		"control":   "ls\rls",
	} {
		if l := Judge(line, inApp); l.Err == nil || !l.Partial || !slices.Contains(l.Effects(), Unknown) {
			t.Errorf("%s: %v, %v", name, l.Err, l.Effects())
		}
	}
}
