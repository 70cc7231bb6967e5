// Shape checks the rules of this project's style that golangci-lint cannot:
//
//   - The header of an if or a switch hides no effect.
//   - No struct stands on a chain of embedded types.
//   - No type has over 70 methods, counting those that it gets by embedding.
//
// Run it from the module's root, with folders or with patterns that end in "...":
//
//	go run ./tools/shape ./...
//
// It prints a line for each finding, and exits with 1 if there are any, or with 2 if it cannot read the code.
package main

import (
	"cmp"
	"fmt"
	"go/token"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A finding is one place that breaks a rule.
type finding struct {
	at      token.Pos
	message string
}

func main() {
	os.Exit(run(os.DirFS("."), os.Args[1:], os.Stdout, os.Stderr))
}

// run checks the folders that the patterns name, and returns the exit status.
func run(root fs.FS, patterns []string, stdout, stderr io.Writer) int {
	if len(patterns) == 0 {
		patterns = []string{"./..."}
	}
	// The whole module is read whatever the patterns are, since a type may embed one from any folder.
	mod, err := load(root)
	if err != nil {
		fmt.Fprintln(stderr, "shape:", err)
		return 2
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(mod.files, func(file source) bool { return matches(pattern, file.dir) }) {
			fmt.Fprintf(stderr, "shape: %s has no Go files; name a folder relative to the module's root\n", pattern)
			return 2
		}
	}

	findings := append(checkHeaders(mod), checkTypes(mod)...)
	slices.SortStableFunc(findings, func(a, b finding) int { return cmp.Compare(a.at, b.at) })
	status := 0
	for _, found := range findings {
		at := mod.positions.Position(found.at)
		if slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, path.Dir(at.Filename)) }) {
			fmt.Fprintf(stdout, "%s:%d: %s\n", at.Filename, at.Line, found.message)
			status = 1
		}
	}
	return status
}

// matches reports whether pattern names dir, which is relative to the module's root.
func matches(pattern, dir string) bool {
	base, recursive := strings.CutSuffix(filepath.ToSlash(pattern), "...")
	base = path.Clean(base)
	if dir == base {
		return true
	}
	return recursive && (base == "." || strings.HasPrefix(dir, base+"/"))
}
