package mask

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/secret"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/testkit/expect"
	"github.com/midwatch/midwatch/internal/testkit/golden"
)

const canary = "tok-CANARY'7"

var env = proc.Env{"API_TOKEN=" + canary}

func filtered(t *testing.T, f *Filter, c fleet.Change) fleet.Change {
	t.Helper()
	c, _, err := f.Change(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// eachText calls visit for each plain string that a value has, with the field that holds it. With grow, it first gives every
// empty slice, map and pointer an item.
func eachText(v reflect.Value, field string, grow bool, visit func(field string, s reflect.Value)) {
	switch v.Kind() {
	case reflect.String:
		if v.Type() == reflect.TypeFor[string]() { // Named kinds of string are constants.
			visit(field, v)
		}
	case reflect.Pointer:
		if grow {
			v.Set(reflect.New(v.Type().Elem()))
		}
		eachText(v.Elem(), field, grow, visit)
	case reflect.Slice:
		if grow && v.Type() != reflect.TypeFor[json.RawMessage]() {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		for i := range v.Len() {
			eachText(v.Index(i), field, grow, visit)
		}
	case reflect.Map:
		key, item := reflect.Zero(v.Type().Key()), reflect.New(v.Type().Elem()).Elem()
		if grow {
			eachText(item, field, grow, visit)
			v.Set(reflect.MakeMap(v.Type()))
			v.SetMapIndex(key, item)
		}
		if !grow {
			eachText(v.MapIndex(key), field, grow, visit)
		}
	case reflect.Struct:
		for f, value := range v.Fields() {
			if f.IsExported() {
				eachText(value, v.Type().Name()+"."+f.Name, grow, visit)
			}
		}
	default:
	}
}

// A new field that holds text must be added to fields.go. One that only names something goes in the file here.
func TestOnlyNamesAreStoredUnfiltered(t *testing.T) {
	var change fleet.Change
	eachText(reflect.ValueOf(&change).Elem(), "", true, func(_ string, s reflect.Value) { s.SetString(`"` + canary + `"`) })
	change.Tasks[0].Lease.Token = "another " + canary
	before, _ := json.Marshal(change)

	stored := filtered(t, NewFilter(home.Dir(t.TempDir()), env, false), change)
	unfiltered := map[string]bool{}
	eachText(reflect.ValueOf(stored), "", false, func(field string, s reflect.Value) {
		if strings.Contains(s.String(), canary) {
			unfiltered[field] = true
		}
	})
	golden.Check(t, "testdata/unfiltered.txt", strings.Join(slices.Sorted(maps.Keys(unfiltered)), "\n")+"\n")
	after, _ := json.Marshal(change)
	expect.Equal(t, "the caller's change", string(after), string(before))
}

func taskWith(check string) fleet.Change {
	return fleet.Change{Tasks: []fleet.Task{{Title: check, Spec: fleet.Spec{Checks: []fleet.Script{{Command: check}}}}}}
}

func TestAnotherProcessOpensWhatWasSealed(t *testing.T) {
	dir := home.Dir(t.TempDir())
	const check = `curl -H "token: ` + canary + `" '?k=tok-CANARY%277' 'tok-CANARY'\''7'`
	stored := filtered(t, NewFilter(dir, env, false), taskWith(check)).Tasks[0]
	sealed := stored.Spec.Checks[0].Command
	if strings.Contains(sealed, "CANARY") {
		t.Fatalf("the store gets %s", sealed)
	}
	const shown = `curl -H "token: [secret:API_TOKEN]" '?k=[secret:API_TOKEN]' '[secret:API_TOKEN]'`
	expect.Equal(t, "the title", stored.Title, shown)

	daemon := NewFilter(dir, nil, false)
	expect.Equal(t, "what is shown", daemon.Mask(sealed), shown)
	expect.Equal(t, "a mask, opened", daemon.Open(shown), shown)
	opened := daemon.OpenTask(stored)
	expect.Equal(t, "what runs", opened.Spec.Checks[0].Command, check)
	again := filtered(t, daemon, fleet.Change{Tasks: []fleet.Task{opened, stored}})
	expect.Equal(t, "stored again", again.Tasks[0].Spec.Checks[0].Command, sealed)
	expect.Equal(t, "stored again unopened", again.Tasks[1].Spec.Checks[0].Command, sealed)

	elsewhere := NewFilter(home.Dir(t.TempDir()), nil, false)
	expect.Equal(t, "what another folder lacks", Unopened(elsewhere.Open(sealed)), "[secret:API_TOKEN]")
}

func TestASharedStoreKeepsCommandsAsWritten(t *testing.T) {
	stored := filtered(t, NewFilter(home.Dir(t.TempDir()), env, true), taskWith(canary)).Tasks[0]
	expect.Equal(t, "the check", stored.Spec.Checks[0].Command, canary)
	expect.Equal(t, "the title", stored.Title, "[secret:API_TOKEN]")
}

func TestAChangeFailsIfItsSecretCannotBeKept(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "sealed"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	_, _, err := NewFilter(home.Dir(dir), env, false).Change(t.Context(), taskWith(canary))
	if err == nil {
		t.Fatal("the change passed")
	}
	expect.Mentions(t, "the error", err.Error(), "cannot keep $API_TOKEN out of the database")
}

func TestDocumentsStayValidAndLeasesWhole(t *testing.T) {
	const token = "q7zp2lm9xw4rt8bn3vc6"
	stored := filtered(t, NewFilter("", env.With("LEASE_TOKEN="+token), true), fleet.Change{
		Tasks:   []fleet.Task{{Lease: fleet.Lease{Token: token}}},
		Reports: []fleet.Report{{Document: json.RawMessage(`{"a": ["\"\u0074ok-CANARY\u00277\n", 1.50]}`)}},
		Request: &fleet.Request{Result: `{"token":"` + token + `","reason":"` + canary + `"}`},
	})
	expect.Equal(t, "the document", string(stored.Reports[0].Document), `{"a": ["\"[secret:API_TOKEN]\n", 1.50]}`)
	expect.Equal(t, "the result", stored.Request.Result, `{"token":"`+token+`","reason":"[secret:API_TOKEN]"}`)
}

func TestTheLogMasksWhatWasLearntAfterItWasMade(t *testing.T) {
	var out strings.Builder
	f := None()
	log := f.Log(slog.New(slog.NewJSONHandler(&out, nil)))
	f.known().Add(secret.InEnv(env)...)
	log.With("with", canary).Info("saw "+canary, "error", errors.New("bad "+canary), "pid", 7)
	const m = "[secret:API_TOKEN]"
	expect.Mentions(t, "the log", out.String(), `"msg":"saw `+m+`","with":"`+m+`","error":"bad `+m+`","pid":7}`)
}

func TestASecretIsMaskedWhereverWritesDivideIt(t *testing.T) {
	var out strings.Builder
	err := NewFilter("", env, true).Lines(&out, func(w io.Writer) error {
		_, err := io.Copy(w, iotest.OneByteReader(strings.NewReader("+"+canary+"\n-"+canary)))
		return err
	})
	expect.Equal(t, "the error", err, nil)
	expect.Equal(t, "the text", out.String(), "+[secret:API_TOKEN]\n-[secret:API_TOKEN]")
}
