//go:build linux

package fronts

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

func TestDashboardAnswersGates(t *testing.T) {
	withBrowser(t, func(w *rig.World, b *browser) {
		b.visit(w.UI().Link).find("h2", "No tasks yet")
		rig.Equal(w, "what is left of the link", b.eval("location.search + location.hash"), `""`)
		answerByKeyboard(w, b)
		answerAmongMany(w, b)
		pauseTheFleet(w, b)
		findTasks(w, b)
		const refused = `performance.getEntriesByType("resource").filter((r) => r.responseStatus === 404).map((r) => r.name)`
		rig.Equal(w, "what was not found", b.eval(refused), "[]")
	})
}

// answerByKeyboard takes task 1 past its question.
func answerByKeyboard(w *rig.World, b *browser) {
	id := w.Add(w.Agent(rig.Spending + `init; spend 1
		if first_run; then midwatch gate open "Which colour?" --option red --option green; exit; fi; finish`)...)
	b.find(".gate", "holds task 1: Write the report").find(".figures .cost", "an estimated $0.01")
	b.clickAt(b.aim(".gate button", "red"), 2) // The end of a double click on what was there before.
	b.tabTo(".gate textarea", "").write("It is calmer")
	w.Add("--external", "Fix the flaky login test") // An update must take neither the note nor the focus.
	b.find("[aria-label=Queue]", "flaky login")
	b.press("Tab", "Tab", "Enter").find(".answered", "Answered: green")
	w.Midwatch("wait", id)
	w.Contains("what the agent was told", w.Heard("prompt.2"), "green", "It is calmer")
	b.find(".lane:has(.bar.good):has(.mark.person)", "Write the report")
	b.tabTo("button", "Clear the answered").press("Enter").lacks(".gate", "")
}

// answerAmongMany holds tasks 3 to 7 with the gates 2 to 6, and opens gate 7 for no task.
func answerAmongMany(w *rig.World, b *browser) {
	for n := range 5 {
		w.Midwatch("gate", "open", "Go on?", "--task", w.Add("--external", fmt.Sprint("Chore ", n)))
	}
	w.Midwatch("gate", "open", "Restart the cache?")
	b.click("button", "Show 2 more gates").find("#gate-7", "Restart").lacks("#gate-7 textarea", "")
	b.click("#gate-6 textarea", "").write("Mind the index")

	b.phone()
	cancel := b.aim("#gate-2 button", "cancel")
	b.clickAt(cancel, 1).find("dialog", "Cancel task 3 (Chore 0)?").click("dialog button", "Yes").find("#gate-2", "Answered: cancel")
	b.clickAt(cancel, 1)
	proceed := b.aim("#gate-3 button", "continue")
	w.Midwatch("gate", "resolve", "g3", "continue")
	b.until("the card says so", "!!"+element("#gate-3", "Answered elsewhere")).clickAt(proceed, 1)

	// Whatever else moves a button, it takes no click at first.
	const moveAndClick = `import("./steady.js").then(({ steadily }) => {
		const button = document.querySelector("#gate-4 button");
		steadily(() => (button.style.marginLeft = "80px"));
		button.dispatchEvent(new MouseEvent("click", { bubbles: true, detail: 1 }));
	})`
	b.eval(moveAndClick)
	b.find(".toast", "nothing was done").lacks("dialog", "").looksRight("gates")
	rig.Equal(w, "the open gates", len(rig.Decode[[]rig.Gate](w, w.Midwatch("gate", "list", "--json"))), 4)

	b.reload().find("#gate-6 textarea", "Mind the index").click("#gate-6 button", "continue").find("#gate-6", "Answered")
	w.Contains("the task's notes", w.Midwatch("show", "7"), "Mind the index")
}

