//go:build linux

package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/shlex"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

func readPage(w *rig.World, path string) string {
	data, err := os.ReadFile(path)
	w.Must(err)
	return string(data)
}

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)\n```")

func commandsOf(w *rig.World, page string) (lines []string) {
	for _, block := range shellBlock.FindAllStringSubmatch(readPage(w, page), -1) {
		lines = append(lines, strings.Split(block[1], "\n")...)
	}
	return lines
}

func manualPages(w *rig.World) []string {
	pages, err := filepath.Glob("../../docs/*.md")
	w.Must(err)
	return append(pages, "../../README.md")
}

// inCheckout runs a command in the project's own folder, with the caller's Go and its builds.
func inCheckout(w *rig.World, line string, env ...string) string {
	w.Helper()
	flags, err := exec.CommandContext(w.Context(), "go", "env", "GOFLAGS").Output()
	w.Must(err)
	cmd := exec.CommandContext(w.Context(), "sh", "-ec", line)
	cmd.Dir = "../.."
	cmd.Env = slices.Concat(os.Environ(), env, []string{"GOFLAGS=" + strings.TrimSpace(string(flags)) + " -race=false -trimpath=false"})
	if rig.Raced() { // The tests' own plain build has no cgo then.
		cmd.Env = append(cmd.Env, "CGO_ENABLED=0")
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", line, err, out)
	}
	return string(out)
}

// followPage types a page's commands, with stand-ins for the agents and the project that it speaks of.
func followPage(w *rig.World, page string) {
	w.Agent(`init; echo "$MIDWATCH_ATTEMPT" > "work.$MIDWATCH_TASK_ID"; finish`)
	w.Write("bin/codex", "#!/bin/sh\ncat > work.codex\n"+`echo '{"type":"thread.started","thread_id":"t"}
{"type":"item.completed","item":{"id":"1","type":"agent_message","text":"Done."}}
{"type":"turn.completed"}'`)
	for _, check := range []string{"go", "make"} {
		w.Write("bin/"+check, "#!/bin/sh\n")
	}
	w.Write("repo/my-agent.py", "#!/bin/sh\n[ $MIDWATCH_ATTEMPT -gt 3 ]")
	w.Write("repo/tonight.md", "- Tidy the imports\n- Update the changelog\n")
	w.Sh("git add .; git commit -qm more")
	w.Must(os.Symlink(filepath.Join(w.Dir, "agent"), filepath.Join(w.Dir, "bin", "claude")))
	w.Env = w.Env.With("PATH=" + filepath.Join(w.Dir, "bin") + ":" + rig.Tools)

	for _, line := range commandsOf(w, page) {
		switch {
		case strings.HasPrefix(line, "go test "): // The tests are running already.
		case strings.HasPrefix(line, "go run "):
			w.Contains(line, inCheckout(w, line, "TMPDIR="+w.Out, "MIDWATCH_HOME="+w.State, w.Marker()), "Every promise was kept")
		case strings.HasPrefix(line, "midwatch ui "): // The command would not return.
			w.UI()
		default:
			w.Sh(line)
			w.Try("wait") // A person takes their time.
		}
	}
}

func TestTheReadmesCommandsRun(t *testing.T) {
	w := rig.NewWorld(t)
	followPage(w, "../../README.md")
	rig.Equal(w, "what has landed", w.Sh("git ls-files 'work.*'"), "work.2\nwork.codex")
	rig.Equal(w, "the reply's work", w.Sh("cat work.2"), "2")
	rig.Equal(w, "done tasks", w.Status().Counts["done"], 6)
}

func TestTheFirstNightsCommandsRun(t *testing.T) {
	w := rig.NewWorld(t)
	followPage(w, "../../docs/first-night.md")
	rig.Equal(w, "what has landed", w.Sh("git ls-files 'work.*'; cat work.2"), "work.2\n2")
}

func TestTheReferenceIsCurrent(t *testing.T) {
	if w := rig.NewWorld(t); w.Exits(0, "reference").Stdout != readPage(w, "../../docs/reference.md") {
		t.Error("docs/reference.md is out of date: go run ./cmd/midwatch reference > docs/reference.md")
	}
}

func TestTheManualNamesOnlyRealCommandsAndFlags(t *testing.T) {
	w := rig.NewWorld(t)
	example := regexp.MustCompile(`(?m)^ *midwatch ([a-z]+ [^|&<>#$\\\n]*)`)
	seen := 0
	for _, page := range manualPages(w) {
		text := strings.Join(commandsOf(w, page), "\n")
		if filepath.Base(page) == "reference.md" {
			text = strings.Join(regexp.MustCompile(`(?s)Examples:.*?`+"```").FindAllString(readPage(w, page), -1), "\n")
		}
		for _, match := range example.FindAllStringSubmatch(text, -1) {
			line, _, _ := strings.Cut(match[1], " -- ")
			if args, err := shlex.Split(line); err == nil { // An example that continues on the next line cannot be split.
				seen++
				if w.Try(append(args, "--help")...).Code != 0 {
					t.Errorf("%s has `midwatch %s`", page, line)
				}
			}
		}
	}
	if seen < 100 {
		t.Errorf("only %d examples were found", seen)
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	w := rig.NewWorld(t)
	link, punctuation := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`[^\w\n#-]`)
	for _, page := range manualPages(w) {
		for _, match := range link.FindAllStringSubmatch(readPage(w, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if match[2] != "" {
				anchors := punctuation.ReplaceAllString(strings.ReplaceAll(strings.ToLower(readPage(w, target)), " ", "-"), "")
				if !strings.Contains(anchors, "#-"+match[2]+"\n") {
					t.Errorf("%s: %s has no heading %s", page, target, match[2])
				}
			}
		}
	}
}

func TestAReleasesPackageWorksOutsideTheCheckout(t *testing.T) {
	if _, err := exec.LookPath("dpkg-deb"); err != nil {
		testneed.Skip(t, "dpkg-deb")
	}
	testneed.Sandbox(t)
	w := rig.NewWorld(t)
	inCheckout(w, `tools/release.sh 1.2.0-rc.1 linux/$ARCH; cd "$DIST"; sha256sum --check *.sha256
		dpkg-deb --extract *.deb root; dpkg-deb --field *.deb > control
		tar -xzf *.tar.gz; cmp midwatch_*_linux_$ARCH/bin/midwatch root/usr/bin/midwatch
		gzip -d root/usr/share/man/man1/midwatch.1.gz`, "DIST="+filepath.Join(w.Dir, "dist"), "ARCH="+runtime.GOARCH)
	for path, want := range map[string]string{
		"control": "Version: 1.2.0~rc.1\n",
		"root/usr/lib/systemd/user/midwatch.service":          "ExecStart=/usr/bin/midwatch serve\nRestart=on-failure\n",
		"root/usr/share/man/man1/midwatch.1":                  ".SS midwatch gate resolve",
		"root/usr/share/bash-completion/completions/midwatch": "__start_midwatch",
		"root/usr/share/zsh/vendor-completions/_midwatch":     "#compdef midwatch",
		"root/usr/share/doc/midwatch/third-party-licences":    "== github.com/spf13/cobra\n\n" + strings.Repeat(" ", 32) + "Apache License",
	} {
		if !strings.Contains(readPage(w, filepath.Join(w.Dir, "dist", path)), want) {
			t.Errorf("%s lacks %q", path, want)
		}
	}
	said := w.Sh(`PATH=$PWD/../dist/root/usr/bin:$PATH; midwatch version; midwatch run --sandbox -- touch new`)
	w.Contains("what it says", said, "midwatch v1.2.0-rc.1,", "1 file changed")
}
