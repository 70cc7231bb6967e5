//go:build linux

package fronts

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

// browser is one tab of a headless Chromium, spoken to over the pipes of its DevTools protocol.
type browser struct {
	w       *rig.World
	to      *os.File
	replies *os.File
	from    *bufio.Reader // of replies
	session string
	calls   int
}

// withBrowser runs a test where there is no network to load anything from.
func withBrowser(t *testing.T, test func(*rig.World, *browser)) {
	program, err := exec.LookPath("chromium")
	if err != nil {
		testneed.Skip(t, "chromium")
	}
	t.Parallel()
	rig.Isolated(t, os.Getuid(), func() {
		w := rig.WorldIn(t, t.TempDir())
		test(w, newBrowser(w, program))
	})
}

func newBrowser(w *rig.World, program string) *browser {
	dir, err := os.MkdirTemp("", "browser-") // The folder holds a socket, whose path must be short.
	w.Must(err)
	// The last two lines keep Chromium from starting pages of its own, which cost a third of a short test.
	args := strings.Fields(`--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run --disable-dev-shm-usage
		--disable-background-networking --disable-component-update --disable-sync --window-size=1280,900
		--no-startup-window --disable-extensions --disable-default-apps --disable-component-extensions-with-background-pages
		--disable-features=SpareRendererForSitePerProcess,WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI`)
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	commands, to, err := os.Pipe()
	w.Must(err)
	from, replies, err := os.Pipe()
	w.Must(err)
	args = append(args, "--user-data-dir="+filepath.Join(dir, "profile"))
	cmd := exec.Command(program, args...) //nolint:noctx // The cleanup below kills the browser.
	cmd.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + dir, "TMPDIR=" + dir}
	cmd.ExtraFiles = []*os.File{commands, replies}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	w.Must(cmd.Start())
	w.Must(errors.Join(commands.Close(), replies.Close()))
	w.Cleanup(func() {
		w.Must(syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL))
		_ = cmd.Wait()
		_, err := proc.Sweep(context.Background(), proc.Marked("HOME="+dir), 0) // Chromium's crash handlers leave its process group.
		w.Must(errors.Join(err, to.Close(), from.Close(), os.RemoveAll(dir)))
	})

	b := &browser{w: w, to: to, replies: from, from: bufio.NewReader(from)}
	tab := rig.Decode[struct{ TargetID string }](w, b.call("Target.createTarget", rig.Fields{"url": "about:blank"}))
	attached := b.call("Target.attachToTarget", rig.Fields{"targetId": tab.TargetID, "flatten": true})
	b.session = rig.Decode[struct{ SessionID string }](w, attached).SessionID
	b.call("Runtime.enable", nil)
	b.call("Log.enable", nil)
	return b.desktop()
}

// call returns a command's result, or "" on failure. A script's exception or a breach of the policy fails the test.
func (b *browser) call(method string, params rig.Fields) string {
	b.w.Helper()
	b.calls++
	command := rig.Fields{"id": b.calls, "method": method}
	if params != nil {
		command["params"] = params
	}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	data, err := json.Marshal(command)
	b.w.Must(err)
	_, err = b.to.Write(append(data, 0))
	b.w.Must(errors.Join(err, b.replies.SetReadDeadline(time.Now().Add(rig.Patience))))
	for {
		text, err := b.from.ReadString(0)
		b.w.Must(err)
		message := rig.Decode[struct {
			ID     int
			Method string
			Result json.RawMessage
			Params struct{ Entry struct{ Source string } }
		}](b.w, strings.TrimSuffix(text, "\x00"))
		if message.ID == b.calls {
			return string(message.Result)
		} else if message.Method == "Runtime.exceptionThrown" || message.Params.Entry.Source == "security" {
			b.w.Errorf("the page complains: %s", text)
		}
	}
}

func (b *browser) visit(url string) *browser {
	b.call("Page.navigate", rig.Fields{"url": url})
	return b
}

// eval returns an expression's value as JSON, or nothing if it has none. It waits for a promise.
func (b *browser) eval(expression string) string {
	b.w.Helper()
	result := b.call("Runtime.evaluate", rig.Fields{"expression": expression, "returnByValue": true, "awaitPromise": true})
	return string(rig.Decode[struct {
		Result struct{ Value json.RawMessage }
	}](b.w, cmp.Or(result, "{}")).Result.Value)
}

// until waits for an expression to be true.
func (b *browser) until(what, expression string) *browser {
	b.w.Helper()
	var met bool
	defer func() {
		if !met {
			b.w.Logf("the page says: %s", b.eval("document.body.innerText"))
		}
	}()
	b.w.Eventually(what, func() bool {
		met = b.eval(expression) == "true"
		return met
	})
	return b
}

// element is an expression for the first visible element that has some words in its text, or as its value.
func element(selector, words string) string {
	const search = `[...document.querySelectorAll(%s)].find((e) =>
		e.checkVisibility() && (e.matches("input, textarea, select") ? e.value : e.innerText ?? "").includes(%s))`
	return fmt.Sprintf(search, rig.Quote(selector), rig.Quote(words))
}

// find waits for an element.
func (b *browser) find(selector, words string) *browser {
	b.w.Helper()
	return b.until(fmt.Sprintf("the page has %s with %q", selector, words), "!!"+element(selector, words))
}

