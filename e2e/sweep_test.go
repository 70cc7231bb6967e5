//go:build linux

package e2e

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/proc"
)

var (
	sweepKills = flag.Int("sweep.kills", 40, "how many daemons and keepers the crash sweep kills")
	sweepSeed  = flag.Uint64("sweep.seed", 1, "the seed of its choices")
)

// alone has an agent enter its task's ledger, and tell if any process of an earlier run still lives.
const alone = `
enter() { tell "ledger.$MIDWATCH_TASK_ID" "$1 $(cut -d ' ' -f 22 "/proc/$1/stat")"; }
[ ! -e "$OUT/ledger.$MIDWATCH_TASK_ID" ] || while read -r pid born; do
	case $(cut -d ' ' -f 3,22 "/proc/$pid/stat" 2> /dev/null) in [!ZX]" $born") tell twice "$MIDWATCH_RUN_ID";; esac
done < "$OUT/ledger.$MIDWATCH_TASK_ID"
enter $$
`

// vouched makes an edit that is the run's own, and then vouches for it.
const vouched = `echo work > "edit.$MIDWATCH_RUN_ID"; tell "edits.$MIDWATCH_TASK_ID" "edit.$MIDWATCH_RUN_ID"; `

// sweep is a mixed workload, and what was accepted of it.
type sweep struct {
	*world
	random   *rand.Rand
	accepted []string
}

func (s *sweep) kinds() [][]string {
	const pause = `sleep 0.3; `
	return [][]string{
		script(alone + vouched + pause),
		script(alone+vouched+`git add . && git commit -qm own; `+pause, "--check", "sleep 0.2", "--setup", "sleep 0.1"),
		script(alone + vouched + `setsid sh -c "trap '' TERM; exec sleep 600" & enter $!; ` + pause),
		script(alone + vouched + pause + `! first_run`),
		script(alone+vouched+`! first_run || exec sleep 600`, "--idle", "1s"),
		script(alone+vouched, "--into", "target"),
		script(alone+vouched, "--after", strconv.Itoa(max(len(s.accepted), 1))),
		script(alone+pause, "--in-place"),
	}
}

// feed keeps a few tasks going. Like a careful user, it repeats an add that has failed under its request id.
func (s *sweep) feed() {
	counts := s.status().Counts
	if counts["blocked"] > 0 {
		s.unblock()
	}
	if len(s.accepted)-counts["done"] < 5 {
		kinds := s.kinds()
		args := slices.Concat([]string{"add", "--attempts", "100", "--request-id", fmt.Sprint(len(s.accepted))}, kinds[s.random.IntN(len(kinds))])
		s.eventually("a task is accepted", func() bool {
			r := s.try(args...)
			if r.code == 0 {
				s.accepted = append(s.accepted, strings.TrimSpace(r.stdout))
			}
			return r.code == 0
		})
	}
}

// unblock retries what three losses in a row have blocked. Nothing else may block.
func (s *sweep) unblock() {
	for _, t := range decode[[]task](s.world, s.midwatch("ls", "--state", "blocked", "--json")) {
		if !strings.Contains(t.Reason, "in a row were lost") {
			s.Fatalf("task %s is blocked: %s", t.ID, t.Reason)
		}
		s.try("retry", t.ID)
	}
}

// strike kills a daemon or a keeper, and returns which. A command's own start of either is none of those yet.
func (s *sweep) strike() (role string) {
	role = []string{"serve", "keeper"}[s.random.IntN(2)]
	victims := slices.DeleteFunc(s.processes(), func(p proc.Process) bool {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.PID))
		return !strings.HasPrefix(string(line), s.state+"/bin/midwatch\x00"+role)
	})
	if len(victims) == 0 {
		return ""
	}
	slices.SortFunc(victims, func(a, b proc.Process) int { return a.PID - b.PID })
	s.must(victims[s.random.IntN(len(victims))].Signal(syscall.SIGKILL))
	return role
}

// bystander starts a process that looks as much like a run's as one can that is none.
func (s *sweep) bystander() proc.Identity {
	cmd := s.command(s.Context(), "sh", "-c", `for sig in HUP INT QUIT TERM CONT USR1 USR2; do trap "echo $sig >> $0" $sig; done; while :; do read -r _; done`, s.out+"/signalled")
	cmd.Env = s.env.Without("OUT").With("MIDWATCH_TASK_ID=1", "MIDWATCH_RUN_ID=1.1", "MIDWATCH_MARKER=another")
	_, err := cmd.StdinPipe()
	s.must(errors.Join(err, cmd.Start()))
	s.Cleanup(func() { _ = cmd.Wait() })
	id, err := proc.Identify(cmd.Process.Pid)
	s.must(err)
	return id
}

func TestCrashSweep(t *testing.T) {
	s := &sweep{world: newWorld(t), random: rand.New(rand.NewPCG(*sweepSeed, 0))}
	s.sh("git branch target")
	bystander := s.bystander()
	s.accepted = []string{s.add(script(alone + vouched)...)}
	kills := map[string]int{}
	for kills["serve"]+kills["keeper"] < *sweepKills {
		s.feed()
		s.try("wait", "--timeout", "1ms")                                  // It starts a daemon that is missed.
		time.Sleep(time.Duration(s.random.Int64N(int64(time.Second / 4)))) // The moment is to be random.
		kills[s.strike()]++
	}
	s.accepted = append(s.accepted, s.add(script(alone+vouched)...))
	for s.try("wait").code != 0 {
		s.unblock()
	}

	runs, edits := 0, 0
	tasks := s.tasks()
	equal(s.world, "tasks", len(tasks), len(s.accepted))
	landed := strings.Fields(s.tree("target"))
	for i, done := range tasks {
		equal(s.world, "an accepted task", done.ID+" "+done.State, s.accepted[i]+" done")
		runs += len(done.Runs)
		for name := range strings.FieldsSeq(s.heard("edits." + done.ID)) {
			if edits++; !slices.Contains(strings.Fields(s.tree(done.Branch)), name) || len(done.Landings) > 0 && !slices.Contains(landed, name) {
				t.Errorf("%s is lost", name)
			}
		}
	}
	equal(s.world, "who ran twice at once", s.heard("twice"), "")
	s.midwatch("stop")
	s.eventually("no process is left", func() bool { return len(s.processes()) == 0 })
	equal(s.world, "worktrees that are left", s.leftovers(), "")
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", bystander.PID))
	s.must(err)
	equal(s.world, "the bystander's signals and state", s.heard("signalled")+strings.Fields(string(stat))[2], "S")
	s.sh("git fsck --no-dangling")
	t.Logf("killed %d daemons and %d keepers, over %d tasks with %d runs and %d edits", kills["serve"], kills["keeper"], len(tasks), runs, edits)
}
