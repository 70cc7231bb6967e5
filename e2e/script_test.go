//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestScripts runs each script in a new world, from its repository. Beyond
// testscript's own commands there are:
//
//	midwatch ARG…     runs midwatch, and requires exit code 0
//	exits CODE ARG…   runs midwatch, and requires that exit code
//	until TEXT ARG…   runs midwatch again and again until it prints TEXT
//
// $LATER is hours that have not begun.
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata/scripts",
		Setup: func(env *testscript.Env) error {
			own, _ := env.T().(testing.TB)
			w := worldIn(scriptT{own, env}, env.WorkDir)
			env.Vars, env.Cd, env.Values[worldKey{}] = w.env.With("WORK="+env.WorkDir, "LATER="+laterHours()), w.repo, w
			return os.WriteFile(w.out+"/prelude", []byte(prelude), 0o600)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"midwatch": func(ts *testscript.TestScript, _ bool, args []string) { exits(ts, "0", args) },
			"exits":    func(ts *testscript.TestScript, _ bool, args []string) { exits(ts, args[0], args[1:]) },
			"until": func(ts *testscript.TestScript, _ bool, args []string) {
				w, _ := ts.Value(worldKey{}).(*world)
				w.eventually(args[0]+" is shown", func() bool { return strings.Contains(w.try(args[1:]...).stdout, args[0]) })
			},
		},
	})
}

func laterHours() string {
	in := func(d time.Duration) string { return time.Now().UTC().Add(d).Format("15:04") }
	return in(3*time.Hour) + "-" + in(5*time.Hour) + " UTC"
}

type worldKey struct{}

func exits(ts *testscript.TestScript, want string, args []string) {
	got := "0"
	if err := ts.Exec("midwatch", args...); err != nil {
		got = strings.TrimPrefix(err.Error(), "exit status ")
	}
	if got != want {
		ts.Fatalf("exit code %s, want %s", got, want)
	}
}

// scriptT ends a world before testscript removes its folder.
type scriptT struct {
	testing.TB
	env *testscript.Env
}

func (s scriptT) Cleanup(f func()) { s.env.Defer(f) }
