//go:build linux

package agents

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

const (
	pass = `midwatch report review '{"verdict": "pass", "findings": []}'`
	fail = `midwatch report review '{"verdict": "fail", "findings": ["the password is in the clear"]}'`
)

// playRoles has a shell script play every role, with its name in $role and its prompt in $prompt.
func playRoles(w *rig.World, cases string) {
	w.Write("player", "#!/bin/sh"+rig.Prelude+`prompt=$(cat)
role=$(midwatch show $MIDWATCH_TASK_ID --json | sed 's/^[^}]*"agent":"\([^"]*\)","service".*/\1/')
printf %s "$prompt" > "$OUT/prompt.$MIDWATCH_VAR_SERVICE.$role"; tell "ran.$MIDWATCH_VAR_SERVICE" $role
case $role in
`+cases+`
dev) touch "work-$MIDWATCH_TASK_ID" ;;
scenario) mkdir -p tests/e2e; touch tests/e2e/pay ;;
pr) ;;
*) `+pass+` ;;
esac`)
	w.Env = w.Env.With("MIDWATCH_TASK_AGENT=player", "MIDWATCH_AGENTS_PLAYER_COMMAND="+filepath.Join(w.Dir, "player"))
}

// tally counts the lines of $OUT/name.
func tally(w *rig.World, name string) string {
	counts := map[string]int{}
	for line := range strings.FieldsSeq(w.Heard(name)) {
		counts[line]++
	}
	return strings.Trim(fmt.Sprint(counts)[len("map"):], "[]")
}

func TestRealCLIDelivers(t *testing.T) {
	rig.WithCLIs(t, []string{"claude"}, nil, func(w *rig.World, m *rig.Model, _ string) {
		// No review goes on until all four have begun, and the daemon is dead.
		review := func(role, verdict string) string {
			return fmt.Sprintf(`echo %s >> "$OUT/ran"; echo >> "$OUT/reviewing"
				until [ -e "$OUT/killed" ]; do sleep 0.1; done; %s`, role, verdict)
		}
		m.Improvise(func(request string) rig.Turn {
			for _, part := range [][2]string{
				{`"tool_result"`, ""},
				{"From the step security", `echo fix >> "$OUT/ran"; echo hashed > password`},
				{"You are the business analyst", review("ba", pass)},
				{"You are the architect", review("architect", pass)},
				{"You are the operations reviewer", review("devops", pass)},
				{"You are the security reviewer", review("security", "if grep -q hashed password; then "+pass+"; else "+fail+"; fi")},
				{"You write end-to-end", `echo scenario >> "$OUT/ran"; mkdir -p tests/e2e; echo 'test -e invoice' > tests/e2e/pay`},
				{"You run the end-to-end", `echo e2e >> "$OUT/ran"; sh tests/e2e/pay && ` + pass},
				{"Store the password", `echo dev >> "$OUT/ran"; echo clear > password`},
				{"Send an invoice", `echo dev >> "$OUT/ran"; echo sent > invoice`},
			} {
				if strings.Contains(request, part[0]) && part[1] == "" {
					break
				} else if strings.Contains(request, part[0]) {
					return rig.Turn{Shell: part[1]}
				}
			}
			return rig.Turn{Say: "Done."}
		})
		w.Write("repo/docs/spec.md", "Customers pay.\n")
		w.Write("tasks.md", "- [ ] Store the password\n- [ ] Send an invoice\n")
		w.Write("ops/coolify/billing.json", `{"app": 7}`)
		w.Sh("git add .; git commit -qm spec; git branch staging")
		w.Configure(fmt.Sprintf(`[ops]
dir = %q
[vars]
staging = "staging"
test_command = 'echo test >> "$OUT/ran"; test -e password -a -e invoice'
deploy_command = 'echo deploy >> "$OUT/ran"; echo $MIDWATCH_COMMIT $(cat "$MIDWATCH_VAR_DEPLOY_CONFIG") > "$OUT/deployed"'
health_command = 'test -e "$OUT/deployed"'`, filepath.Join(w.Dir, "ops")))

		id := w.Midwatch("pipeline", "start", "delivery", "--service", "billing", "--spec", "spec.md", "--tasks", "../tasks.md")
		w.Eventually("four reviews are under way at once", func() bool { return w.Count("reviewing") == 4 })
		w.Kill(w.Daemon())
		w.Cue("killed")
		w.Midwatch("wait")

		got := w.Pipeline(id)
		rig.Equal(w, "its steps", got.States(), "dev:done merge:done test:done ba:done architect:done security:done devops:done "+
			"pr:skipped staging:done push:skipped provision:skipped deploy:done health:done scenario:done e2e-test:done")
		// The tests run in each round, and twice on the way to staging.
		rig.Equal(w, "what ran", tally(w, "ran"), "architect:2 ba:2 deploy:1 dev:2 devops:2 e2e:1 fix:1 scenario:1 security:2 test:4")
		rig.Equal(w, "the security reviews", got.Task("security").Outcomes(), "rejected success")
		rig.Equal(w, "what was deployed", w.Heard("deployed"), w.Sh("git rev-parse staging")+` {"app": 7}`+"\n")
		rig.Equal(w, "the password on staging", w.File("staging", "password"), "hashed")
		rig.Equal(w, "the final branch", w.Tree(got.Task("e2e-test").Branch), "README docs/spec.md invoice password tests/e2e/pay")
		rig.Equal(w, "main", len(w.Reflog("main")), 2)
		w.Contains("the status file", w.Sh("head -1 ../ops/outputs/billing-security.status"), "DONE")
		w.Contains("that of a command", w.Sh("head -1 ../ops/outputs/billing-deploy.status"), "DONE")
		w.Contains("the table of stages", w.Sh("cat ../ops/pipeline/state.md"), "| repo | billing | DONE | pipeline 1, delivery |")
		rig.Equal(w, "worktrees", w.ExtraWorktrees(), "")
	})
}

