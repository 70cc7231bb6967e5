package taskfile

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
)

func TestRowsOverruleTheDefaults(t *testing.T) {
	type task = request.NewTask
	agent := request.Settings{"agent": {"codex"}}
	landing := request.Landing{Into: "main", Squash: true, Review: []string{"human"}}
	for name, c := range map[string]struct {
		defaults task
		row      string
		want     task
	}{
		"what a row leaves out": {
			task{Title: "T", Priority: 3, Keep: true, After: []fleet.TaskID{7}, Landing: landing, Settings: agent},
			`"title": " "`,
			task{Title: "T", Priority: 3, Keep: true, After: []fleet.TaskID{7}, Landing: landing, Settings: agent},
		},
		"no and zero": {
			task{Priority: 3, Keep: true, InPlace: true, External: true, PR: true, Landing: request.Landing{Squash: true}},
			`"priority": 0, "keep": false, "in_place": "no", "external": false, "pr": false, "squash": false`,
			task{},
		},
		"texts and lists": {
			task{Service: "a", After: []fleet.TaskID{7}, Landing: landing, Settings: request.Settings{"check": {"x"}, "idle": {"1m"}}},
			`"service": "b", "repo": "sub", "after": 8, "review": "codex, claude", "check": "y"`,
			task{
				Service: "b", Repo: "/tasks/sub", After: []fleet.TaskID{8}, Settings: request.Settings{"check": {"y"}, "idle": {"1m"}},
				Landing: request.Landing{Into: "main", Squash: true, Review: []string{"codex", "claude"}},
			},
		},
		"a command has no agent":        {task{Settings: agent}, `"command": ["ls"]`, task{Command: []string{"ls"}}},
		"an external task has no pool":  {task{Pool: "p", On: "h", PR: true, Settings: agent}, `"external": true`, task{External: true}},
		"a task in place has no branch": {task{Base: "v1", PR: true, Landing: landing}, `"in_place": true`, task{InPlace: true}},
		"a target, not a pull request":  {task{PR: true}, `"into": "main"`, task{Landing: request.Landing{Into: "main"}}},
	} {
		t.Run(name, func(t *testing.T) {
			f, err := Read("f", strings.NewReader(`{"prompt": "p", `+c.row+"}"), JSON, text.Encoding{})
			if err != nil {
				t.Fatal(err)
			}
			got, err := f.Tasks(request.OwnFiles, nil, "/tasks", c.defaults)
			if err != nil {
				t.Fatal(err)
			}
			c.want.Prompt = "p"
			c.want.Origin = "f:1"
			if diff := cmp.Diff([]task{c.want}, got, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

// The columns come from request.NewTask, so a field that is added there must be meant for task files too.
func TestColumns(t *testing.T) {
	want := strings.Fields(`after at base command cron external id in_place into keep name on pool pr priority prompt prompt_file
		repo review service squash tag tags title`)
	for _, setting := range config.Defaults(nil).Task.Settings() {
		want = append(want, setting.Key)
	}
	slices.Sort(want)
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(columns()))); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestASwitchOfTheSettingsIsWrittenLikeAnyOther(t *testing.T) {
	for name, content := range map[string]string{
		"tasks.csv": "prompt,pr,follow,draft,auto_merge\nDo it,yes,No,x,off\n",
		"tasks.md":  "- Do it\n  midwatch: --draft --pr --follow=no --auto-merge=n\n",
	} {
		f, err := Read(name, strings.NewReader(content), "", text.Encoding{})
		if err != nil {
			t.Fatal(err)
		}
		row := f.Rows[0].Task
		got := map[string]bool{"pr": row.PR}
		for key, words := range row.Settings {
			if got[key], err = text.ParseSwitch(words[0]); err != nil {
				t.Error(err)
			}
		}
		if diff := cmp.Diff(map[string]bool{"pr": true, "follow": false, "draft": true, "auto_merge": false}, got); diff != "" {
			t.Errorf("%s: -want +got:\n%s", name, diff)
		}
	}
}
