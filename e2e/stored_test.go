//go:build linux

package e2e

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

// envKeep names the archive, in testdata/stored, that TestKeepAState writes. Once
// released, an archive is never changed or removed.
const envKeep = "E2E_KEEP_STATE"

// storedAt is where the stored worlds lived. Their records and git's are full of this
// path, so a test mounts its own folder there.
const storedAt = "/mnt"

func storedWorld(t *testing.T) *rig.World {
	dir := t.TempDir()
	w := rig.WorldIn(t, dir)
	if err := syscall.Mount(dir, storedAt, "", syscall.MS_BIND, ""); err != nil {
		t.Skipf("needs to mount on %s: %v", storedAt, err)
	}
	for _, path := range []*string{&w.Dir, &w.Repo, &w.State, &w.Out} {
		*path = strings.Replace(*path, dir, storedAt, 1)
	}
	for i := range w.Env {
		w.Env[i] = strings.ReplaceAll(w.Env[i], dir, storedAt)
	}
	w.Must(os.Symlink(rig.Tools, filepath.Join(w.Dir, "bin")))
	w.Env = w.Env.With("PATH=" + filepath.Join(w.Dir, "bin"))
	return w
}

// recordedAnswer is what a release printed about its own state.
type recordedAnswer struct {
	Args []string
	Said string
}

func TestKeepAState(t *testing.T) {
	name := os.Getenv(envKeep)
	if name == "" {
		t.Skipf("writes a fixture, if %s names one", envKeep)
	}
	testneed.Sandbox(t)
	rig.Confined(t, func() {
		w := storedWorld(t)
		w.Write("state/host", "stored")
		leaveANight(w)
		for _, part := range partsOf(name) {
			part.leave(w)
		}

		// Task 7's run ends while there is no daemon to judge it.
		w.Midwatch("stop")
		w.Cue("go")
		keeper := w.Told("keeper")
		w.Eventually("its keeper has ended", func() bool { return !w.Alive(keeper) })

		questions := []string{"events", "gate list --all", "breaker list", "memory recall tests"}
		for id := range strings.FieldsSeq("1 2 3 4 5 6") {
			questions = append(questions, "show "+id, "logs "+id)
		}
		for _, part := range partsOf(name) {
			questions = append(questions, part.questions...)
		}
		var all []recordedAnswer
		for _, question := range append(questions, "diff 1", "diff 3") {
			args := append(strings.Fields(question), "--json")
			all = append(all, recordedAnswer{args, w.Midwatch(args...)})
		}
		said, err := json.Marshal(all)
		w.Must(err)
		w.Write("testimony.json", string(said))
		w.Sh(`rm -r .git/hooks "$MIDWATCH_HOME/daemon.log"`)
		packWorld(w, filepath.Join("testdata", "stored", name+".zip"))
	})
}

// packWorld archives the world's files and folders, less the binaries.
func packWorld(w *rig.World, archive string) {
	f, err := os.OpenFile(archive, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	w.Must(err)
	z := zip.NewWriter(f)
	world := os.DirFS(w.Dir)
	w.Must(fs.WalkDir(world, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == ".":
			return err
		case path == "state/bin":
			return fs.SkipDir
		case entry.IsDir():
			_, err = z.Create(path + "/")
			return err
		case !entry.Type().IsRegular():
			return nil
		}
		info, err := entry.Info()
		w.Must(err)
		header := &zip.FileHeader{Name: path, Method: zip.Deflate}
		header.SetMode(info.Mode())
		to, err := z.CreateHeader(header)
		w.Must(err)
		data, err := fs.ReadFile(world, path)
		w.Must(err)
		_, err = to.Write(data)
		return err
	}))
	w.Must(errors.Join(z.Close(), f.Close()))
}

func TestWhatEachReleaseStoredOpensWhole(t *testing.T) {
	t.Parallel()
	archives, _ := filepath.Glob("testdata/stored/*.zip")
	if len(archives) == 0 {
		t.Fatal("there are no stored states")
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			rig.Confined(t, func() { carryOn(storedWorld(t), archive) })
		})
	}
}

func carryOn(w *rig.World, archive string) {
	z, err := zip.OpenReader(archive)
	w.Must(err)
	defer func() { w.Must(z.Close()) }()
	parts := partsOf(strings.TrimSuffix(filepath.Base(archive), ".zip"))
	if slices.ContainsFunc(parts, func(p storedPart) bool { return p.sandboxed }) {
		testneed.Sandbox(w)
	}
	w.Sh(`cd ..; rm -rf repo home out`)
	w.Must(os.CopyFS(w.Dir, z))

	for _, old := range rig.Decode[[]recordedAnswer](w, files.Tail(filepath.Join(w.Dir, "testimony.json"), 1<<20)) {
		stillSays(w, strings.Join(old.Args, " "), decodeAll(w, w.Midwatch(old.Args...)), decodeAll(w, old.Said))
	}

	// This comes before a daemon starts, since a daemon forgets requests that are 30 days old.
	rig.Equal(w, "a repeated request", w.Add("For a worker", "--external", "--request-id", "once"), "6")
	finishTheNight(w)
	for _, part := range parts {
		part.finish(w)
	}
	w.Midwatch("land", "1", "--wait")
	rig.Equal(w, "what has landed", w.Sh("cat work.1 work.2"), "run 1\nrun 1")
}

func decodeAll(w *rig.World, printed string) (all []any) {
	for decoder := json.NewDecoder(strings.NewReader(printed)); ; {
		var document any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return all
		}
		w.Must(err)
		all = append(all, document)
	}
}

// stillSays compares two documents. It allows new fields, and changes to fields that are prose or that age.
func stillSays(w *rig.World, at string, now, then any) {
	switch then := then.(type) {
	case map[string]any:
		now, _ := now.(map[string]any)
		for key, value := range then {
			if _, kept := now[key]; !kept {
				w.Errorf("%s has lost %s", at, key)
			} else if !slices.Contains([]string{"reason", "relevance"}, key) {
				stillSays(w, at+" ."+key, now[key], value)
			}
		}
	case []any:
		now, _ := now.([]any)
		rig.Equal(w, "the length of "+at, len(now), len(then))
		for i := range min(len(now), len(then)) {
			stillSays(w, fmt.Sprintf("%s [%d]", at, i), now[i], then[i])
		}
	default:
		rig.Equal(w, at, now, then)
	}
}