func pauseTheFleet(_ *rig.World, b *browser) {
	b.tabTo(".choice button", "7d").press("Enter").find("h2", "The last 7d")
	b.tabTo("button", "Pause until").press("Enter").find("dialog input:focus", "").write("soon").press("Enter")
	b.find("dialog .problem", "“Until”:").press("Control+a").write("3h").press("Enter").find(".pulse", "Paused")
	b.find("[aria-label='Needs you'] > .heading + .notices", "The fleet is paused, until")

	b.click("button", "Clear the answered").aim("[aria-label=Queue] a", "flaky login")
	place := b.eval("Math.round(scrollY)")
	b.click("[aria-label=Queue] a", "flaky login").find("button", "Resume the fleet").lacks("[data-key=pause]", "")
	b.back().find("h2", "The last 7d").until("the page is where it was", "scrollY > 0 && Math.round(scrollY) === "+place)
	b.click("nav a", "Tasks").click(".choice button", "Paused 3").lacks(".row", "Write the report").click(".row a", "flaky login")
	b.click("button", "Resume the fleet").find(".title .badge", "ready")
}

func findTasks(w *rig.World, b *browser) {
	w.Write("repo/more.md", strings.Repeat("- Filler\n", 50))
	w.Midwatch("add", "--from", "more.md", "--external")
	b.click("nav a", "Tasks").find(".choice button", "All 57")
	b.tabTo("input[type=search]", "")
	for _, words := range []string{"login flaky ", "#2"} {
		b.press("Control+a", "Backspace").find(".row", "Filler").write(words).lacks(".row", "Filler").find(".row", "2 Fix the flaky")
	}
	w.Contains("the same search in a terminal", w.Midwatch("ls", "login", "flaky"), "Fix the flaky login test")
	b.press("Control+a", "Backspace").click("button", "Older").find(".row", "Write the report").reload()
	b.click("[aria-label='Choose task 2']", "").click("[aria-label='Choose task 4']", "").looksRight("tasks")
	b.click(".bulk button", "Pause").find(".choice button", "Paused 2")
	b.click("button", "Newer").lacks(".row", "Write the report")
}

func TestDashboardAddsWorkAndFollowsIt(t *testing.T) {
	withBrowser(t, func(w *rig.World, b *browser) {
		w.DetectRaces()
		recording, err := os.ReadFile("../../internal/edge/adapter/testdata/claude/edit.jsonl")
		w.Must(err)
		w.Write("out/recording", string(recording))
		w.Write("repo/.midwatch/config.toml", "[task]\ncheck = ['test -s report']\nattempts = 1\n")
		w.Sh("git add . && git commit -qm settings")
		w.Agent(`if ! first_run; then cat "$OUT/recording"; exit; fi
			init; say 'First **words**:\\n- one'; echo draft > report; await more
			call 1 "make test"; answer 1 'a\\nb\\nc\\nd'; await end; finish`)
		w.Configure("[agents.other]\nadapter = 'claude'\ncommand = ['" + w.Dir + "/agent']\n")
		b.visit(w.UI().Link)
		addOneTask(w, b)
		followTheTask(w, b)
		mendTheTask(w, b)
		addAList(w, b)
	})
}

// loseOneAnswer has the server carry out the page's next change, whose answer does not arrive.
const loseOneAnswer = `{
	const real = window.fetch;
	window.fetch = async (address, options) => {
		const response = await real(address, options);
		if (!options.headers["Idempotency-Key"]) return response;
		window.fetch = real;
		throw new TypeError("lost");
	};
}`

func addOneTask(w *rig.World, b *browser) {
	b.click("nav a", "Add").find("dd", "test -s report").write(" Write the report\n")
	b.click("nav a", "Tasks").find("h1", "Tasks").back().reload().find("[name=prompt]", "Write the report")
	b.tabTo("[name=repo]", "").write("nowhere").press("Enter").find("form .problem", "nowhere: no such file").lacks(".problem", "stat")
	b.press("Control+a", "Backspace").tabTo("[name=check]", "").write("grep drat report")
	b.tabTo("summary", "More").press("Enter").tabTo("[name=tag]", "").write("tonight")
	b.tabTo("[name=timeout]", "").write("1").tabTo("button", "Add the task").press("Enter").find(".problem", "“Timeout of a run”:")
	b.find("[name=timeout]:focus", "1").press("End", "h").looksRight("add")
	b.eval(loseOneAnswer)
	b.press("Enter").find("form .problem", "does not answer").press("Enter").find("h1", "1 Write the report")
	w.Exits(3, "show", "2")
	b.find("dd", "test -s report\ngrep drat report").find("dd", "1h a run").find("dd .tag", "tonight").find("dd", "main, if you land it")
}