func TestAReviewThatAlwaysFailsStopsOnlyItsService(t *testing.T) {
	w := rig.NewWorld(t)
	playRoles(w, `security) if [ $MIDWATCH_VAR_SERVICE = bad-one ]; then `+fail+`; else `+pass+`; fi ;;`)
	w.Configure(`[notify.command]
command = 'cat >> "$OUT/messages"; echo >> "$OUT/messages"'`)
	w.Write("tasks.md", "- [x] Sign up\n- [ ] Log in\n")
	w.Add("--external", "Log out", "--service", "bad-one")
	bad := w.Midwatch("pipeline", "start", "delivery", "--service", "bad-one", "--tasks", "../tasks.md")
	w.Midwatch("pipeline", "start", "delivery", "--service", "good", "--tasks", "../tasks.md", "--wait")
	w.Exits(5, "wait", w.Pipeline(bad).Task("e2e-test").ID)

	w.Eventually("the other reviews have ended", func() bool { return !strings.Contains(w.Pipeline(bad).States(), "running") })
	got := w.Pipeline(bad)
	rig.Equal(w, "its reviews", got.Task("security").Outcomes(), "rejected rejected rejected")
	rig.Equal(w, "what ran", tally(w, "ran.bad-one"), "architect:3 ba:3 dev:3 devops:3 security:3")
	w.Contains("the breakers", w.Midwatch("breaker", "list", "--json"), `"service":"bad-one","agent":"security","open":true`)
	w.Contains("the fix's prompt", w.Heard("prompt.bad-one.dev"), "the password is in the clear", "Remove every stub")
	w.Contains("the analyst's", w.Heard("prompt.bad-one.ba"), "finished:\n\n- Sign up\n- Log in\n", "judged yet:\n\n- Log out")
	w.Eventually("the queue has drained", func() bool { return strings.Contains(w.Heard("messages"), "queue_drained") })
	drains := strings.Count(w.Heard("messages"), `"type":"queue_drained"`)
	rig.Equal(w, "messages about it", strings.Count(w.Heard("messages"), `"type":`)-drains, 1)

	w.Midwatch("gate", "resolve", w.Show(got.Task("security").ID).Gates[0].ID, "accept")
	w.Midwatch("wait", got.Task("e2e-test").ID)
	rig.Equal(w, "its evidence says so", w.Show(got.Task("security").ID).Evidence.Waived, true)
	w.Contains("the drawing", w.Midwatch("pipeline", "show", bad), "a person has overruled that", "the password is in the clear")
}

