//go:build linux

package fronts

import (
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/midwatch/midwatch/e2e/internal/rig"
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
			w := rig.WorldIn(scriptT{own, env}, env.WorkDir)
			env.Vars, env.Cd, env.Values[worldKey{}] = w.Env.With("WORK="+env.WorkDir, "LATER="+rig.LaterHours()), w.Repo, w
			return os.WriteFile(w.Out+"/prelude", []byte(rig.Prelude), 0o600)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"midwatch": func(ts *testscript.TestScript, _ bool, args []string) { exits(ts, "0", args) },
			"exits":    func(ts *testscript.TestScript, _ bool, args []string) { exits(ts, args[0], args[1:]) },
			"until": func(ts *testscript.TestScript, _ bool, args []string) {
				w, _ := ts.Value(worldKey{}).(*rig.World)
				w.Eventually(args[0]+" is shown", func() bool { return strings.Contains(w.Try(args[1:]...).Stdout, args[0]) })
			},
		},
	})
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
