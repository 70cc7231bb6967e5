package taskfile

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
)

// told reads a file, and tells what came of it: each prompt with any checks, priority and predecessors, and then
// the notes; or else the refusal.
func told(name string, content io.Reader) (tasks []string, said string) {
	f, err := Read(name, content, "", text.Encoding{})
	var found []request.NewTask
	if err == nil {
		found, err = f.Tasks(request.OwnFiles, nil, "/", request.NewTask{})
	}
	if err != nil {
		return nil, fmt.Sprintf("refused (%t): %v", fleet.Invalid.Of(err), err)
	}
	for _, n := range found {
		task := n.Prompt
		if checks := n.Settings["check"]; checks != nil {
			task += fmt.Sprintf(" checks=%q", checks)
		}
		if n.Priority != 0 {
			task += fmt.Sprintf(" priority=%d", n.Priority)
		}
		if len(n.Follows)+len(n.After) > 0 {
			task += fmt.Sprintf(" follows=%v after=%v", n.Follows, n.After)
		}
		tasks = append(tasks, task)
	}
	return tasks, strings.Join(f.Notes, "\n")
}

type writtenFile struct {
	content string
	want    []string
	says    string // a part of the notes or the refusal
}

func readAll(t *testing.T, fileName string, cases map[string]writtenFile) {
	t.Helper()
	for name, c := range cases {
		got, said := told(fileName, strings.NewReader(c.content))
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: -want +got:\n%s", name, diff)
		}
		if !strings.Contains(said, c.says) || c.says == "" && said != "" {
			t.Errorf("%s: it says %q, want %q", name, said, c.says)
		}
	}
}

func TestOnlyOpenBoxesAreTasks(t *testing.T) {
	readAll(t, "f.md", map[string]writtenFile{
		"notes around them": {
			"# Plan\n- key: x\n\n## One\n- [x] a\n- [ ] b\n  - [ ] c\n\n## Notes\n1. Tag a release\n2. Rest\n", []string{"b\n- [ ] c"},
			"f.md: left out 3 items as having no box, in a file with boxes: lines 2, 10-11\nf.md: left out 1 item as ticked: line 5",
		},
		"all ticked":  {"- [x] a\n\n## Notes\n- Tag a release\n", nil, "nothing in f.md is open"},
		"other marks": {"- [-] a\n- [/] b\n- [ ] ~~c~~ (dropped)\n- [ ] ~~d~~ e\n", []string{"~~d~~ e"}, "2 items as neither open"},
		"typed loosely": {
			"- [ ]a\n-[ ] b\n[ ] c\n- [] d\n- [ x] no\n☐ e\n☑ no\n- [ ]* f\n", []string{"a", "b", "c", "d", "e", "f"}, "2 items as ticked",
		},
		"no boxes": {"- [x](link) a\n- []string b\n- [P] c\n", []string{"[x](link) a", "[]string b", "[P] c"}, ""},
		"below a bullet": {
			"- Login\n  - [ ] a\n  - [x] b\n  - [ ] c\n    more\n- [ ] d\n",
			[]string{"a\n\nThis is a part of: Login", "c\nmore\n\nThis is a part of: Login", "d"}, "having no box",
		},
		"below a ticked box": {"- [x] a\n  - [ ] b\n- [ ] c\n", []string{"c"}, "1 item as below an item that is not open: line 2"},
		"criteria beside":    {"## Tasks\n- [ ] a\n## Success criteria\n- [ ] b\n", []string{"a"}, "1 item as criteria"},
		"criteria by label":  {"**Done when:**\n- [ ] a\n\n- [ ] b\n", []string{"b"}, "1 item as criteria"},
		"an item's criteria": {"- a\n  Done when:\n  - [ ] b\n- c\n", []string{"a\nDone when:\n- [ ] b", "c"}, ""},
		"lines that run on":  {"- [ ] a, and\nnot b\nLater:\n- [ ] c\nNotes\n-----\nprose\n", []string{"a, and\nnot b", "c"}, ""},
		"an open comment":    {"- a\n<!--\n- b\n", nil, "f.md:2: the comment is never closed"},
	})
}

