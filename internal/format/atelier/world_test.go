package atelier

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// TestMain fixes the seed, so that a failure repeats. -rapid.seed=0 explores.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == victimArg {
		victim(os.Args[2], os.Args[3], os.Args[4])
		return
	}
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "100"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

var noon = time.Date(2026, 5, 8, 12, 0, 0, 0, time.UTC)

var relativeTime = regexp.MustCompile(`@[+-]\w+`)

// dated turns each offset such as @-45m into the time that far from noon, in quotes.
func dated(s string) string {
	return relativeTime.ReplaceAllStringFunc(s, func(offset string) string {
		d, err := time.ParseDuration(offset[1:])
		if err != nil {
			panic(err)
		}
		return string(stampOf(noon.Add(d)))
	})
}

// tree is files by their names in the folder.
type tree map[name]string

type ids = []string

func itemsOf(items ...string) string {
	return `{"revision":1,"items":[` + strings.Join(items, ",") + `]}`
}

func setOf(id, members, activated string) string {
	return fmt.Sprintf(`{"id":%q,"work_item_ids":[%s],"branch":"b-%[1]s","commit":"c-%[1]s","activated_at":%[3]s}`, id, members, activated)
}

func loopOf(active string, queue ...string) string {
	return `{"revision":1,"mode":"VALIDATE","active_candidate_set":` + active + `,"candidate_queue":[` + strings.Join(queue, ",") + `]}`
}

// runOf is a manifest for item A in set CS-1.
func runOf(status, finished string) string {
	return fmt.Sprintf(`{"work_item_ids":["A"],"candidate_commit":"c-CS-1","status":%q,"finished_at":%s}`, status, finished)
}

// world is a repository with a clock.
type world struct {
	Repo
	t   *testing.T
	now time.Time
}

// newWorld has empty stores, unless others are given.
func newWorld(t *testing.T, given tree) *world {
	w := &world{t: t, now: noon}
	w.Repo = Repo{Root: t.TempDir(), Now: func() time.Time { return w.now }}
	w.put(tree{loopFile: loopOf("null"), itemsFile: itemsOf(), jobsFile: `{"revision":1,"open_alerts":[]}`})
	w.put(given)
	return w
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) path(n name) string { return filepath.Join(w.Root, n.String()) }

func (w *world) put(given tree) {
	w.t.Helper()
	for n, content := range given {
		w.check(os.MkdirAll(filepath.Dir(w.path(n)), 0o777))
		w.check(os.WriteFile(w.path(n), []byte(dated(content)), 0o666))
	}
}

// files returns all plain files but the lock.
func (w *world) files() tree {
	w.t.Helper()
	all := tree{}
	dir := os.DirFS(w.path(""))
	w.check(fs.WalkDir(dir, ".", func(p string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || name(p) == lockFile {
			return err
		}
		data, err := fs.ReadFile(dir, p)
		all[name(p)] = string(data)
		return err
	}))
	return all
}

// value returns the compact JSON at a dotted path in a file, or "" if there is none.
func (w *world) value(n name, path string) string {
	w.t.Helper()
	data, err := os.ReadFile(w.path(n))
	w.check(err)
	return dig(data, path)
}

func dig(data json.RawMessage, path string) string {
	for key := range strings.SplitSeq(path, ".") {
		var members map[string]json.RawMessage
		var elements []json.RawMessage
		if i, err := strconv.Atoi(key); err == nil && json.Unmarshal(data, &elements) == nil && i < len(elements) {
			data = elements[i]
		} else if json.Unmarshal(data, &members) == nil && members[key] != nil {
			data = members[key]
		} else {
			return ""
		}
	}
	return string(compact(data))
}

func (w *world) has(n name, path, want string) {
	w.t.Helper()
	equal(w.t, string(n)+" at "+path, w.value(n, path), dated(want))
}

func (w *world) statuses() (all ids) {
	w.t.Helper()
	for i := 0; w.value(itemsFile, fmt.Sprint("items.", i)) != ""; i++ {
		all = append(all, strings.Trim(w.value(itemsFile, fmt.Sprintf("items.%d.status", i)), `"`))
	}
	return all
}

// tick runs a tick, and checks that a second tick changes nothing.
func (w *world) tick() Report {
	w.t.Helper()
	report, err := w.Tick(context.Background(), "")
	w.check(err)
	before := w.files()
	second, err := w.Tick(context.Background(), "")
	w.check(err)
	equal(w.t, "the files after a second tick", w.files(), before)
	equal(w.t, "news in a second tick", second.Changed || len(second.Alerts)+len(second.Escalations)+len(second.Actions) > 0, false)
	return report
}

func (w *world) try(input string) (Committed, error) {
	return w.Commit(context.Background(), strings.NewReader(dated(input)), "")
}

func (w *world) commit(input string) Committed {
	w.t.Helper()
	result, err := w.try(input)
	w.check(err)
	return result
}

// refuses checks that an operation is refused, and changes nothing.
func (w *world) refuses(want Reason, operation func() error) Refusal {
	w.t.Helper()
	before := w.files()
	err := operation()
	if err == nil {
		w.t.Fatalf("it was accepted; want %s", want)
	}
	equal(w.t, "the reason for: "+err.Error(), Explain(err).Reason, want)
	equal(w.t, "the files after a refusal", w.files(), before)
	return *Explain(err)
}

func (w *world) refusesCommit(want Reason, input string) Refusal {
	w.t.Helper()
	return w.refuses(want, func() error {
		_, err := w.try(input)
		return err
	})
}

func (w *world) refusesTick(want Reason) Refusal {
	w.t.Helper()
	return w.refuses(want, func() error {
		_, err := w.Tick(context.Background(), "")
		return err
	})
}

func writeOf(n name, expected, content string) string {
	return fmt.Sprintf(`{"path":%s,"expected_revision":%s,"content":%s}`, compact(n.String()), expected, content)
}

func txOf(writes ...string) string { return `{"writes":[` + strings.Join(writes, ",") + `]}` }

// named gives each alert as its type and what it is about.
func named(alerts []*Alert) (all ids) {
	for _, a := range alerts {
		all = append(all, strings.TrimSpace(a.Type+" "+a.Item+a.Gate+" "+a.Budget))
	}
	return all
}

type tester interface {
	Helper()
	Fatalf(string, ...any)
}

func equal[T any](t tester, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t tester, whole, part string) {
	t.Helper()
	if !strings.Contains(whole, part) {
		t.Fatalf("%q is not in:\n%s", part, whole)
	}
}