func followTheTask(w *rig.World, b *browser) {
	b.find(".transcript strong", "words").find(".transcript li", "one").lacks(".transcript", "make test")
	w.Cue("more")
	b.click(".transcript summary", "a").find(".code-line.added", "draft")
	b.eval(`document.dispatchEvent(new Event("visibilitychange"))`) // The transcript connects anew.
	b.click("button", "Pause").find(".title .badge", "paused").find("button:focus", "Resume")
	b.press("Enter").find(".title .badge", "running")
	w.Cue("end")
	b.find(".transcript .failure", "grep drat").find(".transcript details[open]", "d")
}

// mendTheTask corrects the mistyped check of task 1, and hands the task to an agent that replays a real CLI.
func mendTheTask(w *rig.World, b *browser) {
	b.find(".gate .question code", "grep drat report").find(".title .badge", "blocked").lacks("button", "Pause")
	rig.Equal(w, "the boxes for a note", b.eval(`document.querySelectorAll("textarea").length`), "1")
	b.tabTo("textarea", "").write("Make it shorter").reload().find("textarea", "Make it shorter").looksRight("blocked")
	b.tabTo("button", "Edit").press("Enter").tabTo("dialog [name=check]", "").press("Control+a").write("grep draft report")
	b.looksRight("edit").press("Control+Enter").find(".toast", "It stays blocked").find("dd", "grep draft report")
	b.tabTo("button", "Retry with changes").press("Enter").find("dialog textarea", "Make it shorter")
	b.tabTo("dialog select", "").press("o").find("dialog select", "other").press("Control+Enter")
	b.find(".transcript .told", "Make it shorter").find(".transcript .call", "Bash echo one").find(".transcript .message", "Running it.")
	w.Await("1", "check_failed success")
	rig.Equal(w, "the agent", w.Show("1").Agent, "other")
	b.find(".title .badge", "unreviewed").find(".notices", "has not merged it").find("dd", "at least $0.02").looksRight("done")

	w.Midwatch("land", "1")
	b.find(".title .badge", "landed on main").lacks("button.primary", "Retry")
	b.click("button", "Retry").find("dialog", "It is landed on main")
	b.press("Escape").click("nav a", "Fleet").find(".figures .cost", "at least $0.02")
	w.Contains("the summary", w.Midwatch("summary"), "at least $0.02")
}

func addAList(w *rig.World, b *browser) {
	b.click("nav a", "Add").click("[name=prompt]", "").write("  ").tabTo("[name=agent]", "").press("N", "Control+Enter")
	b.find(".problem", "The command is empty").press("Home")
	b.click(".choice button", "A list").click("[name=list]", "").write("- Tidy the docs\n- Bump the linter")
	b.click("summary", "More").click("[name=cron]", "").write("0 2 1 1").find("[aria-label=Preview] .problem", "“Repeat”:")
	b.write(" *").find(".preview", "#2 Bump the linter").find(".preview", "test -s report").looksRight("list")
	w.Exits(3, "show", "2")
	b.click("button", "Add the tasks").find(".row:has(.badge.idle)", "Tidy the docs").find(".row .badge", "repeats")
}

const markup = `<script>window.hit=1</script><img class=hit src=x onerror=window.hit=1>`