func TestAFileThatDescribesOneTask(t *testing.T) {
	const issue = "# Fix it\nIt fails on:\n- Safari\n\n## Acceptance Criteria\n- [ ] a\n- [ ] b"
	readAll(t, "f.md", map[string]writtenFile{
		"a record": {
			"---\nid: T-1\ntitle: >-\n  Fix\n  it\nstatus: To Do\nassignee: @ann\n---\n" +
				"<!-- mark -->\n## Plan\n- [ ] a\nmidwatch: --check x\n",
			[]string{"Fix it\n\n## Plan\n- [ ] a" + ` checks=["x"]`}, "describes one task",
		},
		"a closed record":    {"---\nid: 1\ntitle: 'It''s'\nstatus: Done\n---\n- [ ] a\n", nil, "left out 1 item as done"},
		"an issue":           {issue, []string{issue}, "describes one task"},
		"a bug":              {"It fails.\n\nSteps to reproduce:\n1. a", []string{"It fails.\n\nSteps to reproduce:\n1. a"}, "one task"},
		"prose":              {"Fix the login.\n", []string{"Fix the login."}, "one task"},
		"a list with title":  {"---\ntitle: Tonight\n---\n- [ ] a\n- [ ] b\n", []string{"a", "b"}, ""},
		"a list and its end": {"# Tonight\n- a\n- b\n## Definition of done\n- c\n", []string{"a", "b"}, "1 item as criteria"},
		"two issues":         {issue + "\n" + issue, nil, "f.md:12: the file seems to describe several tasks"},
		"only a heading":     {"# Tonight\n", nil, "has no tasks"},
	})
	readAll(t, "stdin", map[string]writtenFile{"bare lines": {"Fix a\nFix b\n", nil, "has no tasks"}})
}

func TestTextForEveryTask(t *testing.T) {
	both := func(shared string) []string { return []string{"a\n\n" + shared, "b\n\n" + shared} }
	const gets = "every task gets the text on"
	readAll(t, "f.md", map[string]writtenFile{
		"above":         {"## For every task\nx\n- y\n## Tasks\n- a\n- b\n", both("## For every task\nx\n- y"), gets + " lines 1-3"},
		"below":         {"- [ ] a\n- [ ] b\n\n## Rules for all tasks\n- [ ] x\n", both("## Rules for all tasks\n- [ ] x"), gets},
		"straight on":   {"## For each task\nUse tabs.\n\n- [ ] a\n- [ ] b\n", both("## For each task\nUse tabs."), gets},
		"a paragraph":   {"**For every task:** use\ntabs.\n\nProse.\n- [ ] a\n- [ ] b\n", both("**For every task:** use\ntabs."), gets},
		"a sentence":    {"For all tasks, use tabs.\n- a\n- b\n", both("For all tasks, use tabs."), gets},
		"a label":       {"Every task:\n- x\n- y\n\n- a\n- b\n", both("Every task:\n- x\n- y"), gets},
		"a loose label": {"Every task:\n\n- x\n\n- y\n\n- [ ] a\n- [ ] b\n", both("Every task:\n\n- x\n\n- y"), gets},
		"a bullet":      {"- a\n- For every task: x\n- b\n", both("- For every task: x"), gets},
		"in colours":    {"\x1b[1m## For every task\x1b[0m\nx\n## Tasks\n- a\n- b\n", both("\x1b[1m## For every task\x1b[0m\nx"), gets},
		"no such mark":  {"## All tasks\n- a\n## Add tags to all tasks\n- b\n", []string{"a", "b"}, ""},
		"flags": {
			"---\nmidwatch: --check x --priority 2\n---\n- a\n- b\n  midwatch: --check y --priority 1\n",
			[]string{`a checks=["x"] priority=2`, `b checks=["x" "y"] priority=1`}, "",
		},
		"flags of one":   {"## For every task\nmidwatch: --id x\n## Tasks\n- a\n", nil, "f.md:2: flags for every task cannot be --id"},
		"nothing but it": {"## For every task\n- a\n", nil, "has text for every task, and no tasks"},
	})
}

