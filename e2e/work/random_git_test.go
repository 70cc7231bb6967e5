//go:build linux

package work

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

var (
	randomTasks = flag.Int("git.tasks", 2, "how many tasks do random things with git")
	randomSeed  = flag.Uint64("git.seed", 1, "the seed of what they do")
)

// listWork has the functions that print the tokens in commits, and in a folder with all its repositories.
const listWork = `
in_history() { git log --format= --patch -m --text "$@"; }
in_folder() {
	grep -rh --exclude-dir=.git work- "$1"
	for repository in "$1"/*/.git "$1"/*/*/.git; do
		[ ! -d "$repository" ] || git --git-dir="$repository" log --format= --patch -m --all --reflog
	done
}
`

// randomAgent takes its steps, and then lists the work that it still has. What it has itself destroyed is not owed to anyone.
const randomAgent = gitWords + listWork + `init; say Working
grep -rh --exclude-dir=.git work- . > "$OUT/found.$MIDWATCH_TASK_ID"
. "$OUT/steps.$MIDWATCH_TASK_ID" > /dev/null 2>&1
git grep --untracked -h work- > "$OUT/files.$MIDWATCH_TASK_ID"
in_history --all --reflog > "$OUT/commits.$MIDWATCH_TASK_ID"
in_folder . > "$OUT/all.$MIDWATCH_TASK_ID"
! $fails && finish`

// randomTask is a task that does random things, with what is known of it so far.
type randomTask struct {
	*rig.World
	id     string
	random *rand.Rand
	story  string   // its steps, for a failure's message
	saved  []string // the work that its earlier runs had committed
	aside  []string // the files of its last run that were kept aside
}

// Each task has two runs. The second follows a retry if the first has ended at a gate, and else a reply.
func TestRandomGitLosesNoWork(t *testing.T) {
	w := rig.NewWorld(t)
	w.Sh(`mkdir src; echo code > src/main; printf '%s\n' build/ '*.log' > .gitignore; git add .; git commit -qm more`)
	add := w.Agent(randomAgent, "--attempts", "1")
	tally := map[string]int{}
	const atOnce = 6
	for first := 1; first <= *randomTasks; first += atOnce {
		var group []*randomTask
		for n := first; n < first+atOnce && n <= *randomTasks; n++ {
			r := &randomTask{World: w, id: fmt.Sprint(n), random: rand.New(rand.NewPCG(*randomSeed, uint64(n)))}
			checks := [][]string{nil, nil, {"--check", "true"}, {"--check", "git clean -qfdx"}}[r.random.IntN(4)]
			r.plan(fmt.Sprint("add ", checks))
			rig.Equal(w, "the task's id", w.Add(slices.Concat(add, checks)...), r.id)
			group = append(group, r)
		}
		for _, r := range group {
			again := []string{"retry", r.id}
			if r.check(tally).State == "done" {
				again = []string{"reply", r.id, "Go on"}
			}
			r.plan(again[0])
			w.Midwatch(again...)
		}
		for _, r := range group {
			r.check(tally)
		}
	}
	w.Sh("git fsck --no-dangling")
	for _, what := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%5d %s", tally[what], what)
	}
}

func (r *randomTask) plan(command string) {
	steps := randomSteps(r.random, r.story != "")
	r.story += "# " + command + "\n" + steps
	r.Write("out/steps."+r.id, steps)
}

var (
	workToken   = regexp.MustCompile(`work-\d+-\d+-\d+`)
	privateRef  = regexp.MustCompile(`refs/midwatch/[\w/-]+`)
	shortCommit = regexp.MustCompile(`\b[0-9a-f]{12}\b`)
)

// tokens returns the task's own tokens in a text.
func (r *randomTask) tokens(in string) []string {
	all := slices.Compact(slices.Sorted(slices.Values(workToken.FindAllString(in, -1))))
	return slices.DeleteFunc(all, func(token string) bool { return !strings.HasPrefix(token, "work-"+r.id+"-") })
}

// listed returns the tokens in one of the agent's lists.
func (r *randomTask) listed(name string) []string { return r.tokens(r.Heard(name + "." + r.id)) }

// place is somewhere that `show` names, with the work that is there.
type place struct {
	name string
	work []string
}