func TestDashboardShowsPipelinesAndOddText(t *testing.T) {
	withBrowser(t, func(w *rig.World, b *browser) {
		w.Env = w.Env.With("MIDWATCH_HOST_GATE_TIMEOUT=1ms")
		w.Configure("[accounts.claude]\nstop_at = '70%'")
		long := strings.Repeat("unbroken", 15)
		w.Run("failed", "--title", markup+long, "--attempts", "1", "--", "sh", "-c", `echo "$0" | sed 'w page'; false`, markup+long)
		w.Midwatch("gate", "open", markup, "--option", markup, "--option", "no", "--why", markup)
		seen := w.UI()
		b.visit(seen.Link)
		for page, places := range map[string][]string{
			"/#/":        {".lane", ".question", ".gate button", ".gate pre"},
			"/#/tasks":   {".row"},
			"/#/tasks/1": {"h1", ".transcript", ".code"},
		} {
			b.find("nav", "Fleet").visit(seen.URL + page)
			for _, place := range places {
				b.find(place, markup)
			}
			const tookEffect = `"hit" in window || !!document.querySelector(".hit, body script")`
			rig.Equal(w, "markup has taken effect on "+page, b.eval(tookEffect), "false")
			b.looksRight("odd")
		}
		runAPipeline(w, b)
		resumeAndCancelAPipeline(w, b)
		seeWhatTheNightHasUsedAndDecided(w, b)
	})
}

// hiddenEdges counts the lines of graphs that pass behind a step.
const hiddenEdges = `[...document.querySelectorAll(".graph path")].filter((path) => {
	const steps = [...path.closest(".graph").querySelectorAll(".step")].map((step) => step.getBoundingClientRect());
	return Array.from({ length: 50 }, (_, i) => path.getPointAtLength((path.getTotalLength() * i) / 50))
		.map((point) => point.matrixTransform(path.getScreenCTM()))
		.some(({ x, y }) => steps.some((box) => x > box.left && x < box.right && y > box.top + 1 && y < box.bottom - 1));
}).length`

func runAPipeline(w *rig.World, b *browser) {
	w.Write("repo/.midwatch/formulas/ship.toml", `name = "ship"
		[[steps]]
		id = "build"
		command = "echo built > built"
		[[steps]]
		id = "audit"
		needs = ["build"]
		command = "echo The key is logged; false"
		on_failure = "continue"
		[[steps]]
		id = "publish"
		needs = ["build", "audit"]
		command = "echo out > out"
		gate = "Publish it?"`)
	b.click("nav a", "Pipelines").tabTo("button", "Start a pipeline").press("Enter")
	b.until("the formulas are listed", `!!document.querySelector("option[value=ship]")`).press("s", "Control+Enter").find("h1", "1 ship")
	b.find(".step.bad", "audit").find(".step.warn", "publish").find(".callout", "The key is logged").looksRight("pipeline")
	rig.Equal(w, "the lines behind steps", b.eval(hiddenEdges), "0")
	b.click(".step", "audit").find(".title .badge", "failed").find(".callout", "The key is logged")
	if summary := w.Midwatch("summary"); !regexp.MustCompile(`audit.* failed .*The key is logged`).MatchString(summary) {
		w.Errorf("the summary does not mark the step that failed:\n%s", summary)
	}

	for range 3 {
		w.Midwatch("pipeline", "cancel", w.Midwatch("pipeline", "start", "ship", "--at", "1h"))
	}
	b.click("nav a", "Fleet").find(".pipeline", "1 ship").find(".notices", "the step audit failed").click(".gate button", "approve")
	b.click("nav a", "Pipelines").find(".pipeline:has(.badge.bad)", "has all the work").looksRight("pipelines")
}