func TestANearMissOfAFlagsLineIsReadOrRefused(t *testing.T) {
	cases := map[string]writtenFile{}
	for _, line := range []string{
		`midwatch: --check "m t"`, "\n" + `midwatch: --check "m t"`, `  - midwatch: --check "m t"`, `  Midwatch: --check "m t"`,
		`  MIDWATCH : --check "m t"`, `  midwatch:--check "m t"`, `  midwatch --check "m t"`, `  midwach: --check "m t"`,
		`  midwatch: —check "m t"`, `  midwatch: -check "m t"`, `  midwatch: --check “m t”`, "  `midwatch: --check \"m t\"`",
		`  **midwatch:** --check "m t"`, `  *midwatch: --check "m t"*`, "  midwatch: `--check \"m t\"`", `  > midwatch: --check "m t"`,
		"  midwatch:\u00a0--check\u00a0\"m t\"", "  midwatch: --keep \\\n    --check \"m t\"", `  midwatch：--check "m t"`,
	} {
		cases[line] = writtenFile{"- [ ] a\n" + line + "\n", []string{`a checks=["m t"]`}, ""}
	}
	for line, refusal := range map[string]string{
		"  midwatch: check make":              "f.md:2: no flag follows",
		"  midwatch:\n  --check x":            "f.md:2: no flag follows",
		"  and so on midwatch: --check x":     "f.md:2: \"midwatch: --check\" is where no flags are read",
		"  <!-- midwatch: --check x -->":      "is where no flags are read",
		"- midwatch: --check x":               "f.md:2: these flags are an item of their own",
		`  midwatch: --check “x” --title "t"`: "is in curly quotes",
		"  midwatch: --check --keep":          "--check needs a value",
		"- b\n  midwatch: --check x":          "f.md:3: these flags belong to the item on line 2, which is left out",
		"  midwatch: --summary x":             `unknown flag "--summary"`,
	} {
		cases[line] = writtenFile{"- [ ] a\n" + line + "\n", nil, refusal}
	}
	for _, words := range []string{"midwatch: the daemon is not running", "midwatch should say why", "stopwatch: --lap"} {
		cases[words] = writtenFile{"- a\n  " + words, []string{"a\n" + words}, ""}
	}
	cases["a task about us"] = writtenFile{"- midwatch --help is slow", []string{"midwatch --help is slow"}, ""}
	readAll(t, "f.md", cases)
}

