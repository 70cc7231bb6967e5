//go:build linux

package fronts

import (
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/testkit/githubtest"
)

const uploader = `package upload

import "fmt"

// Client sends files to the store.
type Client struct {
	Host    string
	Retries int
}

// Send uploads one file.
func (c *Client) Send(name string, data []byte) error {
	if len(data) > 1024 {
		return fmt.Errorf("%s is too large", name)
	}
	return c.put(name, data)
}
`

// nightOfWork is four tasks' agent. The second task deletes a test, which is a concern.
const nightOfWork = `init; case $MIDWATCH_TASK_ID.$MIDWATCH_ATTEMPT in
1.1) sed -i 's/> 1024/> 4096/; s/^\treturn c.put.*/\tvar err error\n\tfor range c.Retries + 1 {\n\t\t` +
	`if err = c.put(name, data); err == nil {\n\t\t\treturn nil\n\t\t}\n\t}\n\treturn err/' upload/client.go
	echo 'example.com/backoff v1.0.0 h1:abc=' >> go.sum; mkdir docs
	printf '# Uploads\n\nA failed upload is tried again\342\200\256. <img src=x onerror=alert(1)>\r\nThe end' > docs/uploads.md
	words='Uploads are now **tried again**.\n\n- The limit is 4 kB\n- See [example.org](https://example.com/a)';;
1.*) echo "// Round $MIDWATCH_ATTEMPT" >> upload/client.go; words='Done as you said.';;
2.*) rm upload/client_test.go; sed -i 's/the store/a store/' upload/client.go; words='The tests are fast now.';;
3.*) i=0; while [ $((i += 1)) -le 2400 ]; do echo "clause $i of the licence"; done > terms; echo last > words; words=Done;;
*) echo done > file-$MIDWATCH_TASK_ID; words=Done;;
esac
usage='"total_cost_usd":0.42,"usage":{"input_tokens":52000,"output_tokens":3100}'
printf '{"type":"result","subtype":"success",%s,"result":"%s"}\n' "$usage" "$words"`

// looked waits until the page shows a task, and would take a decision on it.
func (b *browser) looked(title string) *browser {
	b.w.Helper()
	return b.find("h1", title).find(".decide button:not([aria-disabled])", "Reject")
}

func reviewState(w *rig.World, id string) string {
	w.Helper()
	return rig.Decode[struct {
		State string `json:"review_state"`
	}](w, w.Midwatch("show", id, "--json")).State
}

func TestReviewInTheBrowser(t *testing.T) {
	withBrowser(t, func(w *rig.World, b *browser) {
		w.Write("repo/upload/client.go", uploader)
		w.Write("repo/upload/client_test.go", "package upload\n\nfunc TestSend(t *testing.T) {\n\tt.Log(1)\n}\n")
		w.Sh("echo 'example.com/old v1.0.0 h1:xyz=' > go.sum; git add .; git commit -qm Upload")
		w.Agent(nightOfWork)
		w.Env = w.Env.With("GH_TOKEN=" + githubtest.Token) // The server and the daemon start before there is a forge.
		for _, prompt := range []string{"Retry failed uploads", "Speed up the tests", "Add a licence", "Add a logo"} {
			w.Add(prompt, "--check", "test -s go.sum")
		}
		w.Midwatch("wait", "1", "2", "3", "4")

		b.visit(w.UI().Link).tabTo("nav a", "Review").press("Enter").looked("2 Speed up the tests")
		b.find(".doubt", "client_test.go").find(".part", "The tests are fast now.").find(".part", "test -s go.sum")
		b.find(".part", "1 Retry failed uploads upload/client.go").find(".review", "$0.42").looksRight("review-doubtful")
		b.press("?").find("dialog", "Next and previous file").looksRight("review-keys").press("Escape").lacks("dialog", "")

		readByKeyboard(w, b.press("j").looked("1 Retry failed uploads"))
		replyWithComments(w, b)
		decideOneAtATime(w, b)
		reviewAgain(w, b)

		b.visit(strings.Trim(b.eval("location.origin"), `"`) + "/#/tasks/2").looked("2 Speed up the tests")
		b.find(".code-line.removed", "TestSend").looksRight("review-task")
		b.click(".decide button", "Land").find(".toast", "Task 2 is queued to land on main") // Its concern is accepted by that.
		w.Await("2", "success")
		rig.Equal(w, "what has landed", w.Sh("git ls-tree -r --name-only main upload"), "upload/client.go")
		b.click("nav a", "Review").find("h1", "Nothing waits for a review")
		openAPullRequest(w, b)
	})
}

func readByKeyboard(w *rig.World, b *browser) {
	b.find(".is-keyword", "range").find(".differs", "4096").find(".changed-file header", "invisible characters")
	b.find(".is-mark", "<U+202E>").find(".is-mark", "<CR>").find(".is-mark", "<no newline at the end>").find(".code", "<img src=x")
	b.find(".words a", "example.org (example.com)")
	rig.Equal(w, "images made of text", b.eval(`document.querySelectorAll("#page img").length`), "0")

	b.find("[aria-label='go.sum']", "lock file").lacks(".code", "backoff")
	b.press("n", "n", "N", "o").find(".code-line.added", "backoff").press("o").lacks(".code", "backoff")
	b.press("n", "n").find(".file-list [aria-current]", "client.go").lacks(".code", "package upload")
	b.tabTo("[aria-label='upload/client.go'] .hunk button", "Whole file").press("Enter").find(".code", "package upload")
	b.press("w").lacks(".files.wraps", "").looksRight("review-unwrapped").press("w")
}

