package execgate

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gatepost-bot/gatepost/internal/testkit/proptest"
)

func TestInputIsShownOnlyWhereItWouldRun(t *testing.T) {
	for want, lines := range map[bool]string{
		true: `sh
/bin/bash -euo pipefail
bash -s -- prod
bash /dev/stdin prod
python3.12 -u
python3 - prod
node --require ts-node/register
perl -w
psql -Uapp -h db -v ON_ERROR_STOP=1 shop
psql -1 -f - postgres://db/shop
mysql -u root -pmade-up shop
sqlite3 shop.db
redis-cli -h cache
env -u A B=c sudo -u postgres psql
sudo -i
timeout -s KILL 5m nice -n 5 sh
uv run python
ssh -p 22 db
ssh -i key db 'cd /srv && sudo bash -s'
docker exec -i -u app db psql shop
docker run --rm -i -v /a:/b alpine sh
docker compose -f c.yaml exec -T db mysql
kubectl -n prod exec -i pod -c app -- sh
sh -c 'cd /srv && exec psql shop'
bash -lc 'cat | sh'
sh -c '. /dev/stdin'`,
		false: `cat
./deploy.sh
sh login.sh
bash -x login.sh -s
sh -c 'cat >secret'
sh -c 'docker login --password-stdin && sh'
sh -c 'read pw; psql'
sh -c 'sudo -S true; sh'
sh -c 'psql <a.sql'
sh -c 'echo select 1 | psql; cat >secret'
python3 login.py
python3 -c 'input()'
python3 -mlogin
node -e 'x'
perl -ne print
psql -Uapp -c 'copy a from stdin'
psql -f a.sql
psql -W shop
mysql -p shop
mysql -e 'select 1'
sqlite3 shop.db '.import /dev/stdin a'
redis-cli -x set password
sudo -S sh
sudo -kS psql
sudo -u mysql tee /etc/secret
env
ssh db sudo -S sh
ssh db 'cat >key'
docker login -u mysql --password-stdin sh
docker exec -i mysql tee /run/secret
docker run -i node
kubectl create secret sh
gh secret set node`,
	} {
		for line := range strings.Lines(lines) {
			if got := runsInput(commandsIn(line)[0].words, 0); got != want {
				t.Errorf("%s: got %v", strings.TrimSpace(line), got)
			}
		}
	}
}

func TestEveryWayToNameAFile(t *testing.T) {
	t.Setenv("SCRIPTS", "/srv")
	for line, want := range map[string]string{
		`./a.sh`:                          "a.sh",
		`tool --file=a=b`:                 "a=b",
		`tool -fa.yaml`:                   "a.yaml",
		`tool -C a.conf`:                  "a.conf",
		`dd if=a.img`:                     "a.img",
		`curl -F part=@a.json`:            "a.json",
		`aws --body file://a.json`:        "a.json",
		`terraform -chdir=infra apply a`:  "infra/a",
		`sudo sh -c 'cd a; cd b; ./c.sh'`: "a/b/c.sh",
		`sh -c 'psql <"a b.sql"'`:         "a b.sql",
		`sh -c 'a\ b.sh'`:                 "a b.sh",
		`sh -c '"$SCRIPTS/a.sh"'`:         "/srv/a.sh",
		`sh -c 'echo $(cat a) <(b)'`:      "a",
		`su -c "sh -c './a.sh now'"`:      "a.sh",
		"sh -c './a.sh\n)'":               "a.sh",
	} {
		if got := fileNames(commandsIn(line)[0].words); !slices.Contains(got, want) {
			t.Errorf("%s: %q lacks %q", line, got, want)
		}
	}
	if got := fileNames([]string{"sh", "-c", "date >>log"}); slices.Contains(got, "log") {
		t.Errorf("a file that is only written to is among %q", got)
	}
}

func TestAnyWordCanBeRead(t *testing.T) {
	piece := rapid.SampledFrom(strings.Split(`sh ,-c ,ssh ,a,=, ,',",\,$,{,},(,),[,],<,>,|,~,#,;,:,@,*,/,%,^,!,+,-,?,0,$((,${a,`+"\n,`", ","))
	proptest.Check(t, func(t *rapid.T) {
		words := []string{"sh", "-c", strings.Join(rapid.SliceOfN(piece, 1, 12).Draw(t, "pieces"), "")}
		runsInput(words, 0)
		if got := fileNames(words); got[0] != "sh" {
			t.Fatalf("got %q", got)
		}
	})
}
