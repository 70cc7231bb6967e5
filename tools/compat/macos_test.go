package compat

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// Checking types from source takes seconds, where a build for another system takes minutes.
func TestEveryPackageTypeChecksForMacOS(t *testing.T) {
	root := moduleRoot(t)
	ours, err := packages.Load(&packages.Config{
		Context: t.Context(), Dir: root, Tests: true, Env: append(os.Environ(), "GOOS=darwin", "GOARCH=arm64", "CGO_ENABLED=0"),
		Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedTypes,
		ParseFile: func(files *token.FileSet, path string, source []byte) (*ast.File, error) {
			if strings.HasPrefix(path, root+"/") {
				return parser.ParseFile(files, path, source, parser.SkipObjectResolution)
			}
			return parseDeclarations(files, path, source)
		},
	}, "./...")
	if err != nil || len(ours) < 2 {
		t.Fatalf("%d packages were loaded: %v", len(ours), err)
	}
	for _, p := range ours {
		for _, err := range p.Errors {
			if !strings.HasSuffix(p.ID, ".test") { // The main package of a test is generated, and is not ours to check.
				t.Error(err)
			}
		}
	}
}

// parseDeclarations parses a dependency's file without the bodies of its functions, which no importer needs.
func parseDeclarations(files *token.FileSet, path string, source []byte) (*ast.File, error) {
	file, err := parser.ParseFile(files, path, cutBodies(source), parser.SkipObjectResolution)
	if err != nil {
		file, err = parser.ParseFile(files, path, source, parser.SkipObjectResolution)
	}
	if err != nil {
		return nil, err
	}
	for _, decl := range file.Decls {
		if f, ok := decl.(*ast.FuncDecl); ok {
			f.Body = nil
		}
	}
	return file, nil
}

// cutBodies removes most function bodies from formatted source, far faster than a parser could read them.
// A raw string that looks like a function can mislead it, and then the result does not parse.
func cutBodies(source []byte) []byte {
	var kept []byte
	for {
		before, function, found := bytes.Cut(source, []byte("\nfunc "))
		kept = append(kept, before...)
		if !found {
			return kept
		}
		header, _, _ := bytes.Cut(function, []byte("\n"))
		kept = append(kept, "\nfunc "...)
		kept = append(kept, header...)
		source = function[len(header):]
		if end := bytes.Index(source, []byte("\n}")); end >= 0 && bytes.HasSuffix(header, []byte(" {")) {
			source = source[end:]
		}
	}
}