func replyWithComments(w *rig.World, b *browser) {
	b.click(".file-list button", "client.go")
	b.press("c", "ArrowDown", "Enter").write("Why 4096? l x").press("Control+Enter").find(".gutter:focus", "")
	b.click("[aria-label='Comment on deleted line 16']", "").write("Keep a fast path")
	b.click("[aria-label='docs/uploads.md'] .gutter", "").write("Never mind")
	b.reload().find(".comment textarea", "Why 4096?").looked("1 Retry").find(".decide button .badge", "3").looksRight("review-comments")

	b.press("a").find("dialog", "3 comments would not reach the agent").press("Escape").lacks("dialog", "")
	b.press("r").find("dialog", "Never mind").write("Nearly there").looksRight("review-reply")
	b.click("dialog li:last-child button", "Delete").lacks(".comment textarea", "Never mind").press("Control+Enter")
	b.find(".toast", "Task 1 has your reply")
	w.Await("1", "success success")
	w.Contains("what the agent was told", w.Heard("prompt.2"), "Nearly there",
		"upload/client.go, line 13:\n> if len(data) > 4096 {\nWhy 4096? l x", "the line 16 that you removed:", "Keep a fast path")
	rig.Equal(w, "it was told what was deleted", strings.Contains(w.Heard("prompt.2"), "Never mind"), false)
}

func decideOneAtATime(w *rig.World, b *browser) {
	b.looked("3 Add a licence").find(".remark", "400 more lines").click("button", "Show more").find(".code-line", "clause 2400")
	b.find("[aria-label=words] .code-line", "last") // It comes with a later answer.

	// The second press comes from the page, the moment that it shows the next task's lines, however busy this machine is.
	b.looked("3 Add a licence").eval(`new MutationObserver((_, observer) => {
		if (!document.querySelector("[aria-label='file-4'] .code-line") || !document.querySelector(".decide .danger")) return;
		observer.disconnect();
		document.querySelector(".decide .danger").click();
	}).observe(document.body, { childList: true, subtree: true })`)
	b.press("x").find(".toast", "Look at task 4 for a moment first").looked("4 Add a logo")
	b.call("Input.dispatchKeyEvent", rig.Fields{"type": "keyDown", "key": "x", "text": "x", "autoRepeat": true})
	b.looked("4 Add a logo").press("p").find(".toast.bad", "") // It has no remote.
	rig.Equal(w, "the third task", reviewState(w, "3"), "rejected")
	rig.Equal(w, "the fourth task", reviewState(w, "4"), "unreviewed")

	b.eval(`document.getElementById("toasts").replaceChildren()`)
	b.phone().looked("4 Add a logo").click(".decide button", "Accept").find(".toast", "Task 4 is accepted").desktop()
	rig.Equal(w, "the fourth task", reviewState(w, "4"), "accepted")
}

func reviewAgain(w *rig.World, b *browser) {
	b.click(".queue a", "Retry failed uploads").looked("1 Retry").find(".code", "4096").lacks(".comment", "")
	b.press("d").find(".code-line.added", "// Round 2").lacks(".code-line.added", "4096").lacks(".changed-file", "go.sum")

	b.call("Network.enable", nil) // The page misses a whole run, as a phone that sleeps would.
	b.call("Network.setBlockedURLs", rig.Fields{"urls": []string{"*/tasks/1/review?*"}})
	w.Midwatch("reply", "1", "Once more")
	w.Await("1", "success success success")
	b.call("Network.setBlockedURLs", rig.Fields{"urls": []string{}})
	b.find(".doubt", "It has new work").lacks(".code", "Round 3")
	b.looked("1 Retry").press("a").find(".toast.bad", "new work since you read it")
	b.tabTo(".doubt button", "Read that").press("Enter").find(".code-line.added", "// Round 3")

	w.Sh("git switch -q " + w.Show("1").Branch + " && echo '// By hand' >> upload/client.go && git commit -qam Hand && git switch -q main")
	b.click(".doubt button", "Read that").find(".code-line.added", "// By hand").lacks(".doubt", "It has new work")
	b.looked("1 Retry").press("a").find("h1", "2 Speed up the tests")
	rig.Equal(w, "the first task", reviewState(w, "1"), "accepted")
}

func openAPullRequest(w *rig.World, b *browser) {
	hub := rig.NewGitHub(w)
	id := w.Add("Add a banner")
	b.looked("5 Add a banner").tabTo(".decide button", "Pull request").press("Enter").find(".toast", "Task 5 gets a pull request")
	b.find("h1", "Nothing waits for a review")
	w.Midwatch("wait", id)
	pulls := hub.Pulls()
	rig.Equal(w, "the pull requests", len(pulls), 1)
	rig.Equal(w, "the pull request's commit", pulls[0].Head, w.Sh("git rev-parse "+w.Show(id).Branch))

	b.tabTo("nav a", "Fleet").press("Enter").find("[aria-label='Pull requests'] .row", "/pull/1").looksRight("pull-requests")
	b.tabTo("[aria-label='Pull requests'] a", "Add a banner").press("Enter").looked("5 Add a banner").find("dd a", "/pull/1")
	b.lacks(".decide button", "Pull request").lacks(".decide button", "Land").looksRight("pull-request")
}