func TestATrackersExport(t *testing.T) {
	readAll(t, "stdin", map[string]writtenFile{
		"Jira": {
			"Summary,Issue key,Issue id,Status,Priority,Resolution,Labels,Labels,Description,Comment,Comment," +
				"Inward issue link (Blocks),Inward issue link (Blocks),Custom field (Acceptance Criteria)\n" +
				"a,W-1,101,To Do,Highest,,x,y,\"one\r\ncommand\r\n\"\"two\"\"\",rm -rf x,,W-2,W-3,works\n" +
				"b,W-2,102,In Review,Medium,Unresolved,,,,,,W-9,,\n" +
				"c,W-3,103,Erledigt,Low,Done,,,,,,,,\nd,W-4,104,Done,Low,Won't Do,,,,,,,,\n",
			[]string{"a\n\none\ncommand\n\"two\"\n\nAcceptance criteria:\nworks priority=2 follows=[1] after=[]", "b"},
			`stdin: ignored the columns "Issue id", "Labels", "Comment"
stdin: rows with these statuses count as open: In Review
stdin: left out 1 item as done: line 6
stdin: left out 1 item as cancelled: line 7
stdin: no task waits for these blockers, which are not in the file: W-9`,
		},
		"Linear": {
			"ID,Title,Description,Status,Priority,Project,Started,Completed,Canceled,Blocked by\n" +
				"E-1,a,'- x,Todo,No priority,P,,,,\"E-4, E-2\"\nE-2,b,,Live,Low,P,,2026-01-02,,\n" +
				"E-3,c,,Dropped,,,,,2026-01-02,\nE-4,d,,Backlog,Urgent\n",
			[]string{"a\n\n- x follows=[1] after=[]", "d priority=2"}, `ignored the columns "Project"`,
		},
		"GitHub": {
			"Title\tURL\tAssignees\tStatus\tPriority\tReviewers\na, b\thttps://example.com/1\t\tTodo\tSoon\nc\t\t\tDone\n",
			[]string{"a, b\n\nFrom https://example.com/1"}, "ignored the priorities Soon",
		},
		"blockers by number": {"number,title,body,blocked by\n1,a,,#7\n2,b,,#1\n", []string{"a", "b follows=[0] after=[]"}, "file: 7"},
		"with ours added":    {"Summary,Description,Check\na,b,make\n", []string{"a\n\nb" + ` checks=["make"]`}, ""},
		"beside a prompt":    {"prompt,owner,description\na,me,b\n", []string{"a"}, "ignored the description"},
		"a misspelling":      {"Summary,Description,Chek\na,b,c\n", nil, `unknown column "Chek"; the nearest is "check"`},
		"of a tracker's":     {"Title,Status,Descriptin\na,,c\n", nil, `the nearest is "description"`},
		"half a name":        {"prompt,Max cost\na,1\n", nil, `the nearest is "max_cost_usd"`},
		"flags in an issue":  {"Title,Body\na,midwatch: --check x\n", nil, "is where no flags are read"},
		"pasted from a chat": {"```csv\nTitle,Status\na,Todo\n```\n", []string{"a"}, ""},
		"totals of prompts":  {"prompt,priority\na,2\nTotal,2\n", nil, `stdin:3: "Total" looks like a row of totals`},
		"totals":             {"Title,Status,Points\na,Todo,2\nTotal,,2\n", nil, `stdin:3: "Total" looks like a row of totals`},
		"an exponent":        {"prompt,priority\na,1E+01\n", []string{"a priority=10"}, ""},
		"an empty issue":     {"Title,Status\n,Todo\n", nil, "stdin:2: the task has no title or description"},
	})
}

// endless repeats some text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(into []byte) (int, error) {
	n := copy(into, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestAFileIsRefusedPastEachLimit(t *testing.T) {
	repeat := strings.Repeat
	if _, said := told("f.md", &endless{text: repeat("\n", 1000)}); !strings.Contains(said, "f.md has over 2000000 lines") {
		t.Errorf("endless blank lines: %s", said)
	}
	long := repeat("a", int(maxRow)+2*blockSize)
	readAll(t, "f", map[string]writtenFile{
		"a line":     {"- a\n" + long, nil, "f:2: a line or a row can be at most 12MiB"},
		"an object":  {`{"prompt": "` + long + `"}`, nil, "a line or a row can be at most"},
		"cells":      {"command\tid\n" + repeat("\t", maxList+1), nil, "f:2: a row can hold at most 10000 values"},
		"separators": {"command,id\n" + repeat(",", 50*maxList), nil, `f:2: a row can hold "," at most`},
		"a list":     {`{"command": "a", "check": [` + repeat(`"a",`, maxList) + `"a"]}`, nil, "at most 10000 values"},
		"flags":      {"- a\n  midwatch:" + repeat(" --check a", maxList+1), nil, "f:2: a row can hold at most"},
		"a value":    {`{"command": "` + long[:maxValue+1] + `"}`, nil, "command is over 1MiB"},
		"names":      {"prompt;after\na;" + repeat("1,", 2000), nil, "f:2: a task can follow at most 1000"},
	})
	heavy := File{Name: "f", weight: int(maxWeight) - rowWeight, Rows: []*Row{{Line: 1}}, sharedText: repeat("a", 2*rowWeight)}
	_, err := heavy.Tasks(nil, nil, "/", request.NewTask{})
	if !strings.Contains(fmt.Sprint(err), "f:1: the file and its tasks would take over") {
		t.Errorf("text for every task, past the weight: %v", err)
	}
}