func TestConflictsFailedTestsAndAMissingReport(t *testing.T) {
	w := rig.NewWorld(t)
	w.Sh("git init -q --bare ../remote; git remote add origin $OUT/../remote; git branch staging")
	playRoles(w, `dev) case $prompt in *"From the step test"*) touch mended ;; *) echo $MIDWATCH_TASK_ID > README ;; esac ;;
resolver) case $MIDWATCH_RUN_ID in
	*.2) git merge $(echo "$prompt" | sed -n 's/^- \([0-9a-f]*\), the work.*/\1/p'); git commit -qam marked ;;
	*.3) echo both > README ;;
	esac ;;
devops) first_run && exit 1; `+pass+` ;;
architect) echo edit > stray; first_run || `+pass+` ;;`)
	// Another service pushes first, with a commit on top of this service's work.
	w.Write("repo/.git/hooks/pre-push", `#!/bin/sh
other=$(git -c user.name=t -c user.email=t@example.com commit-tree -p HEAD -m other 'HEAD^{tree}')
git push -q --no-verify origin $other:refs/heads/staging`)
	w.Write("tasks.md", "- One\n- Two\n")
	w.Midwatch("pipeline", "start", "delivery", "--service", "app", "--tasks", "../tasks.md", "--wait",
		"--var", "staging=staging", "--var", "remote=origin",
		"--var", "test_command=touch artefact; test -e mended || { echo not mended; exit 1; }")

	got := w.Pipeline("1")
	rig.Equal(w, "the merge", got.Task("merge").Outcomes(), "check_failed check_failed success")
	rig.Equal(w, "the tests", got.Task("test").Outcomes(), "failed success")
	rig.Equal(w, "a review with no report", got.Task("architect").Outcomes(), "failed success")
	rig.Equal(w, "a review that crashed", got.Task("devops").Outcomes(), "failed success")
	rig.Equal(w, "the push", got.Task("push").Outcomes()+" "+w.Sh("git -C ../remote log -1 --format=%s staging"), "success other")
	rig.Equal(w, "fixes", len(got.Fixes), 1)
	w.Contains("the fix's prompt", w.Heard("prompt.app.dev"), "not mended")
	rig.Equal(w, "what was pushed", w.Sh("git -C ../remote ls-tree --name-only staging; git show staging:README"), "README\nmended\nboth")
}

func TestASchedule(t *testing.T) {
	w := rig.NewWorld(t)
	w.DetectRaces()
	w.Write("repo/tick.toml", `every = '1s'
[[steps]]
id = 'a'
command = 'echo $$ >> $OUT/began; until [ -e $OUT/go ]; do sleep 0.1; done'`)
	w.Midwatch("pipeline", "start", "tick.toml")
	w.Told("began")
	w.Contains("the refusal", w.Exits(2, "pipeline", "start", "tick.toml").Stderr, "unfinished")
	began := time.Now()
	w.Eventually("three times were missed", func() bool {
		at, _ := time.Parse(time.RFC3339, w.Status().Daemon.LastTickAt)
		return at.Sub(began) > 3*time.Second
	})
	rig.Equal(w, "runs while the first lasts", w.Count("began"), 1)

	w.Midwatch("stop")
	w.Write("repo/tick.toml", "[[steps]]\nid = 'a'\ncommand = 'echo $$ >> $OUT/again; sleep 600'")
	w.Cue("go")
	w.Add(rig.Script("true")...)
	w.Told("again")
	rig.Equal(w, "pipelines", len(rig.Decode[[]rig.Pipeline](w, w.Midwatch("pipeline", "list", "--json"))), 2)

	w.Write("repo/tick.toml", "broken")
	w.Midwatch("pipeline", "cancel", "2")
	w.Eventually("an alert says why it cannot start", func() bool { return strings.Contains(w.Midwatch("alert", "list"), "tick.toml:1") })
	w.Midwatch("pipeline", "unschedule", "tick.toml")
	rig.Equal(w, "what is left", w.Midwatch("pipeline", "list", "--schedules", "--json")+w.Midwatch("alert", "list", "--json"), "[][]")
}