// resumeAndCancelAPipeline takes pipeline 2, which was cancelled before its time.
func resumeAndCancelAPipeline(w *rig.World, b *browser) {
	state := func() string {
		return rig.Decode[struct{ State string }](w, w.Midwatch("pipeline", "show", "2", "--json")).State
	}
	b.tabTo(".pipeline h3 a", "2 ship").press("Enter").find(".title .badge", "cancelled").looksRight("pipeline-cancelled")
	b.tabTo(".title button", "Resume").press("Enter").find(".toast", "Pipeline 2 is queued again").find(".step.warn", "publish")

	b.find(".title button:focus", "Cancel").press("Enter").find("dialog", "Cancel the unfinished tasks of pipeline 2?")
	b.looksRight("pipeline-cancel").press("Escape").lacks("dialog", "")
	rig.Equal(w, "the pipeline after a change of mind", state(), "blocked")
	b.phone().click(".title button", "Cancel").click("dialog button", "Yes, cancel").find(".title .badge", "cancelled").desktop()
	rig.Equal(w, "the pipeline", state(), "cancelled")
}

// gaugesFilled lists how full each gauge is drawn, in percent.
const gaugesFilled = `[...document.querySelectorAll(".gauge")].map((gauge) =>
	Math.round((100 * gauge.firstChild.offsetWidth) / gauge.offsetWidth))`

func seeWhatTheNightHasUsedAndDecided(w *rig.World, b *browser) {
	window := func(name, used string) string {
		return fmt.Sprintf(`%q:{"utilization":%s,"resetsAt":%s}`, name, used, rig.InAnHour())
	}
	windows := window("five_hour", "0.25") + "," + window("seven_day", "0.75")
	id := w.Add(w.Agent(`init; if first_run; then midwatch gate open "Which format?" --option csv --option xlsx --recommend xlsx; exit; fi
		echo '{"type":"rate_limit_event","rate_limit_info":{"unifiedWindows":{` + windows + `}}}'; finish`)...)
	b.tabTo("nav a", "Fleet").press("Enter")
	b.find("[aria-label=Quota] .row:has(.gauge.live)", "25% used").find("[aria-label=Quota] .row:has(.gauge.warn)", "75% used")
	b.find("[aria-label=Quota] .row:has(.gauge.warn) .badge", "stop_at is 70%").find("[aria-label=Quota] .row", "resets in")
	for _, resize := range []func() *browser{b.phone, b.desktop} {
		rig.Equal(w, "the gauges", resize().eval(gaugesFilled), "[25,75]")
	}
	b.find(".lane:has(.mark):not(:has(.mark.person))", "Write the report")
	b.find(".notices .badge", "decided without you").find(".notices .row", "(task "+id+") had no answer")
	b.find(".notices .row", `recommendation "xlsx": Which format?`).lacks(".gate", "Which format?").looksRight("night")
}

func TestDrillCanBeWatched(t *testing.T) {
	testneed.Sandbox(t)
	withBrowser(t, func(w *rig.World, b *browser) {
		drill := w.Terminal("midwatch", "drill", "--ui").Expect("begins once you have opened it")
		b.visit(regexp.MustCompile(`http://.*token=[A-Z2-7]{26}`).FindString(drill.Text())).find(".lane:has(.bar.stopped)", "")
		drill.Expect("Every promise was kept").Expect("Ctrl-C ends it")
		b.find(".gate", "")
		drill.Press("\x03").Expect("cleaned up").Exits(0)
		b.find("#offline", "does not answer")
	})
}

func TestDashboardSaysHowItsDaemonStands(t *testing.T) {
	withBrowser(t, func(w *rig.World, b *browser) {
		server, wait := w.Start("midwatch", "serve", "--listen", "0")
		defer wait()
		defer w.Cue("end")
		w.Eventually("the daemon listens", func() bool { return home.Dir(w.State).Listener() != "" })
		b.visit(rig.Decode[rig.UIAddress](w, w.Midwatch("ui", "--json")).Link).find(".pulse", "Watching")
		w.Must(server.Signal(syscall.SIGSTOP))
		b.find(".pulse", "Offline")
		w.Must(server.Signal(syscall.SIGCONT))
		b.find(".pulse", "Watching")

		w.Add(rig.Script("tell started; await end")...)
		w.Told("started")
		_, drained := w.Start("midwatch", "stop", "--drain")
		b.find(".pulse.warn", "Draining")
		w.Cue("end")
		drained()
	})
}