// places returns where work may be, from the best place to the worst: first files, then commits, then folders.
func (r *randomTask) places(got rig.Task, shown string) (files place, commits, folders []place) {
	list := func(name, command string) place {
		return place{name, r.tokens(r.Sh(listWork + "set +e; " + command + "; true"))}
	}
	files = list("in the commit", "git grep -h work- "+got.Branch)
	var saved []string
	for _, ref := range privateRef.FindAllString(shown, -1) {
		if strings.HasSuffix(ref, "/saved/") {
			saved = append(saved, "--glob="+ref)
		} else if strings.Contains(ref, "/saved/") {
			saved = append(saved, ref)
		}
	}
	for _, run := range got.Runs {
		saved = append(saved, shortCommit.FindAllString(privateRef.ReplaceAllString(fmt.Sprint(run.Warnings), ""), -1)...)
	}
	commits = []place{list("in the branch's history", "in_history "+got.Branch)}
	if len(saved) > 0 {
		commits = append(commits, list("saved, as a warning says", "in_history "+strings.Join(saved, " ")))
	}
	if got.State != "done" {
		files = list("in the snapshot, at a gate", "git grep -h work- "+got.Snapshot)
		commits = append(commits, list("in the snapshot's history, at a gate", "in_history "+got.Snapshot))
	}
	for name, folder := range map[string]string{"kept aside": got.Ignored.Folder, "in the workspace, which stays": got.Workdir} {
		if folder != "" && strings.Contains(shown, folder) && (folder != got.Workdir || name != "kept aside") {
			folders = append(folders, list(name, fmt.Sprintf("in_folder %q", folder)))
		}
	}
	return files, commits, folders
}

// check waits for the task's run, and requires that all the work which its agent had at its end is where `show` says.
func (r *randomTask) check(tally map[string]int) rig.Task {
	r.Try("wait", r.id)
	got, shown := r.Show(r.id), r.Midwatch("show", r.id)
	var faults []string
	switch last := got.Runs[len(got.Runs)-1]; {
	case got.State == "done":
		tally["runs ended done"]++
	case len(got.Gates) > 0 && (last.Outcome == "failed" || last.Outcome == "check_failed" || last.Outcome == "success"):
		tally["runs ended at a gate"]++
	default:
		faults = append(faults, "its run has ended as "+last.Outcome)
	}
	r.Contains("show", shown, got.Branch, got.Snapshot)

	files, commits, folders := r.places(got, shown)
	inFiles, inCommits, givenUp := r.listed("files"), r.listed("commits"), r.listed("given-up")
	for _, token := range r.tokens(fmt.Sprint(inFiles, inCommits, r.listed("all"))) {
		allowed := slices.Concat([]place{files}, commits, folders)
		switch {
		case slices.Contains(inFiles, token):
			allowed = allowed[:1]
		case slices.Contains(inCommits, token) && slices.Contains(givenUp, token):
			continue // The agent has deleted its file, so it is only to be kept.
		case slices.Contains(inCommits, token):
			allowed = allowed[:1+len(commits)]
		}
		i := slices.IndexFunc(allowed, func(p place) bool { return slices.Contains(p.work, token) })
		if i < 0 {
			faults = append(faults, token+" is not where `show` says")
			continue
		}
		tally["pieces of work were "+allowed[i].name]++
	}

	faults = append(faults, r.checkEarlierWork(got, inCommits)...)
	if len(faults) > 0 {
		r.Errorf("task %s of seed %d: %s\n%s\n%s", r.id, *randomSeed, strings.Join(faults, "; "), r.story, shown)
	}
	return got
}

// checkEarlierWork requires that refs keep all that any run had committed, and that the files which were kept aside have come back.
func (r *randomTask) checkEarlierWork(got rig.Task, inCommits []string) (faults []string) {
	r.saved = append(r.saved, inCommits...)
	kept := r.tokens(r.Sh(listWork + "in_history --glob='refs/midwatch/*/" + r.id + "/*' " + got.Branch))
	for _, token := range r.saved {
		if !slices.Contains(kept, token) {
			faults = append(faults, token+" was committed, and no ref keeps it")
		}
	}
	found := r.listed("found")
	for _, token := range r.aside {
		if !slices.Contains(found, token) {
			faults = append(faults, token+" was kept aside, and has not come back")
		}
	}
	if folder := got.Ignored.Folder; folder != "" && folder != got.Workdir {
		r.aside = r.tokens(r.Sh(fmt.Sprintf("grep -rh --exclude-dir=.git work- %q || true", folder)))
	}
	return faults
}