// lacks waits until there is no such element.
func (b *browser) lacks(selector, words string) *browser {
	b.w.Helper()
	return b.until(fmt.Sprintf("the page has no %s with %q", selector, words), "!"+element(selector, words))
}

type point [2]float64

// aim waits until an element is in view and takes clicks, as a person does, and returns the point at its middle.
func (b *browser) aim(selector, words string) point {
	b.w.Helper()
	b.until(fmt.Sprintf("%s with %q can be clicked", selector, words), `import("./steady.js").then(({ isSettling }) => {
		const found = `+element(selector, words)+`;
		if (!found) return false;
		found.scrollIntoView({ block: "center" });
		const box = found.getClientRects()[0];
		window.aimedAt = [box.x + box.width / 2, box.y + box.height / 2];
		return !isSettling(found) && found.contains(document.elementFromPoint(...window.aimedAt));
	})`)
	return rig.Decode[point](b.w, b.eval("window.aimedAt"))
}

func (b *browser) click(selector, words string) *browser {
	b.w.Helper()
	at := b.aim(selector, words)
	b.call("Input.dispatchMouseEvent", rig.Fields{"type": "mouseMoved", "x": at[0], "y": at[1]})
	return b.clickAt(at, 1)
}

// clickAt makes the nth click of a quick series: 2 is the end of a double click.
func (b *browser) clickAt(at point, nth int) *browser {
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", rig.Fields{"type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": nth})
	}
	return b
}

func (b *browser) write(text string) *browser {
	b.call("Input.insertText", rig.Fields{"text": text})
	return b
}

var (
	keyCodes  = map[string]int{"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "Home": 36, "ArrowUp": 38, "ArrowDown": 40}
	modifiers = map[string]int{"Control": 2, "Shift": 8}
)

// press takes characters and the names in keyCodes, each with one modifier at most, as in "Shift+Tab".
func (b *browser) press(keys ...string) *browser {
	for _, key := range keys {
		event := rig.Fields{"type": "keyDown"}
		if modifier, rest, found := strings.Cut(key, "+"); found && rest != "" {
			key, event["modifiers"] = rest, modifiers[modifier]
		}
		code, named := keyCodes[key]
		switch {
		case key == "Enter":
			event["text"] = "\r"
		case !named:
			code, event["text"] = int(strings.ToUpper(key)[0]), key
		}
		event["key"], event["windowsVirtualKeyCode"] = key, code
		b.call("Input.dispatchKeyEvent", event)
		event["type"] = "keyUp"
		b.call("Input.dispatchKeyEvent", event)
	}
	return b
}

// tabTo presses Tab until an element has the focus, which must show.
func (b *browser) tabTo(selector, words string) *browser {
	b.w.Helper()
	const mostStops = 200
	b.find(selector, words)
	for range mostStops {
		if b.eval(element(selector, words)+`?.matches(":focus-visible")`) == "true" {
			return b
		}
		b.press("Tab")
	}
	b.w.Fatalf("Tab does not reach %s with %q", selector, words)
	return b
}

func (b *browser) reload() *browser {
	b.w.Helper()
	b.eval("window.stale = true")
	b.call("Page.reload", nil)
	return b.until("the page has loaded again", "!window.stale")
}

func (b *browser) back() *browser {
	b.eval("history.back()")
	return b
}

func (b *browser) size(width, height int) *browser {
	b.call("Emulation.setDeviceMetricsOverride", rig.Fields{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
	return b
}

func (b *browser) desktop() *browser { return b.size(1280, 900) }

func (b *browser) phone() *browser { return b.size(360, 740) }

// theme takes "light" or "dark".
func (b *browser) theme(name string) *browser {
	b.call("Emulation.setEmulatedMedia", rig.Fields{"features": []rig.Fields{{"name": "prefers-color-scheme", "value": name}}})
	return b
}

//go:embed testdata/looks.js
var looksScript string

// looksRight checks the page at both widths and in both themes, and leaves it wide and light. If E2E_SHOTS
// names a folder, it saves a picture of each there.
func (b *browser) looksRight(name string) *browser {
	b.w.Helper()
	for _, width := range []struct {
		name string
		set  func() *browser
	}{{"phone", b.phone}, {"desktop", b.desktop}} {
		for _, theme := range []string{"dark", "light"} {
			look := name + "-" + width.name + "-" + theme
			width.set().theme(theme)
			rig.Equal(b.w, "the faults of "+look, b.eval(looksScript), "[]")
			if folder := os.Getenv("E2E_SHOTS"); folder != "" {
				b.screenshot(filepath.Join(folder, look+".png"))
			}
		}
	}
	return b
}

// screenshot saves the whole page, or what is in view if a dialog is open.
func (b *browser) screenshot(path string) {
	b.w.Helper()
	params := rig.Fields{}
	if b.eval(`!document.querySelector("dialog[open]")`) == "true" {
		size := rig.Decode[point](b.w, b.eval("scrollTo(0, 0), [innerWidth, Math.min(document.documentElement.scrollHeight, 4000)]"))
		clip := rig.Fields{"x": 0, "y": 0, "width": size[0], "height": size[1], "scale": 1}
		params = rig.Fields{"captureBeyondViewport": true, "clip": clip}
	}
	picture := rig.Decode[struct{ Data []byte }](b.w, b.call("Page.captureScreenshot", params))
	b.w.Must(os.WriteFile(path, picture.Data, 0o600))
}
