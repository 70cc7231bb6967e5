//go:build linux

package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

const recipesPage = "../../docs/recipes.md"

// codeBlock is a fenced block of a recipe. In the language sh it holds commands, and in text, lines that the
// commands before it print. In any other it is a file, whose first line is a comment with its path.
type codeBlock struct{ language, text string }

var (
	headingOrBlock = regexp.MustCompile("(?ms)^## ([^\n]+)|^```(\\w*)\n(.*?)^```")
	fileComment    = regexp.MustCompile(`^(?:#|<!--) (\S+)(?: -->)?\n`)
	duration       = regexp.MustCompile(`\b[\d.]+m?s\b`)
)

// readRecipes returns the blocks of each recipe, by its heading.
func readRecipes(t *testing.T) map[string][]codeBlock {
	page, err := os.ReadFile(recipesPage)
	if err != nil {
		t.Fatal(err)
	}
	recipes, heading := map[string][]codeBlock{}, ""
	for _, match := range headingOrBlock.FindAllStringSubmatch(string(page), -1) {
		if match[1] != "" {
			heading = match[1]
			recipes[heading] = nil
		} else {
			recipes[heading] = append(recipes[heading], codeBlock{match[2], match[3]})
		}
	}
	return recipes
}

// reader is a person who pastes a recipe's blocks, in order.
type reader struct {
	t      *testing.T
	blocks []codeBlock // those still to come
	swaps  []string    // pairs of what the page says, and what stands in for it
}

// machine returns a world with no settings file, so that a recipe's is all that it has, and with a folder for stand-ins on its PATH.
func (r *reader) machine() *rig.World {
	w := rig.WorldIn(r.t, r.t.TempDir())
	w.Must(os.Remove(filepath.Join(w.Dir, "home", ".config", "midwatch", "config.toml")))
	w.Env = w.Env.With("PATH="+filepath.Join(w.Dir, "bin")+":"+rig.Tools, "MIDWATCH_TASK_BACKOFF=50ms", "MIDWATCH_TASK_GRACE=300ms",
		"MIDWATCH_HOST_MIN_FREE_MEMORY=0", "MIDWATCH_HOST_CRITICAL_FREE_MEMORY=0", "MIDWATCH_HOST_MIN_FREE_DISK=0")
	return w
}

// swap has the reader put something of their own in the place of the page's example.
func (r *reader) swap(example, own string) { r.swaps = append(r.swaps, example, own) }

func (r *reader) take() codeBlock {
	block := r.blocks[0]
	r.blocks = r.blocks[1:]
	block.text = strings.NewReplacer(r.swaps...).Replace(block.text)
	return block
}

// paste writes the files up to the next block of commands, types those, and requires the output that the page shows.
// It returns all that they printed.
func (r *reader) paste(w *rig.World) (printed string) {
	w.Helper()
	if len(r.blocks) == 0 {
		w.Fatal("the recipe has no more blocks")
	}
	for len(r.blocks) > 0 {
		block := r.take()
		if block.language != "sh" {
			saveFile(w, block.text)
			continue
		}
		printed = typeCommands(w, block.text)
		if len(r.blocks) > 0 && r.blocks[0].language == "text" {
			w.Contains("the output", evened(printed), strings.Split(evened(r.take().text), "\n")...)
		}
		break
	}
	return printed
}

func saveFile(w *rig.World, content string) {
	w.Helper()
	comment := fileComment.FindStringSubmatch(content)
	if comment == nil {
		w.Fatalf("this block names no file:\n%s", content)
	}
	if path, atHome := strings.CutPrefix(comment[1], "~/"); atHome {
		w.Write("home/"+path, content)
	} else {
		w.Write("repo/"+path, content)
	}
}

// typeCommands runs commands in a shell, and keeps what they export. A last `midwatch serve` goes on in the background.
func typeCommands(w *rig.World, commands string) string {
	w.Helper()
	commands, serves := strings.CutSuffix(commands, "midwatch serve\n")
	printed := w.Sh(commands + "env -0 > ../exported")
	w.Env = strings.Split(strings.TrimSuffix(readPage(w, filepath.Join(w.Dir, "exported")), "\x00"), "\x00")
	w.Env = w.Env.Without("PWD", "SHLVL", "_")
	if serves {
		w.Serve()
	}
	return printed
}

// evened takes out of some output what differs from one run to the next: timings, and the widths of columns.
func evened(output string) string {
	var lines []string
	for line := range strings.Lines(strings.TrimSpace(output)) {
		lines = append(lines, duration.ReplaceAllString(strings.Join(strings.Fields(line), " "), "TIME"))
	}
	return strings.Join(lines, "\n")
}

// standIn puts a script on the PATH of a reader's machine.
func standIn(w *rig.World, program, body string) {
	w.Write("bin/"+program, "#!/bin/sh"+rig.Prelude+body)
}
