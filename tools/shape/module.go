package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"strings"
)

// A module is the syntax of every Go file under a go.mod, for all platforms, tests included.
type module struct {
	path      string
	positions *token.FileSet
	files     []source
}

// A source is one parsed file.
type source struct {
	dir    string // Relative to the module's root, with slashes.
	syntax *ast.File
}

func load(root fs.FS) (*module, error) {
	modulePath, err := readModulePath(root)
	if err != nil {
		return nil, err
	}
	mod := &module{path: modulePath, positions: token.NewFileSet()}
	err = fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && ignoredByGo(entry.Name()):
			return fs.SkipDir
		case entry.IsDir() || ignoredByGo(entry.Name()) || path.Ext(name) != ".go":
			return nil
		}
		return mod.parse(root, name)
	})
	return mod, err
}

func (m *module) parse(root fs.FS, name string) error {
	code, err := fs.ReadFile(root, name)
	if err != nil {
		return err
	}
	syntax, err := parser.ParseFile(m.positions, name, code, parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	m.files = append(m.files, source{dir: path.Dir(name), syntax: syntax})
	return nil
}

// ignoredByGo reports whether the go command leaves a file or folder of this name out of "./...".
func ignoredByGo(name string) bool {
	return name == "testdata" || name == "vendor" || strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_")
}

func readModulePath(root fs.FS) (string, error) {
	content, err := fs.ReadFile(root, "go.mod")
	if err != nil {
		return "", fmt.Errorf("%w; run this from the module's root", err)
	}
	for line := range strings.Lines(string(content)) {
		if words := strings.Fields(line); len(words) >= 2 && words[0] == "module" {
			return words[1], nil
		}
	}
	return "", errors.New("go.mod names no module")
}