func TestTheAuditCoversEachActiveProject(t *testing.T) {
	w := rig.NewWorld(t)
	const project = `$(basename "$(dirname "$MIDWATCH_PROJECT")")`
	playRoles(w, `auditor) tell audited `+project+`; `+fail+` ;;`)
	w.Sh("git clone -q . ../other; git clone -q . ../idle")
	w.Run("success", rig.Script("true")...)
	w.Run("success", rig.Script("true", "--repo", "../other")...)
	w.Contains("what it shows", w.Exits(5, "pipeline", "start", "audit", "--wait").Stdout, "the password is in the clear")
	rig.Equal(w, "projects", tally(w, "audited"), "other:1 repo:1")
	w.Contains("its schedule", w.Midwatch("pipeline", "list"), "audit runs every 6h")
	rig.Equal(w, "worktrees", w.ExtraWorktrees(), "")
}

func TestAStepForEachProjectSkipsOnlyItsOwnTasks(t *testing.T) {
	w := rig.NewWorld(t)
	playRoles(w, "*) tell visited ;;")
	w.Run("success", "Do some work")
	w.Write("repo/visit.toml", "[[steps]]\nid = 'visit'\nagent = 'player'\nfor_each = 'projects'\ntitle = 'Visit'")
	w.Midwatch("pipeline", "start", "visit.toml", "--wait")
	rig.Equal(w, "runs of the agent that the user also uses", w.Count("visited"), 2)
}

func TestRollback(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(w.Agent(`init; say Working
		if first_run; then echo bad > committed; git add .; git commit -qm bad; echo bad > loose; tell agent; await never; fi
		touch good; finish`)...)
	w.Told("agent")
	w.Midwatch("retry", id, "--rollback", "--note", "Take the other way")

	got := w.Await(id, "interrupted success")
	rig.Equal(w, "its branch", w.Tree(got.Branch)+" "+w.Sh("git rev-list --count "+got.Branch), "README good 2")
	rig.Equal(w, "it resumed its conversation", strings.Contains(w.Heard("args.2"), "--resume"), false)
	w.Contains("its prompt", w.Heard("prompt.2"), "Write the report", "Take the other way")
	_, ref, _ := strings.Cut(got.Runs[1].Warnings[0], "saved as ")
	rig.Equal(w, "what was set aside", w.Tree(ref), "README committed loose")
}

func TestARefusedPipelineDoesNotUseUpTheFirstWarning(t *testing.T) {
	w := rig.NewWorld(t)
	w.Env = w.Env.With("MIDWATCH_TASK_SANDBOX=false")
	w.Configure("autostart = false\n[agents.one]\ncommand = ['true']\n[agents.two]\ncommand = ['true']")
	w.Write("repo/daily.toml", "every = '24h'\n[[steps]]\nid = 'a'\ndescription = 'Count'")
	w.Midwatch("pipeline", "start", "daily.toml", "--agent", "one")
	w.Contains("the refusal", w.Exits(2, "pipeline", "start", "daily.toml", "--agent", "two").Stderr, "is unfinished")
	w.Contains("the notes", w.Exits(0, "add", "Count", "--agent", "two").Stderr, "with no sandbox")
}
