//go:build linux

package e2e

import (
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

func TestDashboardAnswersAGateByKeyboard(t *testing.T) {
	withBrowser(t, func(w *world, b *browser) {
		b.visit(w.ui().Link).find("h2", "No tasks yet")
		equal(w, "what is left of the link", b.eval("location.search + location.hash"), `""`)

		id := w.add(w.agent(spending + `init; spend 1
			if first_run; then midwatch gate open "Which colour?" --option red --option green; exit; fi; finish`)...)
		b.find(".figures .card", "estimated, in 24 hours")
		b.find("[data-key=charts]", "$0.01 estimated")
		b.find(".gate", "holds task 1: Write the report")
		b.clickAt(b.aim(".gate button", "red"), 2) // The end of a double click on what was there before.
		b.click(".gate input", "").write("It is calmer")
		w.add("--external", "A newcomer") // An update must take neither the note nor the focus.
		b.find("[aria-label=Queue]", "A newcomer")
		b.press("Tab", "Tab", "Enter").find(".calm", "Nothing needs you")
		w.midwatch("wait", id)
		w.contains("what the agent was told", w.heard("prompt.2"), "green", "It is calmer")
		b.find(".lane:has(.bar.good):has(.mark.person)", "Write the report")
	})
}

func TestDashboardAddsATaskAndFollowsIt(t *testing.T) {
	withBrowser(t, func(w *world, b *browser) {
		w.detectRaces()
		w.agent(`init; say "First words"; echo draft > report; await more; call 1 "make test"; await end; finish`)
		b.visit(w.ui().Link).click("nav a", "Add a task").find("h1", "Add a task")
		b.write("Write the report").click("nav a", "Tasks").find("h1", "Tasks")
		b.click("nav a", "Add a task").click("[name=check]", "").write("echo looked at $(cat report)")
		b.click("summary", "More").click("[name=timeout]", "").write("1").press("Enter").find(".problem", "timeout")
		b.write("h").click("button", "Add the task").find("h1", "1 Write the report")

		b.find(".transcript", "First words")
		equal(w, "it shows what is not yet written", strings.Contains(b.eval("document.body.innerText"), "make test"), false)
		w.cue("more")
		b.find(".transcript", "make test")
		b.find(".code-line.added", "draft")
		b.click("button", "Pause").find(".badge", "paused")
		b.find("button:focus", "Resume")
		b.press("Enter").find(".badge", "running")
		w.cue("end")
		b.find(".transcript", "looked at draft")
		b.find(".badge", "done")

		b.click("textarea", "").write("Make it shorter").click("button", "Retry").find(".transcript", "Run 1.2")
		w.await("1", "success success")
		w.contains("what the agent was told", w.heard("prompt.2"), "Make it shorter")
	})
}

func TestDashboardShowsMarkupAsText(t *testing.T) {
	const markup = `<script>window.hit=1</script><img class=hit src=x onerror=window.hit=1>`
	withBrowser(t, func(w *world, b *browser) {
		w.run("failed", "--title", markup, "--attempts", "1", "--", "sh", "-c", `echo "$0" | sed 'w page'; false`, markup)
		w.midwatch("gate", "open", markup, "--option", markup, "--option", "no", "--why", markup)
		seen := w.ui()
		b.visit(seen.Link)
		for page, places := range map[string][]string{
			"/#/":        {".lane", ".question", ".gate button", ".gate pre"},
			"/#/tasks":   {".row"},
			"/#/tasks/1": {"h1", ".transcript", ".code"},
		} {
			b.find("nav", "Fleet")
			b.visit(seen.URL + page)
			for _, place := range places {
				b.find(place, markup)
			}
			const tookEffect = `"hit" in window || !!document.querySelector(".hit, body script")`
			equal(w, "markup has taken effect on "+page, b.eval(tookEffect), "false")
		}
	})
}

func TestDashboardFitsAPhone(t *testing.T) {
	withBrowser(t, func(w *world, b *browser) {
		long := strings.Repeat("unbroken", 40)
		w.run("failed", script("echo "+long+" > file; cat file; false", "--title", long[:150], "--attempts", "1")...)
		seen := w.ui()
		b.visit(seen.Link).find("nav", "Fleet")
		for page, last := range map[string]string{"/#/": ".lane .bar", "/#/tasks": ".row", "/#/tasks/1": ".code", "/#/add": "form"} {
			b.visit(seen.URL+page).find(last, "")
			b.looksRight("long")
		}
	})
}

func TestDrillCanBeWatched(t *testing.T) {
	testneed.Sandbox(t)
	withBrowser(t, func(w *world, b *browser) {
		drill := w.terminal("midwatch", "drill", "--ui").expect("begins once you have opened it")
		b.visit(regexp.MustCompile(`http://.*token=[A-Z2-7]{26}`).FindString(drill.text())).find(".lane:has(.bar.stopped)", "")
		drill.expect("Every promise was kept").expect("Ctrl-C ends it")
		b.find(".gate", "")
		drill.press("\x03").expect("cleaned up").exits(0)
		b.find("#offline", "does not answer")
	})
}

func TestDashboardSaysWhenItsServerHasFrozen(t *testing.T) {
	withBrowser(t, func(w *world, b *browser) {
		server, wait := w.start("midwatch", "serve", "--listen", "0")
		defer wait()
		defer w.midwatch("stop")
		w.eventually("the daemon listens", func() bool { return home.Dir(w.state).Listener() != "" })
		b.visit(decode[uiAddress](w, w.midwatch("ui", "--json")).Link).find(".pulse", "Watching")
		w.must(server.Signal(syscall.SIGSTOP))
		b.find(".pulse", "Offline")
		w.must(server.Signal(syscall.SIGCONT))
		b.find(".pulse", "Watching")
	})
}
